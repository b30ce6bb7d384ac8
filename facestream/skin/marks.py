"""Anchors skin marks to landmarks, so that they follow the face between keyframes."""

import numpy as np

from facestream.detection.landmarks import load_mean_shape
from facestream.geometry import Floats, Points, pairs_to_points, points_to_pairs
from facestream.results import Face
from facestream.results.skin import Mark, Skin, build_marks

MAX_POSE_DIFFERENCE = 20.0  # degrees from the keyframe's pose; beyond it, marks are misaligned and are hidden
_STABLE_LANDMARKS = np.r_[0:37, 39, 42, 45, 48, 51, 54, 57]  # landmarks that blinking does not move
_WEIGHT_RADIUS = 0.35  # in eye distances


class AnchoredMarks:
    """The marks of a keyframe, stored as weighted sums of its landmarks."""

    def __init__(self, skin: Skin, face: Face) -> None:
        marks = build_marks(skin)
        self._kinds, self._pose = [mark.kind for mark in marks], complex(face.yaw, face.pitch)
        self._split_indices = np.cumsum([len(mark.points) for mark in marks])[:-1]
        points = pairs_to_points(np.concatenate([np.zeros((0, 2)), *(mark.points for mark in marks)]))
        self._weights = compute_landmark_weights(face, points)

    def project_to_face(self, face: Face) -> list[Mark]:
        """Return the marks at their positions on `face`; empty beyond MAX_POSE_DIFFERENCE."""
        if not self._kinds or abs(complex(face.yaw, face.pitch) - self._pose) > MAX_POSE_DIFFERENCE:
            return []
        return list(map(Mark, self._kinds, np.split(apply_landmark_weights(face, self._weights), self._split_indices)))


def apply_landmark_weights(face: Face, weights: Floats) -> Floats:
    """Return the (x, y) positions on `face` of the points whose `weights` were computed on another frame."""
    return weights @ face.landmarks[_STABLE_LANDMARKS]


def compute_landmark_weights(face: Face, points: Points) -> Floats:
    """Express each of `points` as a weighted sum of landmarks: an affine fit weighted by inverse distance."""
    landmarks = pairs_to_points(face.landmarks)
    offsets = (landmarks[_STABLE_LANDMARKS] - points[:, None]) / load_mean_shape().fit_transform(landmarks).axis
    design_matrix = np.concatenate([np.ones((*offsets.shape, 1)), points_to_pairs(offsets)], axis=2)
    weighted = design_matrix.swapaxes(1, 2) / (abs(offsets[:, None]) ** 2 + _WEIGHT_RADIUS**2) ** 2
    return np.asarray(np.linalg.solve(weighted @ design_matrix, weighted)[:, 0])
