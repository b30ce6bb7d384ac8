"""Predicts 68 landmarks and a face probability from an approximate face transform.

A narrow network finds and follows a face. A wide one, four times as costly, helps to verify and measure it.
"""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facestream.detection.alignment import compute_shape_distance, compute_transform_distance, fit_face_transform
from facestream.detection.crop import create_landmark_grid, mirror_grid
from facestream.detection.ibug import JAW, MIRROR_INDICES, compute_anchors
from facestream.detection.landmark_network import run_landmark_network
from facestream.geometry import Floats, Points, ShapeTemplate, SimilarityTransform
from facestream.imaging.luma import LumaImage
from facestream.inference.network import WEIGHTS_DIRECTORY, load_bundled_network

CONVERGENCE_DISTANCE = 0.1  # in face sizes; refinement stops when the crop is this close to the predicted face
MAX_ANCHOR_DISTANCE = 0.3  # in face sizes; a face this close to user-supplied anchors matches them
_MIN_REFINEMENT_SCORE = 0.05
# Test-time augmentation. The set is symmetric under a flip, so a flipped image gives flipped landmarks.
_CROP_PERTURBATIONS = [
    SimilarityTransform(0j, 1 + 0j),
    SimilarityTransform(-0.02j, 0.93 + 0j),
    SimilarityTransform(0.09 + 0.02j, 1.02 + 0.09j),
    SimilarityTransform(-0.09 + 0.02j, 1.02 - 0.09j),
]


class LandmarkPrediction(NamedTuple):
    """The output of the landmark network for one face, in square pixels."""

    landmarks: Points
    transform: SimilarityTransform  # from the mean shape to `landmarks`
    jaw_errors: Floats  # expected error normal to the jaw at each of its 17 points, in face sizes
    probability: float  # that the crop contains a face

    def compute_shape_change(self, other: "LandmarkPrediction", indices: NDArray[np.int64]) -> float:
        """Return the mean distance to `other` of the landmarks `indices`, less the head's motion, in face sizes."""
        return compute_shape_distance(self.landmarks, *self.transform, other.landmarks, *other.transform, indices)


@cache
def load_mean_shape() -> ShapeTemplate:
    """Return the upright mean face, with the origin between the eyes and an eye distance of 1."""
    return ShapeTemplate(np.load(WEIGHTS_DIRECTORY / "mean_shape.npy"))


class LandmarkNetwork:
    """One of the bundled landmark networks."""

    def __init__(self, name: str) -> None:
        network = load_bundled_network(name)
        grid = create_landmark_grid(int(network.arrays["crop_size"]))
        self._packed, self._grids = network.packed, (grid, mirror_grid(grid))
        self._pseudoinverse = load_mean_shape().pseudoinverse

    def predict_landmarks(
        self, luma: LumaImage, transform: SimilarityTransform, *, mirror: bool = False
    ) -> LandmarkPrediction:
        """Run the network once on the crop at `transform`, flipped horizontally if `mirror`."""
        landmarks, jaw_errors, probability, origin, axis = run_landmark_network(
            self._packed, self._grids[mirror], self._pseudoinverse, luma.packed, *transform
        )
        if not mirror:
            return LandmarkPrediction(landmarks, SimilarityTransform(origin, axis), jaw_errors, probability)
        landmarks = transform.transform_points(-transform.inverse_transform_points(landmarks).conj()[MIRROR_INDICES])
        return create_prediction(landmarks, jaw_errors[MIRROR_INDICES[JAW]], probability)

    def refine_landmarks(self, luma: LumaImage, transform: SimilarityTransform) -> LandmarkPrediction:
        """Re-centre the crop on the prediction until it converges, at most three times."""
        for _ in range(3):
            prediction = self.predict_landmarks(luma, transform)
            has_converged = compute_transform_distance(transform, prediction.transform) < CONVERGENCE_DISTANCE
            if has_converged or prediction.probability < _MIN_REFINEMENT_SCORE:
                break
            transform = prediction.transform
        return prediction


class LandmarkPredictor:
    """The two landmark networks."""

    def __init__(self) -> None:
        self.narrow, self.wide = LandmarkNetwork("narrow_landmarks"), LandmarkNetwork("wide_landmarks")

    @cached_property
    def _anchor_template(self) -> ShapeTemplate:  # lazy, so that invalid input is rejected before any compilation
        return ShapeTemplate(compute_anchors(load_mean_shape().points))

    def fit_anchor_transform(self, anchors: Points) -> SimilarityTransform:
        """Return the crop transform for `anchors`: right eye, left eye and mouth, in square pixels."""
        return self._anchor_template.fit_transform(anchors)

    def verify_candidate(self, luma: LumaImage, transform: SimilarityTransform) -> LandmarkPrediction:
        """Refine a new face, then average both networks over four crops and their flips.

        The face logit is the mean of each network's second lowest. A candidate that is clearly no face is returned
        early, with its low probability.
        """
        initial = self.wide.refine_landmarks(luma, transform)
        if initial.probability < _MIN_REFINEMENT_SCORE:
            return initial
        predictions = [
            network.predict_landmarks(luma, initial.transform.compose_with(perturbation), mirror=mirror)
            for network in (self.narrow, self.wide)
            for perturbation in _CROP_PERTURBATIONS
            for mirror in (False, True)
        ]
        landmarks, _, jaw_errors, probabilities = zip(*predictions, strict=True)
        second_lowest = np.sort(np.reshape(probabilities, (2, -1)))[:, 1]
        odds = float((second_lowest / (1 + 1e-4 - second_lowest)).prod()) ** 0.5
        return create_prediction(np.mean(landmarks, axis=0), np.mean(jaw_errors, axis=0), odds / (1 + odds))

    def matches_anchors(self, prediction: LandmarkPrediction, anchors: Points) -> bool:
        """Return whether the predicted eyes and mouth agree with user-supplied `anchors`."""
        transforms = (self.fit_anchor_transform(points) for points in (compute_anchors(prediction.landmarks), anchors))
        return compute_transform_distance(*transforms) < MAX_ANCHOR_DISTANCE

    def predict_from_anchors(self, luma: LumaImage, anchors: Points) -> LandmarkPrediction:
        """Predict the landmarks at user-supplied `anchors`, and align them to those if the network disagrees."""
        prediction = self.wide.predict_landmarks(luma, self.fit_anchor_transform(anchors))
        if self.matches_anchors(prediction, anchors):
            return self.wide.predict_landmarks(luma, prediction.transform)
        correction = ShapeTemplate(compute_anchors(prediction.landmarks)).fit_transform(anchors)
        return create_prediction(correction.transform_points(prediction.landmarks), *prediction[2:])


def create_prediction(landmarks: Points, jaw_errors: Floats, probability: float) -> LandmarkPrediction:
    """Return a prediction with the face transform fitted to `landmarks`."""
    transform = SimilarityTransform(*fit_face_transform(landmarks, load_mean_shape().pseudoinverse))
    return LandmarkPrediction(landmarks, transform, jaw_errors, probability)
