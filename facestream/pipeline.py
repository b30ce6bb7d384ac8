"""Joins and times the stages, for files and cameras alike."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from time import perf_counter
from typing import TYPE_CHECKING, Protocol

from av.video.reformatter import VideoReformatter

from facestream.cancellation import CancellationToken
from facestream.config import SkinOptions, TrackingOptions
from facestream.errors import DamagedInputError
from facestream.geometry import Points
from facestream.imaging.luma import LumaImage
from facestream.results import Face, FrameResult
from facestream.timing import Stopwatch
from facestream.tracker import Tracker
from facestream.video.decoder import MAX_BATCH_PIXELS
from facestream.video.frame import Frame
from facestream.video.source import VideoSource

if TYPE_CHECKING:
    from facestream.postprocessing.corrections import CorrectionStage

_INITIAL_BATCH_SIZE, _MAX_BATCH_SIZE = 8, 128  # frames
_TARGET_BATCH_SECONDS = 0.4  # through all stages; a run can stop or report progress only between batches


class StoredTrack(Protocol):
    """A file that replaces the tracker, as a replayed CSV does, or guides it, as anchors do."""

    def limit_frames(self, frames: Iterable[Frame]) -> Iterable[Frame]:
        """Return those of `frames` that the file can cover."""

    def get_faces(self, frame: Frame) -> Sequence[Face] | None:
        """Return the faces in `frame`, or None if the tracker must find them."""

    def get_anchors(self, frame: Frame) -> Sequence[Points]:
        """Return the anchors that the tracker must use in `frame`, each of shape (3,)."""

    def validate_frame_count(self, frame_count: int) -> None:
        """Raise `InputError` if the file refers to a frame beyond the source's `frame_count`."""


class Pipeline:
    """The stages from decoding to skin analysis, for one source. `track` and every command run through it.

    Parameters
    ----------
    options : TrackingOptions
    live : bool
        Whether the frames come from a camera. Skin analysis then runs in a background thread.
    stored_track : StoredTrack, optional
        The opened file of `options.replay` or `options.anchors`.
    corrections : CorrectionStage, optional
        The opened file of `options.corrections`.

    Examples
    --------
    >>> with VideoSource("clip.mp4") as source:
    ...     for results in Pipeline(TrackingOptions()).iterate_batches(source, source, CancellationToken()):
    ...         print(len(results))
    """

    def __init__(
        self,
        options: TrackingOptions,
        live: bool = False,
        stored_track: StoredTrack | None = None,
        corrections: "CorrectionStage | None" = None,
    ) -> None:
        self._corrections, self._pending_lumas = corrections, deque[LumaImage]()
        self._options, self._live, self._stored_track = options, live, stored_track
        self.tracker = Tracker(**options.get_tracker_options(), expressions=options.expressions, live=live)
        self.tracker.set_skin_options(options.skin)
        self.stopwatch = Stopwatch()
        self.unselected_faces: list[Face] = []  # those of the last frame that `options.face_id` omitted

    @property
    def options(self) -> TrackingOptions:
        """The options in effect. The window can change `method`, `skin`, `expressions` and `face_id` during a run."""
        return replace(self._options, method=self.tracker.method)

    def set_skin_options(self, skin_options: SkinOptions | None) -> None:
        """Start skin analysis, or stop it if `skin_options` is None."""
        self._options = replace(self._options, skin=skin_options)
        self.tracker.set_skin_options(skin_options)

    def start_head_fitting(self) -> None:
        self._options = replace(self._options, expressions=True)
        self.tracker.start_head_fitting()

    def select_face(self, face_id: int | None) -> None:
        """Keep only this face in the following results, or all if `face_id` is None."""
        self._options = replace(self._options, face_id=face_id)
        if face_id is None:
            self.unselected_faces = []

    def warm_up(self, with_likelihood_map: bool = False) -> list[Face]:
        """Load or compile the stages' kernels, and return sample faces with which to warm up later stages."""
        if self._options.replay:
            self.tracker.warm_up_analyses()
            return []
        faces = self.tracker.warm_up(with_likelihood_map=with_likelihood_map)
        for face in faces:
            _ = face.openness
        return faces

    def iterate_batches(
        self, source: VideoSource, frames: Iterable[Frame], cancellation: CancellationToken
    ) -> Iterator[list[FrameResult]]:
        """Yield the results of `frames`, which come from `source`, until `cancellation` is set.

        A batch has several frames only if `frames` is `source` itself, and that is a file. A stage runs up to
        twice as fast on a batch, since the codec evicts the other stages' data from the CPU caches.
        """
        max_batch_size = _MAX_BATCH_SIZE if frames is source and not source.is_stream else 1
        for _ in source.seek_to_start() if source.decode_options.start else ():
            if cancellation.is_set():
                return
        if self._stored_track:
            frames = self._stored_track.limit_frames(frames)
        if not self._live:  # a camera's reader polls `cancellation` itself
            frames = cancellation.iterate_until_set(frames)
        try:
            for batch in _decode_batches(source, frames, self.stopwatch, max_batch_size):
                yield self._finish_results(self._track_frames(*batch))
                del batch  # so that the decoder reuses its buffers
                if cancellation.is_set():
                    break
        except DamagedInputError:
            yield self._finish_results([], flush=True)
            raise
        if self._corrections:
            yield self._finish_results([], flush=True)
        if source.decoded_frame_count and not cancellation.is_set():
            if self._stored_track:
                self._stored_track.validate_frame_count(source.decoded_frame_count)
            if self._corrections:
                self._corrections.validate_frame_count(source.decoded_frame_count)

    def _track_frames(
        self, frames: list[Frame], lumas: list[LumaImage], decode_timings: dict[str, float]
    ) -> list[FrameResult]:
        stopwatch, stored_track, process_frame = self.stopwatch, self._stored_track, self.tracker.process_frame
        results = [FrameResult(frame.index, frame.time, (), decode_timings.copy(), frame) for frame in frames]
        for result, luma in zip(results, lumas, strict=True):
            stopwatch.resume(result.timings)
            if not stored_track:
                result.faces = process_frame(luma, result.time, stopwatch)
            elif (faces := stored_track.get_faces(result.source)) is None:
                result.faces = process_frame(luma, result.time, stopwatch, stored_track.get_anchors(result.source))
            else:
                result.faces = faces
        for frame, result in zip(frames, results, strict=True):
            if (pixel_aspect := frame.geometry.display_pixel_aspect) != 1:
                for face in result.faces:
                    face.pixel_aspect = pixel_aspect
        self._pending_lumas += lumas
        return results

    def _finish_results(self, results: list[FrameResult], flush: bool = False) -> list[FrameResult]:
        """Run the stages after the tracker. Corrections delay the results, until `flush`."""
        options, stopwatch = self._options, self.stopwatch
        if self._corrections:
            for result in results:
                self._corrections.add_result(result)
            results = self._corrections.pop_results(flush)
        for result in results:
            luma = self._pending_lumas.popleft()
            if options.min_confidence:
                result.faces = [face for face in result.faces if face.confidence >= options.min_confidence]
            if options.face_id is not None:
                self.unselected_faces = [face for face in result.faces if face.id != options.face_id]
                result.faces = [face for face in result.faces if face.id == options.face_id]
            if options.expressions or options.skin:
                stopwatch.resume(result.timings)
                self.tracker.analyse_faces(result.source, luma, result.faces, stopwatch)
                result.keyframes = self.tracker.keyframes if options.skin else ()
        return results


def _decode_batches(
    source: VideoSource, frames: Iterable[Frame], stopwatch: Stopwatch, max_batch_size: int
) -> Iterator[tuple[list[Frame], list[LumaImage], dict[str, float]]]:
    """Yield frames, their lumas and their mean timings, in batches that take `_TARGET_BATCH_SECONDS` to process."""
    converter, frame_iterator, target_size = VideoReformatter(), iter(frames), _INITIAL_BATCH_SIZE
    max_batch_size = min(max_batch_size, MAX_BATCH_PIXELS // math.prod(source.geometry.display_size) + 1)
    while True:
        batch_size, start_time = min(target_size, max_batch_size), perf_counter()
        if max_batch_size > 1:
            source.set_batch_size(batch_size)
        stopwatch.restart()
        batch_frames, input_error = _read_frames(frame_iterator, batch_size)
        if frame_count := len(batch_frames):
            if capture_info := batch_frames[0].capture_info:  # another thread decoded it, and this one was idle
                stopwatch.restart()
                stopwatch.milliseconds["decode"] = 1000 * capture_info.decode_seconds
            lumas = [frame.extract_luma(converter) for frame in batch_frames]
            stopwatch.record_lap("decode")
            stopwatch.milliseconds["decode"] /= frame_count
            yield batch_frames, lumas, stopwatch.milliseconds
            del batch_frames, lumas  # so that the decoder reuses their buffers
            target_size = math.ceil(frame_count * _TARGET_BATCH_SECONDS / (perf_counter() - start_time))
        if input_error:
            raise input_error
        if not frame_count:
            return


def _read_frames(frames: Iterator[Frame], max_count: int) -> tuple[list[Frame], DamagedInputError | None]:
    """Return up to `max_count` frames, or fewer if they are large, and the error that ended `frames`, if any."""
    batch, pixel_count = [], 0
    try:
        for frame in islice(frames, max_count):
            batch.append(frame)
            pixel_count += frame.geometry.stored_width * frame.geometry.stored_height
            if pixel_count > MAX_BATCH_PIXELS:
                break
    except DamagedInputError as error:
        return batch, error
    return batch, None
