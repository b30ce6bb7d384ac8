"""Tracks a video file or a camera, through the pipeline that the commands use."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing
from fractions import Fraction
from itertools import chain
from typing import TypedDict, Unpack, cast

from facestream.background import run_in_background
from facestream.cancellation import CancellationToken
from facestream.config import (
    DEFAULT_KEYFRAME_INTERVAL,
    DEFAULT_MAX_FACES,
    DEFAULT_METHOD,
    DEFAULT_SENSITIVITY,
    DecodeOptions,
    Method,
    SkinMethod,
    SkinOptions,
    TrackingOptions,
    convert_to_rate,
)
from facestream.errors import DamagedInputError
from facestream.pipeline import Pipeline
from facestream.results import FrameResult
from facestream.results.provenance import Provenance
from facestream.video.capture import CaptureThread
from facestream.video.frame import Frame
from facestream.video.live_input import OPEN_TIMEOUT, resolve_live_input
from facestream.video.source import VideoSource


def track(
    source: str | os.PathLike[str],
    *,
    method: Method = DEFAULT_METHOD,
    max_faces: int = DEFAULT_MAX_FACES,
    independent: bool = False,
    min_confidence: float = 0.0,
    expressions: bool = False,
    size: tuple[int, int] | None = None,
    fps: Fraction | float | None = None,
    pixel_format: str | None = None,
    start: float = 0.0,
    end: float | None = None,
    every: int = 1,
    wrinkles: bool = False,
    acne: bool = False,
    keyframe_every: float = DEFAULT_KEYFRAME_INTERVAL,
    skin_method: SkinMethod = "default",
    sensitivity: float = DEFAULT_SENSITIVITY,
) -> Iterator[FrameResult]:
    """Track the faces in a video file, lazily and in constant memory.

    Parameters
    ----------
    source : str or path-like
        A video file, an image sequence such as "frame%04d.png", or "-" for standard input.
    method, max_faces, independent
        As for `Tracker`.
    min_confidence : float
        Omit the faces whose confidence is lower, from 0 to 1.
    expressions : bool
        Fit the head model, and set `Face.head`.
    size : (int, int), optional
        The width and height of raw video in pixels, if its file name does not give them.
    fps : Fraction or float, optional
        The frame rate of raw video. For any other file, it replaces the timestamps.
    pixel_format : str, optional
        FFmpeg's name for the pixel format of raw video, if its file name does not give it.
    start, end : float
        The time range in seconds; `end` is excluded.
    every : int
        Track every `every`-th frame of that range.
    wrinkles, acne : bool
        Run these analyses on keyframes. The results are in `FrameResult.keyframes`.
    keyframe_every : float
        The interval in seconds within which each face's highest-quality frame is analysed.
    skin_method, sensitivity
        As `method` and `sensitivity` of `analyse_skin`.

    Returns
    -------
    iterator of FrameResult
        One for each selected frame, in display order.

    Raises
    ------
    ValueError
        If an option is out of range.
    InputError
        At the call, if `source` cannot be read.
    DamagedInputError
        After the last decodable frame, if `source` is truncated or corrupt.

    Examples
    --------
    >>> for result in track("clip.mp4"):
    ...     for face in result.faces:
    ...         print(result.time, face.id, face.contour.points())
    """
    options = _build_tracking_options(
        method,
        max_faces,
        independent,
        min_confidence,
        expressions,
        wrinkles,
        acne,
        keyframe_every,
        skin_method,
        sensitivity,
    )
    pipeline, path = Pipeline(options), os.fspath(source)
    video = VideoSource(path, DecodeOptions(size, convert_to_rate(fps), pixel_format, start, end, every))
    provenance = Provenance(None if video.is_stream else path, video.decode_options, options, False, video)
    return _start_iteration(pipeline, provenance, video, video)


class _TrackingKeywords(TypedDict, total=False):
    method: Method
    max_faces: int
    independent: bool
    min_confidence: float
    expressions: bool
    wrinkles: bool
    acne: bool
    keyframe_every: float
    skin_method: SkinMethod
    sensitivity: float


def track_camera(
    camera: int | str | os.PathLike[str] | None = None,
    *,
    size: tuple[int, int] | None = None,
    fps: Fraction | float | None = None,
    **options: Unpack[_TrackingKeywords],
) -> Iterator[FrameResult]:
    """Track the faces that a camera sees, until the iterator is discarded. It yields the newest frame only.

    Parameters
    ----------
    camera : int, str or path-like, optional
        As for `facestream live`: an index in `list_cameras`, a name, a device, "-" for a stream on standard input,
        or a video file, which is played in real time. By default the first camera.
    size : (int, int), optional
        The width and height to request, instead of 1280x720.
    fps : Fraction or float, optional
        The frame rate to request, instead of 30.
    **options
        `method`, `max_faces`, `independent`, `min_confidence`, `expressions` and the skin options of `track`.

    Returns
    -------
    iterator of FrameResult
        `frame` counts the delivered frames, and `time` is the capture time.

    Raises
    ------
    InputError
        At the call, if the camera is missing, busy or not permitted.
    DamagedInputError
        If the camera is unplugged, or sends nothing for 3 s.

    Examples
    --------
    >>> for result in track_camera(size=(640, 480)):
    ...     print([face.yaw for face in result.faces])
    """
    pipeline = Pipeline(_build_tracking_options(**options), live=True)
    query = None if camera is None else str(camera) if isinstance(camera, int) else os.fspath(camera)
    live_input = resolve_live_input(query, DecodeOptions(size, convert_to_rate(fps)))
    capture = CaptureThread(live_input.open_source, live_input.is_paced, lambda: True)
    try:
        source = run_in_background(capture.wait_for_source, lambda: True, OPEN_TIMEOUT)
    except BaseException as error:
        capture.close()
        if isinstance(error, TimeoutError):
            raise live_input.create_timeout_error() from error
        raise
    provenance = Provenance(None, live_input.decode_options, pipeline.options, True, source)
    return _start_iteration(pipeline, provenance, capture, closing(capture))


def _build_tracking_options(
    method: Method = DEFAULT_METHOD,
    max_faces: int = DEFAULT_MAX_FACES,
    independent: bool = False,
    min_confidence: float = 0.0,
    expressions: bool = False,
    wrinkles: bool = False,
    acne: bool = False,
    keyframe_every: float = DEFAULT_KEYFRAME_INTERVAL,
    skin_method: SkinMethod = "default",
    sensitivity: float = DEFAULT_SENSITIVITY,
) -> TrackingOptions:
    skin_options = SkinOptions(wrinkles, acne, skin_method, sensitivity, keyframe_every)
    skin = skin_options if wrinkles or acne else None
    return TrackingOptions(method, max_faces, independent, skin, min_confidence=min_confidence, expressions=expressions)


def _start_iteration(
    pipeline: Pipeline, provenance: Provenance, frames: Iterable[Frame], resource: AbstractContextManager[object]
) -> Iterator[FrameResult]:
    """Return the results of `frames`. `resource` is closed when the iterator ends or is discarded."""

    def iterate_results() -> Iterator[FrameResult | None]:
        assert provenance.source
        with resource:
            yield None
            pipeline.warm_up()
            results: Iterator[FrameResult]
            results = chain.from_iterable(pipeline.iterate_batches(provenance.source, frames, CancellationToken()))
            if pipeline.options.skin and not provenance.is_live:
                results = _attach_last_keyframes(results, pipeline)
            for result in results:
                result.provenance = provenance
                yield result

    # Enter the `with` block now, so that discarding the iterator closes the source even before its first result.
    next(iterator := iterate_results())
    return cast("Iterator[FrameResult]", iterator)


def _attach_last_keyframes(results: Iterator[FrameResult], pipeline: Pipeline) -> Iterator[FrameResult]:
    """Yield `results` with a delay of one frame, so that the last can carry the flushed keyframes."""
    previous_result, input_error = None, None
    try:
        for result in results:
            if previous_result:
                yield previous_result
            previous_result = result
    except DamagedInputError as error:
        input_error = error
    if previous_result:
        previous_result.keyframes = [*previous_result.keyframes, *pipeline.tracker.flush_keyframes()]
        yield previous_result
    if input_error:
        raise input_error
