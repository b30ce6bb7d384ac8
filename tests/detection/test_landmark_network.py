import numpy as np
import pytest
from scipy.special import softmax

from facestream.detection import landmark_network
from facestream.detection.crop import create_landmark_grid
from facestream.detection.landmarks import create_prediction, load_mean_shape


@pytest.mark.parametrize("size", [1, 3, 10])
def test_votes_decode_to_their_softmax_weighted_mean(size):
    outputs = 3 * np.random.default_rng(size).standard_normal((size, size, 224), np.float32)
    landmarks, jaw_errors, face_logit = landmark_network.decode_votes(outputs, 7 + 3j, 20 - 5j)
    x, y, logits, log_errors, face_logits, _ = np.split(outputs.reshape(-1, 224), [68, 136, 204, 221, 222], axis=1)
    weights = softmax(logits, axis=0)
    votes = create_landmark_grid(size).reshape(-1, 1) + landmark_network.OFFSET_SCALE * (x + 1j * y)
    np.testing.assert_allclose(landmarks, 7 + 3j + (20 - 5j) * (weights * votes).sum(0), atol=0.01)
    expected_errors = np.exp((weights[:, :17] * log_errors).sum(0) + landmark_network.LOG_ERROR_BIAS)
    np.testing.assert_allclose(jaw_errors, expected_errors, rtol=1e-3)
    assert face_logit == pytest.approx(face_logits.mean(), abs=1e-4)


def test_shape_change_ignores_head_motion():
    points = load_mean_shape().points
    first = create_prediction(30 * points, np.zeros(17), 1.0)
    second = create_prediction(5j + (40 + 9j) * points, np.zeros(17), 1.0)
    assert first.compute_shape_change(second, np.arange(68)) == pytest.approx(0, abs=1e-9)
    second.landmarks[8] += 0.3j * second.transform.axis
    assert first.compute_shape_change(second, np.arange(7, 10)) == pytest.approx(0.1)
