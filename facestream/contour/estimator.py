"""The interface that every contour estimation method implements."""

from collections.abc import Callable
from typing import NamedTuple

from facestream.contour.model import FaceFrame
from facestream.detection.landmarks import LandmarkPrediction
from facestream.geometry import Floats, Points
from facestream.imaging.luma import LumaImage


class ContourEstimate(NamedTuple):
    parameters: Floats  # shape (8,), in display pixels
    fit_score: float  # positive, higher is better; comparable only between frames of one face
    evaluations: int  # of the objective function
    expected_error: float = 0.0  # in face sizes; 0 if the method has no error estimate


# The last argument holds the initial parameters, which may be modified in place, or is None for a cold start.
ContourEstimator = Callable[[LumaImage, LandmarkPrediction, FaceFrame, Floats | None], ContourEstimate]


class LikelihoodMap(NamedTuple):
    """A visualisation of the likelihood: a grid of points, each with a weight from 0 to 1."""

    points: Points  # in square pixels
    weights: Floats


class ContourMethod(NamedTuple):
    estimate_contour: ContourEstimator
    compute_likelihood_map: Callable[[LumaImage, LandmarkPrediction], LikelihoodMap]
    follows_landmarks: bool  # whether the contour may move with the landmarks' jaw line between estimates
