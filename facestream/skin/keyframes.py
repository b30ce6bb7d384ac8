"""Selects each face's highest-quality frames in each time interval of a video, and analyses their average."""

import math
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import cv2
import numpy as np

from facestream.config import MIN_RELIABLE_CONFIDENCE, MIN_SKIN_EYE_DISTANCE, SkinOptions
from facestream.geometry import Pixels, SimilarityTransform, create_grid
from facestream.imaging.arrays import ArrayFrame
from facestream.imaging.luma import LumaImage
from facestream.results import Face
from facestream.results.skin import Keyframe
from facestream.skin.analysis import analyse_image
from facestream.skin.lesion_history import LesionHistory
from facestream.skin.marks import AnchoredMarks
from facestream.skin.measurement import create_empty_result, measure_patch
from facestream.skin.patches import extract_patch
from facestream.skin.regions import align_face, exclude_non_skin, fit_face_transform
from facestream.skin.stacking import stack_patches

if TYPE_CHECKING:
    from facestream.video.frame import Frame  # only for annotations, since it imports av

AnyFrame: TypeAlias = "Frame | ArrayFrame"

FIRST_INTERVAL = 0.3  # seconds after a face appears within which its first keyframe is selected
_MAX_PENDING_KEYFRAMES = 8  # queue limit in live mode; further keyframes are dropped
_MAX_STACKED_FRAMES = 6
_MIN_RELATIVE_QUALITY = 0.85  # of a frame that is averaged with the best
_MAX_HISTORY_COUNT = 64  # faces whose lesion ids are kept
_QUALITY_GRID = create_grid(56, 96, 1 / 80, centre=0.25j)  # eyes and nose, in eye distances
_HALF_QUALITY_ANGLE = 15.0  # degrees of head rotation at which the quality is halved


def compute_frame_quality(picture: LumaImage, transform: SimilarityTransform, face: Face) -> float:
    """Return a score that increases with sharpness, exposure, confidence and frontal pose."""
    intensities = picture.sample_grid(_QUALITY_GRID, transform, transform.scale / 80)
    mean = float(intensities.mean()) + 1
    # Band-pass filtered, so that sensor noise does not count as sharpness.
    sharpness = float(cv2.absdiff(cv2.blur(intensities, (2, 2)), cv2.blur(intensities, (6, 6))).mean()) / mean
    exposure = min(mean / 110, 1) * (1 - np.count_nonzero(intensities > 232) / intensities.size) ** 2
    return sharpness * exposure * face.confidence / (1 + (face.yaw**2 + face.pitch**2) / _HALF_QUALITY_ANGLE**2)


class _Candidate(NamedTuple):
    quality: tuple[bool, float]  # (is large enough, quality); the second is the eye distance if too small
    frame: AnyFrame
    face: Face


@dataclass
class _FaceState:
    """One face's current interval, and the marks of its last keyframe."""

    interval_end: float
    candidates: list[_Candidate] = field(default_factory=list)  # best first
    anchored_marks: AnchoredMarks | None = None


class KeyframeAnalyser:
    """Selects and analyses keyframes, one for each face in each `options.keyframe_every` seconds.

    Parameters
    ----------
    options : SkinOptions
    live : bool
        Analyse in a worker thread, so that results arrive some frames later.

    Examples
    --------
    >>> selector = KeyframeAnalyser(SkinOptions())
    >>> keyframes = selector.process_frame(frame, picture, faces)  # for each frame
    >>> keyframes += selector.finish()
    """

    def __init__(self, options: SkinOptions, live: bool = False) -> None:
        self.options = options
        self._face_states: dict[int, _FaceState] = {}
        self._histories: dict[int, LesionHistory] = {}
        self._executor = ThreadPoolExecutor(1) if live else None
        self._pending: deque[Future[tuple[Keyframe, AnchoredMarks, float]]] = deque()
        self.background_milliseconds = 0.0  # worker time for the keyframes that `process_frame` last returned

    def warm_up(self) -> None:
        """Load or compile the kernels now."""
        image = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
        LumaImage(image).sample_grid(_QUALITY_GRID, SimilarityTransform(0j, 1 + 0j), 1)
        for method in {self.options.method, "paper"}:  # "paper" detects in noise, so every kernel runs
            analyse_image(image, None, replace(self.options, method=method))

    def process_frame(self, frame: AnyFrame, picture: LumaImage, faces: Sequence[Face]) -> list[Keyframe]:
        """Set `marks` on each reliable face, and return the keyframes completed since the previous call."""
        interval, face_ids = self.options.keyframe_every, {face.id for face in faces}
        for face_id, state in list(self._face_states.items()):
            if face_id not in face_ids or frame.time >= state.interval_end:
                self._close_interval(face_id)
                state.interval_end = (math.floor(frame.time / interval + 1e-9) + 1) * interval - 1e-9
            if face_id not in face_ids:
                del self._face_states[face_id]
        reliable_faces = [face for face in faces if face.confidence >= MIN_RELIABLE_CONFIDENCE]
        for face in reliable_faces:
            state = self._face_states.setdefault(face.id, _FaceState(frame.time + min(FIRST_INTERVAL, interval) - 1e-9))
            transform = fit_face_transform(face, frame.geometry)
            is_large_enough = transform.scale >= MIN_SKIN_EYE_DISTANCE
            quality = (
                is_large_enough,
                compute_frame_quality(picture, transform, face) if is_large_enough else transform.scale,
            )
            state.candidates.append(_Candidate(quality, frame, face))
            state.candidates.sort(key=lambda candidate: candidate.quality, reverse=True)
            del state.candidates[_MAX_STACKED_FRAMES if state.candidates[0].quality[0] else 1 :]
        completed = self._collect_keyframes(wait=False)
        for face in reliable_faces:
            if anchored_marks := self._face_states[face.id].anchored_marks:
                face.marks = anchored_marks.project_to_face(face)
        return completed

    def finish(self) -> list[Keyframe]:
        """Close all open intervals at the end of the video, and return the remaining keyframes."""
        for face_id in self._face_states:
            self._close_interval(face_id)
        return self._collect_keyframes(wait=True)

    def _close_interval(self, face_id: int) -> None:
        state = self._face_states[face_id]
        candidates, state.candidates = state.candidates, []
        if not candidates or (self._executor and len(self._pending) >= _MAX_PENDING_KEYFRAMES):
            return
        history = self._histories[face_id] = self._histories.pop(face_id, LesionHistory())
        if len(self._histories) > _MAX_HISTORY_COUNT:
            del self._histories[next(iter(self._histories))]  # the least recently used
        if self._executor:
            self._pending.append(self._executor.submit(self._analyse_candidates, candidates, history))
        else:
            self._pending.append(Future())
            self._pending[-1].set_result(self._analyse_candidates(candidates, history))

    def _analyse_candidates(
        self, candidates: list[_Candidate], history: LesionHistory
    ) -> tuple[Keyframe, AnchoredMarks, float]:
        start_time = perf_counter()
        (is_large_enough, best_quality), frame, face = candidates[0]
        if is_large_enough:
            aligned = align_face(_convert_to_square_pixels(frame), face, frame.geometry)
            patch_to_face = _invert_transform(fit_face_transform(face, frame.geometry)).compose_with(aligned.transform)
            others = [
                extract_patch(
                    _convert_to_square_pixels(other.frame),
                    fit_face_transform(other.face, other.frame.geometry).compose_with(patch_to_face),
                    aligned.image.shape,
                )
                for other in candidates[1:]
                if other.quality > (True, _MIN_RELATIVE_QUALITY * best_quality)
            ]
            aligned = exclude_non_skin(aligned._replace(image=stack_patches(aligned.image, others)))
            skin = measure_patch(aligned, face, self.options, frame.geometry, history.predict_lesions(face))
            skin.frame_count = 1 + len(others)
            history.assign_ids(skin, face)
        else:
            skin = create_empty_result("too_small", self.options, eye_distance=best_quality)
        keyframe = Keyframe(frame.index, frame.time, face.id, skin)
        return keyframe, AnchoredMarks(skin, face), 1000 * (perf_counter() - start_time)

    def _collect_keyframes(self, wait: bool) -> list[Keyframe]:
        completed, self.background_milliseconds = [], 0.0
        while self._pending and (wait or self._pending[0].done()):
            keyframe, anchored_marks, milliseconds = self._pending.popleft().result()
            completed.append(keyframe)
            self.background_milliseconds += milliseconds if self._executor else 0.0
            if state := self._face_states.get(keyframe.face_id):
                state.anchored_marks = anchored_marks
        return completed


def _invert_transform(transform: SimilarityTransform) -> SimilarityTransform:
    return SimilarityTransform(transform.inverse_transform_points(0), 1 / transform.axis)


def _convert_to_square_pixels(frame: AnyFrame) -> Pixels:
    image, geometry = frame.convert_to_array(), frame.geometry
    if geometry.display_pixel_aspect == 1:
        return image
    stretch = np.array([[geometry.display_pixel_aspect, 0, 0], [0, 1, 0]])
    return np.asarray(cv2.warpAffine(image, stretch, geometry.rounded_square_size, flags=cv2.INTER_CUBIC), np.uint8)
