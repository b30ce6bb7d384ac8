import cv2
import numpy as np
import pytest

from facestream.contour import paper
from facestream.contour.model import FaceFrame
from facestream.detection import ibug
from facestream.detection.landmarks import LandmarkPrediction
from facestream.geometry import SimilarityTransform
from facestream.imaging.luma import LumaImage
from facestream.results import Contour
from tests.scenes import compute_curve_distance

TRUE_PARAMETERS = np.array([0.02, 1.98, -0.9, 1.1, 0.95, 1.1, -1.05, 1.1])  # in eye distances, well inside Table 1


def render_synthetic_face(eye_distance, degrees):
    """Return a bright face on a dark background, its landmarks, and its true contour."""
    transform = SimilarityTransform(200 + 130j, complex(eye_distance * np.exp(1j * np.radians(degrees))))
    landmarks = np.zeros(ibug.LANDMARK_COUNT, complex)
    landmarks[ibug.EYE_R], landmarks[ibug.EYE_L], landmarks[ibug.OUTER_LIPS] = -0.5, 0.5, 1.1j
    prediction = LandmarkPrediction(transform.transform_points(landmarks), transform, np.zeros(17), 1.0)
    truth = Contour(FaceFrame.from_anchors(ibug.compute_anchors(prediction.landmarks)), TRUE_PARAMETERS * eye_distance)
    brow = transform.transform_points(np.array([1.1 - 1j, -1.05 - 1j]))
    outline = np.r_[truth.points(), np.c_[brow.real, brow.imag]]
    pixels = cv2.fillPoly(np.full((400, 400), 50, np.uint8), [np.int32(16 * outline)], 200, cv2.LINE_AA, 4)
    return LumaImage(pixels), prediction, truth


@pytest.mark.parametrize(("eye_distance", "degrees"), [(30, 0), (30, 25), (90, -10)])
def test_cold_and_warm_starts_find_a_sharp_edge(eye_distance, degrees):
    luma, prediction, truth = render_synthetic_face(eye_distance, degrees)
    cold_estimate = paper.estimate_contour(luma, prediction, truth.frame, None)
    warm_estimate = paper.estimate_contour(luma, prediction, truth.frame, cold_estimate.parameters.copy())
    for estimate in (cold_estimate, warm_estimate):
        assert (
            compute_curve_distance(Contour(truth.frame, estimate.parameters).points(), truth.points())
            < 0.025 * eye_distance
        )


def test_uniform_image_gives_the_prior_modes_of_table_1():
    _, prediction, truth = render_synthetic_face(30, 0)
    uniform_image = LumaImage(np.zeros((400, 400), np.uint8))
    _, a_v, b_w, _, c_w, _, d_w, e_w = (
        paper.estimate_contour(uniform_image, prediction, truth.frame, None).parameters / 30
    )
    assert 1.6 <= a_v / 1.1 <= 2.0
    np.testing.assert_allclose([c_w - b_w, e_w - d_w], [1.95, 2.15], atol=0.16)


def test_sobel_matches_opencv():
    intensities = np.random.default_rng(0).uniform(0, 255, (12, 17)).astype(np.float32)
    expected = np.hypot(cv2.Sobel(intensities, -1, 1, 0), cv2.Sobel(intensities, -1, 0, 1))[1:-1, 1:-1]
    np.testing.assert_allclose(paper._compute_sobel_magnitude(intensities), expected, rtol=1e-4)


def test_search_bounds_are_centred_on_search_lines():
    line_limits, parameters = np.array([[0.0] * 8, [10.0] * 8]), np.array([-5, 3, 20, 4, 5, 6, 7, 30.0])
    lower, upper = paper._compute_search_bounds(parameters, line_limits, 2.0).tolist()
    assert lower == [-2, 1, 8, 2, 3, 4, 7, 10]
    assert upper == [2, 5, 12, 6, 7, 8, 7, 10]
