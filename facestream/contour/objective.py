"""The objective function: log likelihood plus log prior (the paper's quality function), both defined by data."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facestream.contour.model import PARAMETER_NAMES, compute_parabola
from facestream.geometry import Floats, Points
from facestream.jit.compiler import jit_inner_loop, jit_kernel

_TABLE_SIZE = 129
_ZERO_PARAMETERS = np.zeros(len(PARAMETER_NAMES))
PackedPrior = tuple[Floats, NDArray[np.bool], Floats]  # the kernel argument for a `PriorModel`


class Likelihood(NamedTuple):
    """The image term: the log of the arc-length-weighted mean of `field` along the contour.

    Piece p is divided into `segment_counts[p]` segments; a piece with none is not scored. The midpoint (W, V)
    of a segment with the affine map m is looked up at z = column + i row = m[0] + m[1] W + m[2] V.
    If `field` is empty, z is a residual in standard deviations, and the term is the mean of -|z|²/2.
    """

    field: Floats  # float32, (rows, columns)
    affine_maps: Points  # (4 pieces, max segment count, 3)
    segment_counts: NDArray[np.int64]  # (4,)


class ScaledPrior(NamedTuple):
    """A sum of tabulated log densities, each of one linear combination of the parameters.

    Tables are extrapolated linearly, so that the optimiser has a gradient outside their range.
    """

    coefficients: Floats  # (terms, 9): parameter weights, then a constant; the result is a fractional table index
    tables: Floats  # (terms, _TABLE_SIZE)


class PriorTerm(NamedTuple):
    """One factor of a prior: the density of a linear combination, tabulated from `low` to `high` eye distances."""

    coefficients: dict[int, float]  # parameter index to weight
    low: float
    high: float
    log_density: Callable[[Floats], Floats]  # of the position in that range, from 0 to 1
    in_eye_mouth_units: bool = False  # `low` and `high` are in eye-mouth distances
    relative_to_start: bool = False  # the density is of the change from the initial parameters


class PriorModel:
    """A product of prior terms, independent of the face size."""

    def __init__(self, terms: Sequence[PriorTerm]) -> None:
        coefficients = np.zeros((len(terms), len(PARAMETER_NAMES) + 1))
        for row, term in zip(coefficients, terms, strict=True):
            row[[*term.coefficients, -1]] = [*term.coefficients.values(), -term.low]
            row *= (_TABLE_SIZE - 1) / (term.high - term.low)
        tables = np.array([term.log_density(np.linspace(0, 1, _TABLE_SIZE)) for term in terms])
        self.packed: PackedPrior = (
            coefficients,
            np.array([(term.in_eye_mouth_units, term.relative_to_start) for term in terms]),
            tables,
        )

    def scale_to_face(
        self, eye_distance: float, eye_mouth_distance: float, initial_parameters: Floats = _ZERO_PARAMETERS
    ) -> ScaledPrior:
        """Return the prior for a face with these distances, in pixels."""
        return scale_prior(self.packed, eye_distance, eye_mouth_distance, initial_parameters)


@jit_kernel
def scale_prior(
    packed_prior: PackedPrior, eye_distance: float, eye_mouth_distance: float, initial_parameters: Floats
) -> ScaledPrior:
    """Kernel version of `PriorModel.scale_to_face`."""
    unscaled, flags, tables = packed_prior
    coefficients = np.empty((len(tables), 9))
    for term in range(len(coefficients)):
        coefficients[term, 8], scale = unscaled[term, 8], 1 / (eye_mouth_distance if flags[term, 0] else eye_distance)
        for i in range(8):
            coefficients[term, i] = unscaled[term, i] * scale
            coefficients[term, 8] -= coefficients[term, i] * initial_parameters[i] if flags[term, 1] else 0.0
    return ScaledPrior(coefficients, tables)


@jit_inner_loop
def integrate_pieces(
    parameters: Floats, cheek_v: float, likelihood: Likelihood, piece_mask: np.int64, integrals: Points
) -> None:
    """Set integrals[p] = line integral + i * arc length, for each piece p whose bit is set in `piece_mask`."""
    field, affine_maps = likelihood.field, likelihood.affine_maps
    last_row, last_column = field.shape[0] - 1.001, field.shape[1] - 1.001
    for piece in range(4):
        if not piece_mask >> piece & 1:
            continue
        segment_count, integral, length = likelihood.segment_counts[piece], 0.0, 0.0
        start, linear, quadratic = compute_parabola(parameters, cheek_v, piece)
        t_step = 1 / max(segment_count, 1)
        for i in range(segment_count):
            t = (i + 0.5) * t_step
            w = start.real + t * (linear.real + t * quadratic.real)
            v = start.imag + t * (linear.imag + t * quadratic.imag)
            origin, w_vector, v_vector = affine_maps[piece, i, 0], affine_maps[piece, i, 1], affine_maps[piece, i, 2]
            x = origin.real + w_vector.real * w + v_vector.real * v
            y = origin.imag + w_vector.imag * w + v_vector.imag * v
            if field.size:
                x, y = (min(x, last_column) if x > 0 else 0.0), (min(y, last_row) if y > 0 else 0.0)
                column, row, one = np.uint32(x), np.uint32(y), np.uint32(1)
                fraction_x, fraction_y = x - column, y - row
                upper = field[row, column] + fraction_x * (field[row, column + one] - field[row, column])
                lower = field[row + one, column] + fraction_x * (
                    field[row + one, column + one] - field[row + one, column]
                )
                value = upper + fraction_y * (lower - upper)
            else:
                value = -0.5 * (x * x + y * y)
            tangent_w, tangent_v = linear.real + 2 * t * quadratic.real, linear.imag + 2 * t * quadratic.imag
            speed = math.sqrt(np.float32(tangent_w * tangent_w + tangent_v * tangent_v))
            integral += speed * value
            length += speed
        integrals[piece] = complex(t_step * integral, t_step * length)


@jit_inner_loop
def compute_log_posterior(parameters: Floats, integrals: Points, likelihood: Likelihood, prior: ScaledPrior) -> float:
    """Return log likelihood plus log prior, given the `integrals` of all four pieces for `parameters`."""
    sums = integrals[0] + integrals[1] + integrals[2] + integrals[3]
    log_posterior = math.log(sums.real / sums.imag + 1e-9) if likelihood.field.size else sums.real / sums.imag
    coefficients, tables = prior.coefficients, prior.tables
    for term in range(len(coefficients)):
        position = coefficients[term, 8]
        for i in range(8):
            position += coefficients[term, i] * parameters[i]
        index = np.uint32(min(position, _TABLE_SIZE - 2.0) if position > 0 else 0.0)
        log_posterior += tables[term, index] + (position - index) * (
            tables[term, index + np.uint32(1)] - tables[term, index]
        )
    return log_posterior
