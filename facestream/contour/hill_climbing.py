"""The hill-climbing optimiser, and batch evaluation of candidates for its initialisation."""

import numpy as np
from numpy.typing import NDArray

from facestream.contour.objective import Likelihood, ScaledPrior, compute_log_posterior, integrate_pieces
from facestream.geometry import Floats
from facestream.jit.compiler import jit_kernel, jit_shared

_ALL_PIECES = 0b1111
# Per end point a to e: index of its W parameter, index of its V parameter or -1, and bit mask of affected pieces.
_END_POINT_TABLE = np.array([[0, 1, _ALL_PIECES], [2, 3, 0b0101], [4, 5, 0b1010], [6, -1, 0b0100], [7, -1, 0b1000]])
_MAX_SWEEPS = 40  # per step size


@jit_shared
def run_hill_climbing(
    parameters: Floats,
    cheek_v: float,
    likelihood: Likelihood,
    prior: ScaledPrior,
    bounds: Floats,
    step_sizes: Floats,
    step_unit: float,
) -> tuple[float, int]:
    """Maximise the log posterior by coordinate-wise hill climbing.

    Each end point in turn moves to the best of its eight neighbours. When none improves, the next step size is used.

    Parameters
    ----------
    parameters : ndarray, shape (8,)
        The initial contour, in pixels. Updated in place.
    cheek_v : float
        V coordinate of d and e, in pixels.
    likelihood : Likelihood
    prior : ScaledPrior
    bounds : ndarray, shape (2, 8)
        Lower and upper bounds, in pixels. Equal bounds fix a parameter.
    step_sizes : ndarray, shape (n,)
        In multiples of `step_unit`.
    step_unit : float
        In pixels.

    Returns
    -------
    log_posterior : float
    evaluation_count : int
    """
    integrals = np.empty(4, np.complex128)
    for i in range(8):
        parameters[i] = min(max(parameters[i], bounds[0, i]), bounds[1, i])
    integrate_pieces(parameters, cheek_v, likelihood, np.int64(_ALL_PIECES), integrals)
    best_posterior, evaluation_count = compute_log_posterior(parameters, integrals, likelihood, prior), 1

    for step in step_sizes:
        unchanged_count = 0  # consecutive end points that did not move
        for iteration in range(5 * _MAX_SWEEPS):
            w_index = _END_POINT_TABLE[iteration % 5, 0]
            v_index = _END_POINT_TABLE[iteration % 5, 1]
            piece_mask = _END_POINT_TABLE[iteration % 5, 2]
            v_radius = 1 if v_index >= 0 else 0
            v_index = max(v_index, w_index)
            initial_w, initial_v = parameters[w_index], parameters[v_index]
            best_w = initial_w
            best_v = initial_v
            best_integrals = (integrals[0], integrals[1], integrals[2], integrals[3])
            unchanged_count += 1
            for v_offset in range(-v_radius, v_radius + 1):
                for w_offset in range(-1, 2):
                    parameters[v_index] = initial_v + v_offset * step * step_unit
                    parameters[w_index] = initial_w + w_offset * step * step_unit
                    w_in_bounds = bounds[0, w_index] <= parameters[w_index] <= bounds[1, w_index]
                    if (
                        (v_offset or w_offset)
                        and w_in_bounds
                        and bounds[0, v_index] <= parameters[v_index] <= bounds[1, v_index]
                    ):
                        integrate_pieces(parameters, cheek_v, likelihood, piece_mask, integrals)
                        log_posterior = compute_log_posterior(parameters, integrals, likelihood, prior)
                        evaluation_count += 1
                        if log_posterior > best_posterior:
                            best_posterior = log_posterior
                            best_w = parameters[w_index]
                            best_v = parameters[v_index]
                            unchanged_count = 0
                            best_integrals = integrals[0], integrals[1], integrals[2], integrals[3]
            parameters[v_index], parameters[w_index] = best_v, best_w
            integrals[0], integrals[1], integrals[2], integrals[3] = best_integrals
            if unchanged_count == 5:
                break
    return best_posterior, evaluation_count


@jit_kernel
def evaluate_candidates(
    candidates: Floats, cheek_v: float, likelihood: Likelihood, prior: ScaledPrior
) -> NDArray[np.float64]:
    """Return the log posterior of each row of `candidates`, shape (n, 8)."""
    integrals, log_posteriors = np.empty(4, np.complex128), np.empty(len(candidates))
    for i in range(len(candidates)):
        integrate_pieces(candidates[i], cheek_v, likelihood, np.int64(_ALL_PIECES), integrals)
        log_posteriors[i] = compute_log_posterior(candidates[i], integrals, likelihood, prior)
    return log_posteriors
