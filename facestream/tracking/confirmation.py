"""Defers a new face of low plausibility until a later frame verifies it, to reject transient false positives."""

from collections.abc import Sequence

from facestream.detection.alignment import is_same_face
from facestream.detection.landmarks import LandmarkPrediction
from facestream.detection.verification import compute_plausibility
from facestream.geometry import SimilarityTransform
from facestream.tracking.search import FaceCollector

MIN_IMMEDIATE_PLAUSIBILITY = 6.0  # from which a new face needs no confirmation
CONFIRMATION_DELAY = 0.09  # seconds
MAX_FRAME_INTERVAL = 0.25  # seconds; at a lower frame rate, a face may have moved too far to be confirmed


class ConfirmationQueue:
    """The position of each deferred face, with the time at which it was found."""

    def __init__(self) -> None:
        self._entries: list[tuple[float, SimilarityTransform]] = []

    def __len__(self) -> int:
        return len(self._entries)

    def verify_due_faces(self, collector: FaceCollector, time: float) -> None:
        """Remove the faces that were found CONFIRMATION_DELAY before `time`, and verify each in `collector`."""
        while self._entries and time - self._entries[0][0] >= CONFIRMATION_DELAY:
            _, transform = self._entries.pop(0)
            if not collector.is_occupied(transform):
                collector.add_face(collector.predictor.narrow.refine_landmarks(collector.luma, transform).transform)

    def defer_uncertain_faces(
        self, collector: FaceCollector, confirmed_faces: Sequence[LandmarkPrediction], time: float, elapsed: float
    ) -> None:
        """Queue the new faces below MIN_IMMEDIATE_PLAUSIBILITY, unless they overlap a tracked or a confirmed face."""
        known_faces, accepted_faces = [*collector.tracked_faces, *confirmed_faces], []
        for face in collector.new_faces:
            if (
                elapsed > MAX_FRAME_INTERVAL
                or compute_plausibility(face) >= MIN_IMMEDIATE_PLAUSIBILITY
                or any(is_same_face(face.transform, other.transform) for other in known_faces)
            ):
                accepted_faces.append(face)
            else:
                self._entries.append((time, face.transform))
        collector.new_faces = accepted_faces
