"""Writes results through the recorder that the commands use."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from facestream.app.job import Job
from facestream.cancellation import CancellationToken
from facestream.config import DEFAULT_LAYERS, OutputType, OverlayStyle, parse_layers
from facestream.errors import DamagedInputError, InputError
from facestream.formats.track_csv import RowFormatter
from facestream.formats.track_metadata import get_metadata_path
from facestream.output.atomic import AtomicOutput, translate_write_errors, validate_output_paths
from facestream.output.paths import OutputOptions
from facestream.output.writers import validate_live_video_path
from facestream.results import FrameResult
from facestream.results.provenance import Provenance
from facestream.video.source import VideoSource


def write_csv(
    results: Iterable[FrameResult],
    path: str | os.PathLike[str],
    *,
    landmarks: bool = False,
    expressions: bool | None = None,
    overwrite: bool = False,
) -> None:
    """Write a track CSV and its `.csv.json`, atomically and in constant memory, exactly as `track --csv` does.

    Parameters
    ----------
    results : iterable of FrameResult
        From `track`, `track_camera` or `read_csv`, in order. They may have been filtered, edited or pickled.
        Results whose source is unknown, as from `read_csv`, get no `.csv.json`.
    path : str or path-like
    landmarks : bool
        Add the 68 landmarks.
    expressions : bool, optional
        Add the columns of `Face.head`. By default, they are added if `track` was given `expressions`.
    overwrite : bool
        Replace an existing file.

    Raises
    ------
    OutputError
        If `path` exists without `overwrite`, is the source, or cannot be written.
    ValueError
        If `results` is empty or out of order, or `expressions` were not tracked.
    DamagedInputError
        From `results`, after the frames before the damage were saved.

    Examples
    --------
    >>> write_csv(track("clip.mp4"), "clip.csv")
    """
    provenance, results = _peek_provenance(results)
    has_heads = bool(provenance and provenance.tracking_options.expressions)
    if expressions and provenance and not has_heads:
        raise ValueError("`expressions` requires results that were tracked with `expressions`")
    expressions = has_heads if expressions is None else expressions
    options = OutputOptions({OutputType.CSV: Path(path)}, landmarks=landmarks, expressions=expressions)
    _validate_paths(options, provenance, overwrite)
    source = provenance and provenance.source
    if provenance and provenance.path and not source:  # the results were pickled
        with suppress(InputError), VideoSource(provenance.path, provenance.decode_options) as source:
            pass
    if provenance and source:
        _record_results(results, provenance, source, options)
        return
    formatter = RowFormatter(False, landmarks, expressions)
    with AtomicOutput(Path(path)).open_transaction() as file:
        file.writelines(formatter.format_results(results))
    with translate_write_errors(metadata_path := get_metadata_path(Path(path))):
        metadata_path.unlink(missing_ok=True)  # it describes the CSV that was replaced


def write_video(
    results: Iterable[FrameResult],
    path: str | os.PathLike[str],
    *,
    layers: str | Iterable[str] = DEFAULT_LAYERS,
    color: tuple[int, int, int] | None = None,
    line_width: float | None = None,
    hud: bool = False,
    scale: float = 1,
    overwrite: bool = False,
) -> None:
    """Write the annotated video with its source's timestamps and audio, as `track -o` does.

    Parameters
    ----------
    results : iterable of FrameResult
        From `track` or `track_camera`, in order. Their `faces` are drawn on the source's frames, not on `image`.
    path : str or path-like
        Its suffix selects the format: .mp4, .m4v, .mov, .mkv, .webm or .y4m.
    layers : str or iterable of str
        As for `draw`.
    color : (int, int, int), optional
        The contour's red, green and blue, from 0 to 255. By default it follows the face's id.
    line_width : float, optional
        The contour's width in output pixels, from 0.1 to 100.
    hud : bool
        Draw the frame number and timings.
    scale : float
        Scale the video by this factor, from 0.1 to 16, before drawing.
    overwrite : bool
        Replace an existing file.

    Raises
    ------
    OutputError, DamagedInputError
        As `write_csv` does.
    ValueError
        If `results` is empty, out of order or from `read_csv`, or an option is out of range.

    Examples
    --------
    >>> write_video(track("clip.mp4"), "annotated.mp4", layers="all")
    """
    if not 0.1 <= scale <= 16:
        raise ValueError(f"`scale` must be from 0.1 to 16, got {scale}")
    style, files = OverlayStyle(color, line_width), {OutputType.VIDEO: Path(path)}
    options = OutputOptions(files, layers=parse_layers(layers), hud=hud, scale=scale, style=style)
    provenance, results = _peek_provenance(results)
    if not provenance:
        raise ValueError("`results` have no frames; pass those of `track`, and not of `read_csv`")
    _validate_paths(options, provenance, overwrite)
    if provenance.is_live:
        validate_live_video_path(Path(path))
    with ExitStack() as exit_stack:
        source = provenance.source
        if provenance.path:  # `track` demuxes no audio, so a second reader supplies it
            source = exit_stack.enter_context(VideoSource(provenance.path, provenance.decode_options, keep_audio=True))
            results = _queue_audio(results, source)
        if not source:
            raise ValueError("`results` of a camera or a pipe cannot be written as video after pickling")
        _record_results(results, provenance, source, options)


def _peek_provenance(results: Iterable[FrameResult]) -> tuple[Provenance | None, Iterator[FrameResult]]:
    """Return the provenance of the first result, and an iterator that validates the order of all."""
    iterator = _validate_order(results)
    if not (first_result := next(iterator, None)):
        raise ValueError("`results` is empty; an iterator from `track` can be consumed only once")
    return first_result.provenance, chain([first_result], iterator)


def _validate_order(results: Iterable[FrameResult]) -> Iterator[FrameResult]:
    previous_frame = -1
    for result in results:
        if not isinstance(result, FrameResult):
            raise TypeError(f"`results` must yield FrameResult, got {type(result).__name__}")
        if result.frame <= previous_frame:
            raise ValueError(f"`results` must be in order of frame, got frame {result.frame} after {previous_frame}")
        previous_frame = result.frame
        yield result


def _validate_paths(options: OutputOptions, provenance: Provenance | None, overwrite: bool) -> None:
    validate_output_paths(options.list_paths(), [provenance.path] if provenance and provenance.path else [], overwrite)


def _queue_audio(results: Iterator[FrameResult], source: VideoSource) -> Iterator[FrameResult]:
    """Yield `results`, and before each, queue the audio and subtitles of `source` up to the end of its frame."""
    first_result, frame_duration = next(results), float(source.decode_options.every / source.rate)
    queue_until = source.create_passthrough_reader(first_result.time)
    for result in chain([first_result], results):
        queue_until(result.time + frame_duration)
        yield result
    tracked_source = result.provenance and result.provenance.source
    frame_count = (tracked_source and tracked_source.decoded_frame_count) or source.frame_count or math.inf
    if result.frame + source.decode_options.every >= frame_count:  # the audio may outlast the video
        queue_until(source.decode_options.end or math.inf)


def _record_results(
    results: Iterable[FrameResult], provenance: Provenance, source: VideoSource, options: OutputOptions
) -> None:
    job = Job(provenance.tracking_options, options, CancellationToken(), provenance.is_live)
    recording, input_error = job.recording, None
    recording.open_outputs(job.output_options, source)
    with recording.close_on_error():
        try:
            for result in results:
                recording.write_results([replace(result, timings=result.timings.copy())])
        except DamagedInputError as error:
            input_error = error
    recording.commit_outputs(complete=not input_error, last_keyframes=())
    if input_error:
        raise input_error
