import numpy as np
import pytest
from scipy.special import softmax

from facestream.contour import learned, strip
from facestream.contour.edges import compute_softmax_moments
from facestream.contour.model import FaceFrame
from facestream.contour.strip import COLUMN_COUNT, COLUMN_OFFSETS, PROFILE_COUNT, ROW_COUNT
from facestream.detection.ibug import JAW, compute_anchors
from facestream.detection.landmarks import LandmarkPredictor
from facestream.geometry import SimilarityTransform, create_grid
from facestream.imaging.arrays import convert_to_grey
from facestream.imaging.luma import LumaImage
from facestream.imaging.sampling import standardise_intensities
from tests import scenes
from tests.contour import reference

HALF_CIRCLE = np.exp(1j * np.linspace(np.pi, 0, 17))


def sample_circle_strip():
    radial_gradient = LumaImage(np.uint8(abs(create_grid(200, 200, 1)) * 1.5 + 0.5))
    transform = SimilarityTransform(99.5 + 99.5j, 60 + 0j)
    jaw = transform.transform_points(HALF_CIRCLE)
    return strip.sample_strip(radial_gradient.packed, jaw, *transform), strip.compute_centre_line(jaw, *transform)


def test_strip_columns_run_from_inside_to_outside():
    expected = np.tile(np.float32(90 * (1 + COLUMN_OFFSETS)), (ROW_COUNT, 1))
    standardise_intensities(expected, 4)
    np.testing.assert_allclose(sample_circle_strip()[0], expected, atol=0.06)


def test_posterior_matches_numerical_product_of_gaussians():
    edge_offset, edge_sigma, prior_sigma = 0.08, 0.03, 0.04
    edge_logits = -0.5 * ((COLUMN_OFFSETS - edge_offset) / edge_sigma) ** 2
    logits, jaw_errors = np.tile(np.float32(edge_logits), (PROFILE_COUNT, 1, 1)), np.full(17, prior_sigma)
    means, precisions, _ = learned._compute_posterior(
        compute_softmax_moments(logits), jaw_errors / learned.PRIOR_SIGMA_FACTOR, 1.0
    )
    density = softmax(edge_logits - 0.5 * (COLUMN_OFFSETS / prior_sigma) ** 2)
    np.testing.assert_allclose(means, density @ COLUMN_OFFSETS, rtol=0.01)
    np.testing.assert_allclose(1 / precisions, density @ (COLUMN_OFFSETS - density @ COLUMN_OFFSETS) ** 2, rtol=0.01)


def test_prior_width_follows_the_jaw_error_of_each_side():
    logits, jaw_errors = np.zeros((PROFILE_COUNT, 1, COLUMN_COUNT), np.float32), np.repeat([0.01, 0.05], [8, 9])
    means, precisions, _ = learned._compute_posterior(compute_softmax_moments(logits), jaw_errors, 0.0)
    assert not means.any()
    assert precisions[0] / precisions[-1] == pytest.approx(25)
    assert (np.diff(precisions) <= 0).all()


def test_affine_maps_interpolate_posterior_between_profiles():
    rng, centre_line = np.random.default_rng(0), sample_circle_strip()[1]
    means, precisions = rng.normal(0, 0.05, PROFILE_COUNT), rng.uniform(100, 900, PROFILE_COUNT)
    parameters, to_strip = np.array([0, 42, -31, 26, 30, 26, -41, 39.0]), (0j, 1 / 40 + 0j, 1j / 40)
    affine_maps = learned._compute_affine_maps(
        parameters, 5.0, learned._COARSE_SEGMENT_COUNTS, centre_line, to_strip, means, precisions
    )
    for piece_maps, points in zip(
        affine_maps, reference.sample_pieces(parameters, 5.0, 2 * learned._COARSE_SEGMENT_COUNTS + 1), strict=True
    ):
        for (origin, w_vector, v_vector), midpoint in zip(piece_maps, points[1::2], strict=False):
            profile = (abs(centre_line[:ROW_COUNT] - midpoint / 40).argmin() + 0.5) * PROFILE_COUNT / ROW_COUNT - 0.5
            expected = np.interp(profile, range(PROFILE_COUNT), precisions * (abs(midpoint) / 40 - 1 - means) ** 2)
            assert abs(origin + w_vector * midpoint.real + v_vector * midpoint.imag) == pytest.approx(
                expected**0.5, abs=0.03
            )


@pytest.mark.parametrize("jaw_scale", [0.93, 1.07])
def test_likelihood_corrects_a_biased_prior(jaw_scale):
    luma, predictor = LumaImage(convert_to_grey(scenes.load_portrait(), rgb=False)), LandmarkPredictor()
    prediction = predictor.verify_candidate(luma, predictor.fit_anchor_transform(scenes.GROUND_TRUTH.anchors))
    prediction.landmarks[JAW] = scenes.FACE_CENTRE + jaw_scale * (prediction.landmarks[JAW] - scenes.FACE_CENTRE)
    prediction.jaw_errors[:] = 0.06
    face_frame = FaceFrame.from_anchors(compute_anchors(prediction.landmarks))
    prior_error, posterior_error = (
        scenes.compute_parameter_error(
            face_frame, learned.estimate_contour(luma, prediction, face_frame, None, weight).parameters
        )
        for weight in (0.0, 1.0)
    )
    assert posterior_error < min(3.5, 0.6 * prior_error)
