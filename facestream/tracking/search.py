"""Schedules the detector: when and where to scan for faces that are not tracked."""

import math
from collections.abc import Sequence

from facestream.detection.alignment import compute_transform_distance, is_same_face
from facestream.detection.detector import (
    CELL_SIZE,
    FACE_CENTRE,
    FACE_SIZE_RANGE,
    MIN_CANDIDATE_SCORE,
    Candidate,
    Tile,
    compute_tiles,
    detect_candidates,
)
from facestream.detection.landmarks import LandmarkPrediction, LandmarkPredictor
from facestream.detection.verification import CLEAR_PLAUSIBILITY, MIN_STRONG_SCORE, compute_plausibility, select_roll
from facestream.geometry import SimilarityTransform
from facestream.imaging.luma import DisplayGeometry, LumaImage
from facestream.tracking.change_map import SCAN_PERIOD, ChangeMap
from facestream.tracking.rejections import RejectionCache

# The budget: pixels of detector input per second of CIF video. It grows with the square root of the image area.
CIF_PIXEL_RATE = 800_000
FACELESS_BUDGET_RATIO = 0.6  # while no face is tracked: every change is then due at once, and a pan uses all of it
MIN_FACE_SIZE = 9  # in pixels
REPLACEMENT_MARGIN = 2.0  # in plausibility, by which a new fit to a tracked face must be better
_MIN_FULL_SCAN_SCORE = 0.2  # of a candidate; lower than in other scans, since a photo gets no second chance
_MAX_REJECTED_PLAUSIBILITY = -3.0  # below it, a candidate is clearly no face, and is remembered as such
_MAX_REJECTED_CANDIDATES = 8  # per region; the remaining, lower-scoring candidates are skipped
_CANDIDATE_COST = 25_000  # pixels of detector input that take as long as a typical rejection
_MAX_SAME_FIT_DISTANCE = 0.2  # in face sizes
_SIZE_TOLERANCE = 1.3  # the factor by which the detector may underestimate a face's size


class FaceCollector:
    """The new faces of one frame. Of two fits to one face it keeps the more plausible.

    A new face may overlap one of `tracked_faces`, which it then replaces. Faces up to `min_size` pixels are ignored.
    """

    def __init__(
        self,
        predictor: LandmarkPredictor,
        luma: LumaImage,
        tracked_faces: Sequence[LandmarkPrediction],
        min_size: float,
        min_plausibility: float,
    ) -> None:
        self.predictor, self.luma, self.min_size = predictor, luma, min_size
        self.tracked_faces, self.min_plausibility = tracked_faces, min_plausibility
        self.new_faces: list[LandmarkPrediction] = []

    def is_occupied(self, transform: SimilarityTransform) -> bool:
        """Return whether a face at `transform` is already fitted beyond doubt."""
        return any(
            is_same_face(transform, face.transform) and compute_plausibility(face) >= CLEAR_PLAUSIBILITY
            for face in (*self.tracked_faces, *self.new_faces)
        )

    def is_tracked(self, transform: SimilarityTransform) -> bool:
        """Return whether `transform` repeats the fit of a tracked face, however doubtful that is."""
        return any(
            compute_transform_distance(face.transform, transform) < _MAX_SAME_FIT_DISTANCE
            for face in self.tracked_faces
        )

    def add_face(self, transform: SimilarityTransform) -> bool:
        """Verify the face at about `transform`, and return whether it was added."""
        face = self.predictor.verify_candidate(self.luma, transform)
        rivals = [other for other in self.new_faces if is_same_face(face.transform, other.transform)]
        tracked_rivals = [other for other in self.tracked_faces if is_same_face(face.transform, other.transform)]
        threshold = max(
            [self.min_plausibility, *map(compute_plausibility, rivals)]
            + [compute_plausibility(other) + REPLACEMENT_MARGIN for other in tracked_rivals]
        )
        is_large_enough = face.transform.scale > self.min_size and is_measurable(face.transform, self.luma.geometry)
        if is_added := is_large_enough and compute_plausibility(face) > threshold:
            self.new_faces = [other for other in self.new_faces if not is_same_face(face.transform, other.transform)]
            self.new_faces.append(face)
        return is_added


class FaceSearch:
    """Scans the frames of one video, or one photo, for new faces."""

    def __init__(self, geometry: DisplayGeometry) -> None:
        self.geometry, self._tiles = geometry, compute_tiles(*geometry.square_size)
        self._change_map = ChangeMap(geometry, level_count=self._tiles[0].downscale.bit_length())
        self._rejections = RejectionCache()
        self._pixel_rate = CIF_PIXEL_RATE * math.sqrt(math.prod(geometry.square_size) / (352 * 288))
        self._next_region: Tile | None = None
        self._next_update_time = self._busy_until = -math.inf

    def is_idle(self, time: float) -> bool:
        """Return whether `scan_changed_regions` has nothing to do at `time`."""
        return time < self._next_update_time and not self._next_region

    def scan_all_tiles(self, collector: FaceCollector, max_count: int, time: float = 0, min_size: float = 0) -> None:
        """Scan the whole image, until no remaining tile can hold one of the `max_count` largest new faces.

        The levels for faces below `min_size` pixels are left to `scan_changed_regions`.
        """
        self._change_map.request_full_scan()
        self._update_change_map(collector, time)
        for tile in self._tiles:
            max_size = FACE_SIZE_RANGE[1] * tile.downscale
            larger_faces = [face for face in collector.new_faces if face.transform.scale > max_size]
            clear_count = sum(compute_plausibility(face) >= CLEAR_PLAUSIBILITY for face in larger_faces)
            if clear_count >= max_count or max_size < max(collector.min_size, min_size):
                break
            self._scan_region(collector, tile, time, is_full_scan=True)
        self._next_region, self._busy_until = self._change_map.select_region(), time
        if self._next_region:
            self._next_update_time = -math.inf  # the new faces may fill the slots, and make finer levels needless

    def scan_changed_regions(self, collector: FaceCollector, time: float, elapsed: float) -> None:
        """Scan the regions that are due, within the budget of the last `elapsed` seconds."""
        if time >= self._next_update_time and self._update_change_map(collector, time):
            self._next_region = self._change_map.select_region()
        # An overrun delays the next region, but an unused budget is not saved, since that would allow bursts.
        self._busy_until = max(self._busy_until, time - elapsed)
        pixel_rate = self._pixel_rate * (1 if collector.tracked_faces else FACELESS_BUDGET_RATIO)
        while self._next_region and self._busy_until < time:
            cost = self._scan_region(collector, self._next_region, time, is_full_scan=False)
            self._busy_until = min(self._busy_until + cost / pixel_rate, time + SCAN_PERIOD)
            self._next_region = self._change_map.select_region()

    def _update_change_map(self, collector: FaceCollector, time: float) -> bool:
        self._next_update_time, self._next_region = (time // SCAN_PERIOD + 1) * SCAN_PERIOD, None
        faces = [face.transform for face in collector.tracked_faces]
        return self._change_map.compare_image(collector.luma, time, faces, collector.min_size)

    def _scan_region(self, collector: FaceCollector, region: Tile, time: float, is_full_scan: bool) -> int:
        """Detect and verify the candidates of `region`. Return the cost of all but the new faces, in pixels."""
        luma, rejected_count = collector.luma, 0
        for candidate in detect_candidates(luma, region, _MIN_FULL_SCAN_SCORE if is_full_scan else MIN_CANDIDATE_SCORE):
            transform = candidate.transform
            if transform.scale * _SIZE_TOLERANCE < collector.min_size or collector.is_occupied(transform):
                continue
            if not is_full_scan and not self._needs_verification(luma, region, candidate, time):
                continue
            face = select_roll(collector.predictor, luma, candidate)
            if compute_plausibility(face) < _MAX_REJECTED_PLAUSIBILITY:
                self._rejections.add_rejection(luma, transform)
            elif not collector.is_tracked(face.transform):
                if collector.add_face(face.transform):
                    continue
                self._rejections.add_rejection(luma, transform, doubt_time=time)
            if (rejected_count := rejected_count + 1) == _MAX_REJECTED_CANDIDATES:
                break
        self._change_map.record_scan(region)
        return (region.width + 2 * CELL_SIZE) * (region.height + 2 * CELL_SIZE) + rejected_count * _CANDIDATE_COST

    def _needs_verification(self, luma: LumaImage, region: Tile, candidate: Candidate, time: float) -> bool:
        """Return False for a weak candidate where a new face is unlikely, and for one that was rejected before."""
        score, transform = candidate
        is_likely = score > MIN_STRONG_SCORE or self._change_map.is_urgent(
            region, transform.transform_points(FACE_CENTRE)
        )
        return is_likely and not self._rejections.is_rejected(luma, transform, time)


def is_measurable(face: SimilarityTransform, geometry: DisplayGeometry) -> bool:
    """Return whether a face is large enough to measure, and its centre is inside the image."""
    centre, (width, height) = face.transform_points(FACE_CENTRE), geometry.square_size
    return face.scale >= MIN_FACE_SIZE and 0 <= centre.real < width and 0 <= centre.imag < height
