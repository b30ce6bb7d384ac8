"""Distance between a contour and a labelled jaw line. Points are complex, as in the package."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import least_squares

from facestream.contour.model import FaceFrame
from facestream.geometry import SimilarityTransform, pairs_to_points
from facestream.results import Contour
from tools.datasets import ANCHOR_NAMES

MIN_SCORED_V = 0.25  # contours are compared below this V coordinate, in eye-mouth distances
FAILURE_THRESHOLD, MISS_THRESHOLD = 10, 50  # errors, in % of the face size


class GroundTruth(NamedTuple):
    jaw: np.ndarray
    anchors: np.ndarray

    @classmethod
    def from_label(cls, label: dict) -> "GroundTruth":
        return cls(pairs_to_points(label["jaw"]), pairs_to_points([label[name] for name in ANCHOR_NAMES]))

    @property
    def frame(self) -> FaceFrame:
        return FaceFrame.from_anchors(self.anchors)

    @property
    def face_size(self) -> float:
        """The eye distance, or the eye-mouth distance over 1.1 where that is larger, as on a turned face."""
        return max(abs(self.anchors[1] - self.anchors[0]), abs(self.anchors[2] - self.anchors[:2].mean()) / 1.1)

    def apply_transform(self, transform: SimilarityTransform) -> "GroundTruth":
        return GroundTruth(*map(transform.transform_points, self))

    def interpolate_jaw(self) -> np.ndarray:
        """Return 100 points of a cubic spline through the jaw landmarks."""
        arc_lengths = _compute_arc_lengths(self.jaw)
        return CubicSpline(arc_lengths, self.jaw, bc_type="natural")(np.linspace(0, arc_lengths[-1], 100))

    def select_scored_points(self, curve: np.ndarray) -> np.ndarray:
        """Return the points of `curve` in the height range that both the label and the model cover.

        Heights run along the line from the eyes to the mouth, which is defined in profile too.
        """
        origin = self.anchors[:2].mean()
        heights, end_heights = (
            ((points - origin) / (self.anchors[2] - origin)).real for points in (curve, self.jaw[[0, -1]])
        )
        return curve[heights >= max(MIN_SCORED_V, *end_heights)]


def _compute_arc_lengths(points: np.ndarray) -> np.ndarray:
    return np.r_[0, np.cumsum(abs(np.diff(points)) + 1e-6)]


def compute_signed_distances(points: np.ndarray, curve: np.ndarray) -> np.ndarray:
    """Return each point's distance to a polyline, positive outside a jaw that runs from left to right."""
    segments = np.diff(curve) + 1e-9
    local_points = (points[:, None] - curve[:-1]) / segments
    residuals = (local_points - local_points.real.clip(0, 1)) * abs(segments)
    min_residuals = residuals[np.arange(len(points)), abs(residuals).argmin(1)]
    return np.copysign(abs(min_residuals), min_residuals.imag)


def compute_contour_error(contour: Contour, truth: GroundTruth) -> float:
    """Return the symmetric mean distance between contour and label, in % of the labelled face size."""
    curve, jaw_curve = pairs_to_points(contour.points()), truth.interpolate_jaw()
    arc_lengths = _compute_arc_lengths(curve)
    curve = np.interp(np.linspace(0, arc_lengths[-1], 100), arc_lengths, curve)
    scored_points, scored_jaw = map(truth.select_scored_points, (curve, jaw_curve))
    if min(len(scored_points), len(scored_jaw)) < 3:
        return np.inf
    distance_sum = (
        abs(compute_signed_distances(scored_jaw, curve)).mean()
        + abs(compute_signed_distances(scored_points, jaw_curve)).mean()
    )
    return 50 * distance_sum / truth.face_size


def fit_contour_to_label(truth: GroundTruth) -> Contour:
    """Return the least-squares fit of the model to the label, initialised with b and c at mouth height."""
    frame, jaw_curve = truth.frame, truth.select_scored_points(truth.interpolate_jaw())
    local_points = frame.axes.inverse_transform_points(truth.jaw)
    tip, left, right = local_points[local_points.imag.argmax()], local_points.real.min(), local_points.real.max()
    initial_parameters = np.array(
        [tip.real, tip.imag, 0.8 * left, frame.eye_mouth_distance, 0.8 * right, frame.eye_mouth_distance, left, right]
    )

    def compute_residuals(parameters: np.ndarray) -> np.ndarray:
        regularisation = 0.02 * (parameters - initial_parameters)  # constrains tangential movement
        return np.r_[
            compute_signed_distances(jaw_curve, pairs_to_points(Contour(frame, parameters).points())), regularisation
        ]

    return Contour(frame, least_squares(compute_residuals, initial_parameters, xtol=1e-4).x)
