"""The counts, timings and outcome of a run."""

from dataclasses import dataclass, field
from pathlib import Path

from facestream.errors import DamagedInputError
from facestream.results import FrameResult
from facestream.results.skin import Keyframe
from facestream.timing import TimingHistogram

_IDS_PER_BITMAP = 1024
_MAX_LISTED_FACES = 100


@dataclass(slots=True)
class FaceSpan:
    """The frames of one face id. Times are in seconds."""

    first_time: float
    last_time: float
    frame_count: int


@dataclass
class RunSummary:
    frame_count: int = 0
    face_frame_count: int = 0
    dropped_count: int | None = None  # None unless the source is live
    elapsed_seconds: float = 0.0
    timings: TimingHistogram = field(default_factory=TimingHistogram)
    output_paths: list[Path] = field(default_factory=list)
    input_error: DamagedInputError | None = None
    cancelled: bool = False
    keyframe_count: int = 0
    small_keyframe_count: int = 0
    max_eye_distance: float = 0.0  # among the keyframes
    face_spans: dict[int, FaceSpan] = field(default_factory=dict)  # of the first `_MAX_LISTED_FACES` ids
    _id_bitmaps: dict[int, int] = field(default_factory=dict)  # a bit per id: `independent` creates millions of ids

    @property
    def person_count(self) -> int:
        """The number of distinct face ids."""
        return sum(bitmap.bit_count() for bitmap in self._id_bitmaps.values())

    @property
    def has_only_small_keyframes(self) -> bool:
        """Whether there were keyframes, and each face in them was too small for skin analysis."""
        return 0 < self.keyframe_count == self.small_keyframe_count

    def add_result(self, result: FrameResult) -> None:
        self.frame_count += 1
        self.timings.add_timings(result.timings)
        if result.faces:
            self.face_frame_count += 1
        for face in result.faces:
            if span := self.face_spans.get(face.id):
                span.frame_count += 1
                span.last_time = result.time
            else:
                block, bit = divmod(face.id, _IDS_PER_BITMAP)
                self._id_bitmaps[block] = self._id_bitmaps.get(block, 0) | 1 << bit
                if len(self.face_spans) < _MAX_LISTED_FACES:
                    self.face_spans[face.id] = FaceSpan(result.time, result.time, 1)
        if capture_info := result.source.capture_info:
            self.dropped_count = (self.dropped_count or 0) + capture_info.dropped_count
        for keyframe in result.keyframes:
            self.add_keyframe(keyframe)

    def add_keyframe(self, keyframe: Keyframe) -> None:
        self.keyframe_count += 1
        self.small_keyframe_count += keyframe.skin.is_too_small
        self.max_eye_distance = max(self.max_eye_distance, keyframe.skin.eye_distance or 0)
