"""Kampmann's estimator: Sobel gradient likelihood, fixed priors and search lines; the chin first, then the cheeks.

Equation and table numbers are the paper's. docs/methods.md lists the choices that the paper leaves open.
"""

import itertools
import math

import numpy as np

from facestream.contour.estimator import ContourEstimate, LikelihoodMap
from facestream.contour.hill_climbing import evaluate_candidates, run_hill_climbing
from facestream.contour.model import A_V, A_W, B_V, B_W, C_V, C_W, D_W, E_W, FaceFrame
from facestream.contour.objective import Likelihood, PriorModel, PriorTerm, ScaledPrior
from facestream.detection.ibug import compute_anchors
from facestream.detection.landmarks import LandmarkPrediction
from facestream.geometry import Floats, SimilarityTransform, create_grid
from facestream.imaging.luma import LumaImage
from facestream.jit.compiler import jit_kernel

# Table 1: the tip's range in eye-mouth distances, the others in eye distances.
TIP_RANGE, TIP_PLATEAU = (1.5, 2.1), (1.6, 2.0)
CORNER_RANGE, CORNER_SPAN_RANGE = (0.5, 1.5), (1.6, 2.3)
CHEEK_RANGE, CHEEK_SPAN_RANGE = (0.7, 1.6), (1.8, 2.5)

SEARCH_RADIUS = 0.2  # half the side of a search area, in eye distances

# The search lines S0 to S4, as lower and upper parameter limits: W in eye distances, V in eye-mouth distances.
_LINE_LIMITS = np.array(
    [
        [0, TIP_RANGE[0], -CORNER_RANGE[1], 1, CORNER_RANGE[0], 1, -CHEEK_RANGE[1], CHEEK_RANGE[0]],
        [0, TIP_RANGE[1], -CORNER_RANGE[0], 1, CORNER_RANGE[1], 1, -CHEEK_RANGE[0], CHEEK_RANGE[1]],
    ]
)
_IS_V_PARAMETER = np.array([index in (A_V, B_V, C_V) for index in range(8)])

# The gradient is computed at the scale of the paper's faces, independent of the image resolution.
_SAMPLES_PER_EYE_DISTANCE = 30
_REGION_GRID = create_grid(84, 108, 1 / _SAMPLES_PER_EYE_DISTANCE, centre=1.35j)
_STEP_SIZES = np.array([1, 0.5]) / _SAMPLES_PER_EYE_DISTANCE
_CHIN_SEGMENT_COUNTS, _CHEEK_SEGMENT_COUNTS = np.array([32, 32, 0, 0]), np.array([0, 0, 24, 24])
_MIN_DENSITY = 1e-3  # avoids log(0), which gives the optimiser no gradient


def _evaluate_log_sine(position: Floats) -> Floats:
    """Evaluate the log of equations 5, 8, 13 and 14 at `position`, from 0 to 1."""
    return np.log(np.maximum(0.5 * np.sin(np.pi * position), _MIN_DENSITY))


def _evaluate_log_trapezium(position: Floats) -> Floats:
    """Evaluate the log of equation 4 at `position`, from 0 to 1."""
    return np.log(
        np.interp(
            TIP_RANGE[0] + position * (TIP_RANGE[1] - TIP_RANGE[0]),
            [TIP_RANGE[0], *TIP_PLATEAU, TIP_RANGE[1]],
            [_MIN_DENSITY, 1, 1, _MIN_DENSITY],
        )
    )


def _create_pair_terms(
    right_index: int, left_index: int, offset_range: tuple[float, float], span_range: tuple[float, float]
) -> list[PriorTerm]:
    """Return the priors of a right and a left W coordinate and of their distance (equations 7 and 12)."""
    combinations: list[tuple[dict[int, float], tuple[float, float]]]
    combinations = [
        ({right_index: -1}, offset_range),
        ({left_index: 1}, offset_range),
        ({right_index: -1, left_index: 1}, span_range),
    ]
    return [PriorTerm(coefficients, *limits, _evaluate_log_sine) for coefficients, limits in combinations]


CHIN_PRIOR = PriorModel(
    [
        PriorTerm({A_V: 1}, *TIP_RANGE, _evaluate_log_trapezium, in_eye_mouth_units=True),
        *_create_pair_terms(B_W, C_W, CORNER_RANGE, CORNER_SPAN_RANGE),
    ]
)
CHEEK_PRIOR = PriorModel(_create_pair_terms(D_W, E_W, CHEEK_RANGE, CHEEK_SPAN_RANGE))


def estimate_contour(
    luma: LumaImage, prediction: LandmarkPrediction, face_frame: FaceFrame, initial_parameters: Floats | None
) -> ContourEstimate:
    """Compute the MAP estimate of equations 1 and 10, using only the eyes and the mouth of `prediction`.

    Parameters
    ----------
    luma : LumaImage
    prediction : LandmarkPrediction
    face_frame : FaceFrame
        The coordinate system of the result.
    initial_parameters : ndarray of shape (8,), or None
        A warm start in display pixels, updated in place. None starts from the search lines.

    Returns
    -------
    ContourEstimate
    """
    eye_distance = face_frame.eye_distance
    eye_mouth_distance = face_frame.eye_mouth_distance
    cheek_v = face_frame.cheek_v
    field, region = _compute_gradient_field(luma, prediction)
    affine_maps = np.empty((4, _CHIN_SEGMENT_COUNTS[0], 3), complex)
    affine_maps[:] = face_frame.compute_affine_map(
        region.compose_with(SimilarityTransform(complex(_REGION_GRID[1, 1]), 1 / _SAMPLES_PER_EYE_DISTANCE)),
        luma.geometry,
    )
    chin_likelihood = Likelihood(field, affine_maps, _CHIN_SEGMENT_COUNTS)
    cheek_likelihood = Likelihood(field, affine_maps, _CHEEK_SEGMENT_COUNTS)
    chin_prior = CHIN_PRIOR.scale_to_face(eye_distance, eye_mouth_distance)
    cheek_prior = CHEEK_PRIOR.scale_to_face(eye_distance, eye_mouth_distance)
    search_radius, line_evaluations = SEARCH_RADIUS * eye_distance, 0

    line_limits = _LINE_LIMITS * np.where(_IS_V_PARAMETER, eye_mouth_distance, eye_distance)
    if initial_parameters is None:
        parameters, line_evaluations = _optimise_on_search_lines(
            line_limits.mean(0), [A_V, B_W, C_W], line_limits, cheek_v, chin_likelihood, chin_prior
        )
    else:
        parameters = initial_parameters
    bounds = _compute_search_bounds(parameters, line_limits, search_radius)
    log_posterior, chin_evaluations = run_hill_climbing(
        parameters, cheek_v, chin_likelihood, chin_prior, bounds, _STEP_SIZES, eye_distance
    )

    if initial_parameters is None:
        parameters, cheek_evaluations = _optimise_on_search_lines(
            parameters, [D_W, E_W], line_limits, cheek_v, cheek_likelihood, cheek_prior
        )
    else:
        bounds[:, :D_W], bounds[:, D_W:] = parameters[:D_W], line_limits[:, D_W:]
        _, cheek_evaluations = run_hill_climbing(
            parameters, cheek_v, cheek_likelihood, cheek_prior, bounds, _STEP_SIZES, eye_distance
        )
    return ContourEstimate(parameters, math.exp(log_posterior), line_evaluations + chin_evaluations + cheek_evaluations)


def compute_likelihood_map(luma: LumaImage, prediction: LandmarkPrediction) -> LikelihoodMap:
    """Return the gradient magnitude, scaled to [0, 1], for display."""
    field, region = _compute_gradient_field(luma, prediction)
    return LikelihoodMap(
        region.transform_points(_REGION_GRID[1:-1, 1:-1]), np.minimum(field / (4 * field.mean() + 1), 1)
    )


def _compute_gradient_field(luma: LumaImage, prediction: LandmarkPrediction) -> tuple[Floats, SimilarityTransform]:
    """Return the gradient magnitude over the lower face, and the transform of that region."""
    square_frame = FaceFrame.from_anchors(compute_anchors(prediction.landmarks))
    face_size = max(
        square_frame.eye_distance, square_frame.eye_mouth_distance / 1.25
    )  # the region must contain every search area
    region = SimilarityTransform(square_frame.axes.origin, square_frame.axes.axis * face_size)
    return _compute_sobel_magnitude(
        luma.sample_grid(_REGION_GRID, region, face_size / _SAMPLES_PER_EYE_DISTANCE)
    ), region


@jit_kernel
def _compute_search_bounds(parameters: Floats, line_limits: Floats, search_radius: float) -> Floats:
    """Return bounds for the chin. They are centred on the search lines, so that warm starts cannot drift."""
    bounds = np.empty((2, 8))
    for i in range(8):
        centre = min(max(parameters[i], line_limits[0, i]), line_limits[1, i])
        radius = search_radius if i < D_W else 0.0
        bounds[0, i], bounds[1, i] = centre - radius, centre + radius
    return bounds


def _optimise_on_search_lines(
    parameters: Floats,
    free_indices: list[int],
    line_limits: Floats,
    cheek_v: float,
    likelihood: Likelihood,
    prior: ScaledPrior,
) -> tuple[Floats, int]:
    """Return the best combination of gradient maxima for `free_indices`, and the number of combinations."""
    coordinate_indices = {A_V: (A_W, A_V), B_W: (B_W, B_V), C_W: (C_W, C_V)}
    candidate_values = []
    for index in free_indices:
        line_start, line_end = (
            complex(*row[list(coordinate_indices[index])])
            if index in coordinate_indices
            else complex(row[index], cheek_v)
            for row in line_limits
        )
        candidate_values.append(
            line_limits[0, index]
            + _find_local_maxima(likelihood, line_start, line_end) * (line_limits[1, index] - line_limits[0, index])
        )
    combinations = list(itertools.product(*candidate_values))
    candidates = np.tile(parameters, (len(combinations), 1))
    candidates[:, free_indices] = combinations
    return candidates[evaluate_candidates(candidates, cheek_v, likelihood, prior).argmax()], len(candidates)


def _find_local_maxima(likelihood: Likelihood, line_start: complex, line_end: complex) -> Floats:
    """Return the local maxima of the field between two points, as fractions from 0 to 1; [0.5] if none."""
    origin, w_vector, v_vector = likelihood.affine_maps[0, 0]
    line_start, line_end = (origin + w_vector * point.real + v_vector * point.imag for point in (line_start, line_end))
    fractions = np.linspace(0, 1, round(abs(line_end - line_start)) + 2)
    positions = line_start + fractions * (line_end - line_start) + (0.5 + 0.5j)
    row_count, column_count = likelihood.field.shape
    magnitudes = likelihood.field[
        positions.imag.astype(int).clip(0, row_count - 1), positions.real.astype(int).clip(0, column_count - 1)
    ]
    peaks = fractions[1:-1][(magnitudes[1:-1] > magnitudes[:-2]) & (magnitudes[1:-1] >= magnitudes[2:])]
    return peaks if len(peaks) else np.array([0.5])


@jit_kernel
def _compute_sobel_magnitude(intensities: Floats) -> Floats:
    """Return the Sobel gradient magnitude, without the one-pixel border."""
    field = np.empty((intensities.shape[0] - 2, intensities.shape[1] - 2), np.float32)
    two = np.float32(2)
    for y in range(field.shape[0]):
        above, row, below = intensities[y], intensities[y + 1], intensities[y + 2]
        for x in range(field.shape[1]):
            gradient_x = above[x + 2] - above[x] + two * (row[x + 2] - row[x]) + below[x + 2] - below[x]
            gradient_y = below[x] - above[x] + two * (below[x + 1] - above[x + 1]) + below[x + 2] - above[x + 2]
            field[y, x] = math.sqrt(gradient_x * gradient_x + gradient_y * gradient_y)
    return field
