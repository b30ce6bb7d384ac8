"""Decides whether a candidate is a face, and at which roll."""

import math

from facestream.detection.detector import FACE_CENTRE, Candidate
from facestream.detection.landmarks import LandmarkPrediction, LandmarkPredictor
from facestream.geometry import SimilarityTransform
from facestream.imaging.luma import LumaImage

# A plausibility is the face logit, less penalties for an uncertain jaw line and for an unusual roll.
MIN_PLAUSIBILITY = 1.2  # of a face in a photo or in a first frame
MIN_VIDEO_PLAUSIBILITY = 3.0  # of one that appears later: a background gets many chances to pass for a face
CLEAR_PLAUSIBILITY = 4.5  # from which no other fit to the same face is tried
JAW_ERROR_PENALTY = 60.0  # per face size of expected error, beyond the sum of these two
FREE_JAW_ERROR, FREE_PIXEL_ERROR = 0.03, 0.3  # in face sizes and in pixels: a small face cannot have a sharp jaw
ROLL_PENALTY = 1.5  # at 90 degrees and beyond; it starts at 45
MAX_LOGIT = 7.0
MIN_STRONG_SCORE = 0.6  # of a candidate


def compute_plausibility(prediction: LandmarkPrediction) -> float:
    """Return how likely a fit is to be right. A hairline can pass for a face, but seldom has a clear jaw."""
    probability, axis = prediction.probability, prediction.transform.axis
    logit = min(math.log((probability + 1e-9) / (1 - probability + 1e-9)), MAX_LOGIT)
    jaw_penalty = JAW_ERROR_PENALTY * max(
        prediction.jaw_errors.mean() - FREE_JAW_ERROR - FREE_PIXEL_ERROR / abs(axis), 0
    )
    return logit - jaw_penalty - ROLL_PENALTY * min(max(1 - 1.4 * axis.real / abs(axis), 0), 1)


def select_roll(predictor: LandmarkPredictor, luma: LumaImage, candidate: Candidate) -> LandmarkPrediction:
    """Return the most plausible fit from the candidate's roll, from upright, and at a high score from each side.

    The detector's roll is unreliable on a turned or occluded face.
    """
    score, transform = candidate
    centre, is_strong = transform.transform_points(FACE_CENTRE), score > MIN_STRONG_SCORE

    def fit_from_axis(axis: complex) -> LandmarkPrediction:
        start = SimilarityTransform(centre - FACE_CENTRE * axis, axis)
        if is_strong:  # a poorly placed crop scores low, yet its landmarks still move towards the face
            start = predictor.narrow.predict_landmarks(luma, start).transform
        return predictor.narrow.refine_landmarks(luma, start)

    best = fit_from_axis(transform.axis)
    for rotation in (1 + 0j, 1j, -1j, -1 + 0j)[: 4 if is_strong else 1]:
        axis = rotation * transform.scale
        if compute_plausibility(best) < CLEAR_PLAUSIBILITY and abs(axis - transform.axis) > 0.25 * transform.scale:
            best = max(best, fit_from_axis(axis), key=compute_plausibility)
    return best
