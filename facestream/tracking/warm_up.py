"""Runs each kernel of the tracker on a synthetic face, so that it is loaded or compiled before the first frame.

As a program, it compiles the last part alone, for another process that finds those kernels in the cache.
"""

import numpy as np

from facestream.contour.estimator import ContourMethod
from facestream.detection import ibug
from facestream.detection.landmarks import LandmarkPrediction, LandmarkPredictor, create_prediction, load_mean_shape
from facestream.geometry import SimilarityTransform
from facestream.imaging.luma import LumaImage
from facestream.results import Face
from facestream.timing import Stopwatch
from facestream.tracking.contour_track import ContourTrack
from facestream.tracking.rejections import RejectionCache
from facestream.tracking.scene import Scene, observe_identity
from facestream.tracking.track import NO_ANCHORS, Track

_TRANSFORM = SimilarityTransform(16 + 12j, 10 + 0j)


def warm_up_kernels(predictor: LandmarkPredictor, method: ContourMethod, with_likelihood_map: bool) -> Face:
    """Run the search, the contour and the track, in that order. Return the synthetic face."""
    luma, prediction = _create_sample()
    Scene(predictor, 1, False).update_tracks(luma, 0.0, 0.0, Stopwatch(), ())
    RejectionCache().add_rejection(luma, _TRANSFORM)
    _warm_up_contour(luma, prediction, method)
    if with_likelihood_map:
        method.compute_likelihood_map(luma, prediction)
    return _warm_up_track(luma, prediction, predictor).measure_face(0, luma, method)


def _create_sample() -> tuple[LumaImage, LandmarkPrediction]:
    luma = LumaImage(np.random.default_rng(0).integers(0, 256, (32, 32), np.uint8))
    landmarks = _TRANSFORM.transform_points(load_mean_shape().points)
    return luma, create_prediction(landmarks, np.full(ibug.JAW_POINT_COUNT, 0.05), 1.0)


def _warm_up_contour(luma: LumaImage, prediction: LandmarkPrediction, method: ContourMethod) -> None:
    track = ContourTrack()
    for anchors in NO_ANCHORS, ibug.compute_anchors(prediction.landmarks):  # a cold start, and a warm one
        contour, _, _ = track.follow_landmarks(prediction, anchors, 1.0)
        track.estimate_contour(luma, prediction, 0.0, method, contour, 1.0).end_points()


def _warm_up_track(luma: LumaImage, prediction: LandmarkPrediction, predictor: LandmarkPredictor) -> Track:
    track = Track(predictor, luma, prediction, 0.0)
    track.update_landmarks(luma, 0.1)
    track.compute_reference_correlation()
    prediction.compute_shape_change(prediction, np.arange(1))
    observe_identity(luma, track)
    return track


if __name__ == "__main__":
    _warm_up_track(*_create_sample(), LandmarkPredictor())
