import numpy as np
import pytest

from facestream.contour.hill_climbing import evaluate_candidates, run_hill_climbing
from facestream.contour.model import A_V, B_V, B_W, C_V, C_W
from facestream.contour.objective import Likelihood, PriorModel, PriorTerm
from facestream.geometry import create_grid
from tests.contour import reference
from tools.evaluate.scoring import compute_signed_distances

TRUE_PARAMETERS, CHEEK_V, ORIGIN = np.array([2, 76, -35, 44, 37, 44, -43, 41.0]), 6.6, 64 + 10j
SEGMENT_COUNTS, STEP_SIZES = np.array([12, 12, 8, 8]), np.array([2, 0.5, 0.1, 0.02])
UNBOUNDED = np.array([[-np.inf] * 8, [np.inf] * 8])
UNIFORM_PRIOR = PriorModel([PriorTerm({A_V: 1}, 0, 1, np.zeros_like)]).scale_to_face(40.0, 44.0)


def sample_curve(parameters):
    chin_r, chin_l, cheek_r, cheek_l = reference.sample_pieces(parameters, CHEEK_V, [40] * 4)
    return np.r_[cheek_r[::-1], chin_r[::-1], chin_l, cheek_l]


def create_likelihood(field):
    return Likelihood(np.float32(field), np.tile([ORIGIN, 1, 1j], (4, 12, 1)), SEGMENT_COUNTS)


@pytest.fixture(scope="module")
def ridge_likelihood():
    pixels = create_grid(110, 128, 1, centre=63.5 + 54.5j)
    return create_likelihood(
        1000
        - compute_signed_distances(pixels.ravel() - ORIGIN, sample_curve(TRUE_PARAMETERS)).reshape(pixels.shape) ** 2
    )


@pytest.mark.parametrize("has_field", [False, True])
def test_log_posterior_matches_reference(has_field):
    rng = np.random.default_rng(0)
    field, candidates = rng.uniform(1, 9, (110, 128)), TRUE_PARAMETERS + rng.normal(0, 3, (20, 8))
    terms = [
        PriorTerm({A_V: 1}, 1, 3, np.sin, in_eye_mouth_units=True),
        PriorTerm({B_W: -1, C_W: 1}, 1, 2.5, np.square),
    ]
    prior_model = PriorModel([*terms, PriorTerm({B_V: 1}, -1, 1, np.negative, relative_to_start=True)])
    likelihood = create_likelihood(field if has_field else np.zeros((0, 0)))
    if not has_field:
        likelihood.affine_maps[:] /= 40
        field = -0.5 * abs(create_grid(110, 128, 1, centre=63.5 + 54.5j) / 40) ** 2
    log_posteriors = evaluate_candidates(
        candidates, CHEEK_V, likelihood, prior_model.scale_to_face(40.0, 44.0, TRUE_PARAMETERS)
    )
    for parameters, log_posterior in zip(candidates, log_posteriors, strict=True):
        mean = reference.compute_mean_along_contour(field, ORIGIN, parameters, CHEEK_V, SEGMENT_COUNTS)
        log_prior = np.sin((parameters[A_V] / 44 - 1) / 2) + (((parameters[C_W] - parameters[B_W]) / 40 - 1) / 1.5) ** 2
        log_prior -= ((parameters[B_V] - TRUE_PARAMETERS[B_V]) / 40 + 1) / 2
        assert log_posterior == pytest.approx(
            (np.log(mean) if has_field else mean) + log_prior, abs=1e-3 if not has_field else 1e-4
        )


@pytest.mark.parametrize("seed", range(5))
def test_known_curve_is_recovered_with_subpixel_accuracy(ridge_likelihood, seed):
    parameters = TRUE_PARAMETERS + np.random.default_rng(seed).uniform(-5, 5, 8)
    log_posterior, _ = run_hill_climbing(
        parameters, CHEEK_V, ridge_likelihood, UNIFORM_PRIOR, UNBOUNDED, STEP_SIZES, 1.0
    )
    assert abs(compute_signed_distances(sample_curve(parameters), sample_curve(TRUE_PARAMETERS))).mean() < 0.25
    assert log_posterior == pytest.approx(
        evaluate_candidates(parameters[None], CHEEK_V, ridge_likelihood, UNIFORM_PRIOR)[0]
    )


def test_result_is_a_local_maximum(ridge_likelihood):
    parameters = TRUE_PARAMETERS + 3
    log_posterior, _ = run_hill_climbing(
        parameters, CHEEK_V, ridge_likelihood, UNIFORM_PRIOR, UNBOUNDED, np.array([0.25]), 2.0
    )
    neighbours = parameters + 0.5 * np.r_[np.eye(8), -np.eye(8)]
    assert evaluate_candidates(neighbours, CHEEK_V, ridge_likelihood, UNIFORM_PRIOR).max() <= log_posterior + 1e-9
    assert log_posterior > evaluate_candidates((TRUE_PARAMETERS + 3)[None], CHEEK_V, ridge_likelihood, UNIFORM_PRIOR)[0]


def test_bounds_fix_and_limit_parameters(ridge_likelihood):
    parameters, bounds = TRUE_PARAMETERS - 4, UNBOUNDED.copy()
    bounds[:, [B_V, C_V]] = 40
    bounds[1, A_V] = 74
    run_hill_climbing(parameters, CHEEK_V, ridge_likelihood, UNIFORM_PRIOR, bounds, STEP_SIZES, 1.0)
    assert parameters[[B_V, C_V]].tolist() == [40, 40]
    assert 73.9 < parameters[A_V] <= 74
