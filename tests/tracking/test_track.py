import numpy as np
import pytest

from facestream.detection.ibug import INNER, LOWER_EDGES, UPPER_EDGES
from facestream.detection.landmarks import LandmarkPredictor
from facestream.imaging.arrays import convert_to_grey
from facestream.imaging.luma import LumaImage
from facestream.tracking.contour_track import ContourTrack
from facestream.tracking.track import NO_ANCHORS, Track
from facestream.tracking.track_predictor import TrackPredictor
from facestream.tracking.tracker import CONTOUR_METHODS
from tests.scenes import GROUND_TRUTH, load_portrait


@pytest.fixture
def face():
    predictor, luma = LandmarkPredictor(), LumaImage(convert_to_grey(load_portrait(), rgb=False))
    return predictor, luma, predictor.verify_candidate(luma, predictor.fit_anchor_transform(GROUND_TRUTH.anchors))


def test_track_removes_a_landmark_offset(face):
    predictor, luma, prediction = face
    track = Track(predictor, luma, prediction._replace(landmarks=prediction.landmarks + 3), 0.0)
    assert abs(track.prediction.landmarks - prediction.landmarks).mean() == pytest.approx(3)
    for index in range(1, 51):
        assert track.update_landmarks(luma, 0.2 * index)
    assert abs(track.prediction.landmarks - prediction.landmarks).mean() < 1


def test_calibration_moves_the_jaw_but_not_the_gaps_of_eyelids_and_lips(face):
    predictor, luma, prediction = face
    prediction.landmarks[8] += 4j
    prediction.landmarks[UPPER_EDGES] -= 2j
    calibrated = TrackPredictor(predictor, luma, prediction, 0.0).predict_landmarks(luma, prediction.transform, 0.04)
    narrow = predictor.narrow.predict_landmarks(luma, prediction.transform)
    assert calibrated.landmarks[8] == pytest.approx(prediction.landmarks[8])
    np.testing.assert_allclose(*(points[UPPER_EDGES] - points[LOWER_EDGES] for points, *_ in (calibrated, narrow)))


def test_calibration_ignores_a_network_that_fits_elsewhere(face):
    predictor, luma, prediction = face
    displaced = prediction._replace(landmarks=prediction.landmarks + prediction.transform.axis)
    calibrated = TrackPredictor(predictor, luma, displaced, 0.0).predict_landmarks(luma, prediction.transform, 0.04)
    assert abs(calibrated.landmarks - prediction.landmarks).mean() < 0.05 * prediction.transform.scale


@pytest.mark.parametrize(("indices", "is_jump"), [([37, 38, 43, 44], False), ([19, 20, 23, 24], True)])
def test_eyelids_do_not_count_towards_a_jump(face, monkeypatch, indices, is_jump):
    predictor, luma, prediction = face
    track_predictor = TrackPredictor(predictor, luma, prediction, 0.0)
    moved = predictor.narrow.predict_landmarks(luma, prediction.transform)
    moved.landmarks[indices] += 0.5j * moved.transform.axis
    monkeypatch.setattr(predictor.narrow, "refine_landmarks", lambda *_: moved)
    track_predictor.predict_landmarks(luma, prediction.transform, 0.04)
    assert track_predictor.has_jumped == is_jump


def test_contour_follows_the_chin_between_estimates(face):
    (_, luma, prediction), track = face, ContourTrack()
    followed = track.follow_landmarks(prediction, NO_ANCHORS, 1.0)[0]
    estimated = track.estimate_contour(luma, prediction, 0.0, CONTOUR_METHODS["learned"], followed, 0.01)
    moved = prediction._replace(landmarks=prediction.landmarks.copy())
    moved.landmarks[7:10] += 1j
    assert not track.is_estimate_due(moved, 0.04, has_new_shape=True)
    shift = track.follow_landmarks(moved, NO_ANCHORS, 1.0)[0].end_points() - estimated.end_points()
    np.testing.assert_allclose(shift, [[0, 1], [0, 0], [0, 0], [0, 0], [0, 0]], atol=1e-6)
    assert track.is_estimate_due(moved, 0.5, has_new_shape=True)
    moved.landmarks[: INNER.start] += 3j
    assert track.is_estimate_due(moved, 0.04, has_new_shape=True)
