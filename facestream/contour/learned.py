"""The paper's MAP estimate, with a learned prior and a learned likelihood.

Both are densities of the contour's normal offset from the jaw line that the landmark network predicts,
evaluated on profiles across that line. The prior is centred on the line, with a width proportional to
the network's expected error. The likelihood is the output of the edge networks.
"""

import math

import numpy as np
from numpy.typing import NDArray

from facestream.contour import strip
from facestream.contour.edges import average_edges, measure_edges
from facestream.contour.estimator import ContourEstimate, LikelihoodMap
from facestream.contour.hill_climbing import run_hill_climbing
from facestream.contour.model import A_W, B_V, C_V, CHEEK_HEIGHT_RATIO, FaceFrame, compute_parabola
from facestream.contour.objective import Likelihood, PackedPrior, PriorModel, PriorTerm, scale_prior
from facestream.contour.strip import COLUMN_OFFSETS, PROFILE_COUNT, ROW_COUNT
from facestream.detection.ibug import JAW
from facestream.detection.landmarks import LandmarkPrediction
from facestream.geometry import Floats, Points
from facestream.imaging.luma import LumaImage
from facestream.jit.compiler import jit_kernel, jit_shared

PRIOR_SIGMA_FACTOR = 12.0  # standard deviation of the prior, in expected errors of the landmark network
CORNER_HEIGHT_MEAN, CORNER_HEIGHT_SIGMA = 1.15, 1.0  # of b_v and c_v, in eye-mouth distances
TIP_OFFSET_SIGMA = 1.5  # of a_w, in eye distances
TANGENTIAL_STEP_SIGMA = 0.15  # of the change of a_w, b_v and c_v per optimisation, in eye distances

_UNBOUNDED = np.array([[-np.inf] * 8, [np.inf] * 8])


def _create_gaussian_term(index: int, mean: float, sigma: float, **flags: bool) -> PriorTerm:
    """Return a Gaussian prior on the parameter `index`, tabulated over `mean` +- 3 `sigma`."""
    half_range = 3 * sigma
    return PriorTerm(
        {index: 1}, mean - half_range, mean + half_range, lambda position: -0.5 * (6 * position - 3) ** 2, **flags
    )


# The curve barely changes when a, b or c moves tangentially, so these priors constrain that direction.
_POSITION_PRIORS = [
    _create_gaussian_term(corner, CORNER_HEIGHT_MEAN, CORNER_HEIGHT_SIGMA, in_eye_mouth_units=True)
    for corner in (B_V, C_V)
]
_POSITION_PRIORS += [_create_gaussian_term(A_W, 0, TIP_OFFSET_SIGMA)]
_TEMPORAL_PRIORS = [
    _create_gaussian_term(index, 0, TANGENTIAL_STEP_SIGMA, relative_to_start=True) for index in (A_W, B_V, C_V)
]

# Each stage is (prior, step sizes in face sizes, segment count per piece).
_COARSE_SEGMENT_COUNTS, _FINE_SEGMENT_COUNTS = np.array([7, 7, 4, 4]), np.array([12, 12, 8, 8])
_WARM_START_STAGES = [
    (PriorModel(_POSITION_PRIORS + _TEMPORAL_PRIORS).packed, np.array([0.012, 0.004]), _COARSE_SEGMENT_COUNTS)
]
_COLD_START_STAGES = [
    (PriorModel(_POSITION_PRIORS).packed, np.array(step_sizes), _FINE_SEGMENT_COUNTS)
    for step_sizes in ([0.04, 0.016], [0.016, 0.006], [0.006, 0.002])
]


def estimate_contour(
    luma: LumaImage,
    prediction: LandmarkPrediction,
    face_frame: FaceFrame,
    initial_parameters: Floats | None,
    likelihood_weight: float = 1.0,
) -> ContourEstimate:
    """Estimate the contour with the learned prior and likelihood.

    Parameters
    ----------
    luma : LumaImage
    prediction : LandmarkPrediction
        Supplies the jaw line and its expected errors, in square pixels.
    face_frame : FaceFrame
        The coordinate system of the result.
    initial_parameters : ndarray of shape (8,), or None
        A warm start in display pixels, updated in place. None starts from the predicted jaw line.
    likelihood_weight : float
        Exponent of the likelihood. 0 gives the maximum of the prior.

    Returns
    -------
    ContourEstimate
    """
    landmarks, transform, jaw_errors, _ = prediction
    parameters, stages = initial_parameters, _WARM_START_STAGES
    if parameters is None:
        parameters = _initialise_from_jaw(face_frame, luma.geometry.square_to_display(landmarks[JAW]))
        stages = _COLD_START_STAGES
    # A cold start has no earlier frames to average over.
    edges = (average_edges if initial_parameters is None else measure_edges)(luma, prediction)
    means, precisions, expected_error = _compute_posterior(edges, jaw_errors, likelihood_weight)
    to_strip, evaluation_count = face_frame.compute_affine_map(transform, luma.geometry), 0
    distances = face_frame.eye_distance, face_frame.eye_mouth_distance
    for prior, step_sizes, segment_counts in stages:
        log_posterior, stage_evaluations = _run_stage(
            parameters,
            landmarks,
            *transform,
            means,
            precisions,
            to_strip,
            *distances,
            prior,
            step_sizes,
            segment_counts,
        )
        evaluation_count += stage_evaluations
    return ContourEstimate(parameters, math.exp(log_posterior), evaluation_count, expected_error)


def compute_likelihood_map(luma: LumaImage, prediction: LandmarkPrediction) -> LikelihoodMap:
    """Return the posterior density on the profiles, for display."""
    means, precisions, _ = _compute_posterior(measure_edges(luma, prediction), prediction.jaw_errors, 1.0)
    centres, normals = strip.compute_profile_lines(
        prediction.transform.inverse_transform_points(prediction.landmarks[JAW])
    )
    points = prediction.transform.transform_points(centres[:, None] + normals[:, None] * COLUMN_OFFSETS)
    residuals = (COLUMN_OFFSETS - means[:, None]) / 3  # widened, or the drawn contour would cover it
    return LikelihoodMap(points, np.exp(-0.5 * precisions[:, None] * residuals**2))


def _initialise_from_jaw(face_frame: FaceFrame, jaw: Points) -> Floats:
    """Return initial parameters whose end points lie on `jaw`, 17 points in display pixels."""
    jaw = face_frame.axes.inverse_transform_points(jaw)
    right, left, heights = jaw[:9], jaw[:7:-1], [face_frame.eye_mouth_distance, face_frame.cheek_v]
    (b_w, d_w), (c_w, e_w) = (np.interp(heights, np.maximum.accumulate(side.imag), side.real) for side in (right, left))
    return np.array(
        [jaw[8].real, jaw[8].imag, b_w, face_frame.eye_mouth_distance, c_w, face_frame.eye_mouth_distance, d_w, e_w]
    )


@jit_kernel
def _run_stage(
    parameters: Floats,
    jaw: Points,
    origin: complex,
    axis: complex,
    means: Floats,
    precisions: Floats,
    to_strip: tuple[complex, complex, complex],
    eye_distance: float,
    eye_mouth_distance: float,
    packed_prior: PackedPrior,
    step_sizes: Floats,
    segment_counts: NDArray[np.int64],
) -> tuple[float, int]:
    """Run the optimiser on `parameters`, in place. Return the log posterior and the evaluation count."""
    centre_line, cheek_v = strip.compute_centre_line(jaw, origin, axis), CHEEK_HEIGHT_RATIO * eye_mouth_distance
    affine_maps = _compute_affine_maps(parameters, cheek_v, segment_counts, centre_line, to_strip, means, precisions)
    likelihood = Likelihood(np.empty((0, 0), np.float32), affine_maps, segment_counts)
    prior = scale_prior(packed_prior, eye_distance, eye_mouth_distance, parameters)
    return run_hill_climbing(parameters, cheek_v, likelihood, prior, _UNBOUNDED, step_sizes, abs(axis))


@jit_kernel
def _compute_posterior(edges: Floats, jaw_errors: Floats, likelihood_weight: float) -> tuple[Floats, Floats, float]:
    """Return the mean and the precision of the Gaussian posterior on each profile, and the expected error."""
    means, precisions, error_sum = np.empty(PROFILE_COUNT), np.empty(PROFILE_COUNT), 0.0
    for profile in range(PROFILE_COUNT):
        mean, variance, position = edges[0, profile], edges[1, profile], (profile + 0.5) * 16 / PROFILE_COUNT
        jaw_error = jaw_errors[int(position)] + (position - int(position)) * (
            jaw_errors[int(position) + 1] - jaw_errors[int(position)]
        )
        precisions[profile] = likelihood_weight / variance + 1 / (PRIOR_SIGMA_FACTOR * jaw_error) ** 2
        means[profile] = likelihood_weight * mean / variance / precisions[profile]
        error_sum += 0.5 * (jaw_error + math.sqrt(variance))
    return means, precisions, error_sum / PROFILE_COUNT


@jit_shared
def _compute_affine_maps(
    parameters: Floats,
    cheek_v: float,
    segment_counts: NDArray[np.int64],
    centre_line: Points,
    to_strip: tuple[complex, complex, complex],
    means: Floats,
    precisions: Floats,
) -> Points:
    """Return `Likelihood.affine_maps`: per segment, the map from (W, V) to its standardised residual."""
    affine_maps = np.empty((4, segment_counts[0], 3), np.complex128)
    for piece in range(4):
        start, linear, quadratic = compute_parabola(parameters, cheek_v, piece)
        for i in range(segment_counts[piece]):
            t = (i + 0.5) / segment_counts[piece]
            midpoint = start + t * (linear + t * quadratic)
            midpoint = to_strip[0] + to_strip[1] * midpoint.real + to_strip[2] * midpoint.imag
            nearest_row, min_distance = ROW_COUNT // 2, np.inf
            for radius, stride in ((ROW_COUNT // 2, 6), (6, 1)):
                for row in range(max(nearest_row - radius, 0), min(nearest_row + radius, ROW_COUNT), stride):
                    squared_distance = (centre_line[row].real - midpoint.real) ** 2 + (
                        centre_line[row].imag - midpoint.imag
                    ) ** 2
                    if squared_distance < min_distance:
                        nearest_row, min_distance = row, squared_distance

            # Interpolating the log densities of two profiles gives a Gaussian with a lower maximum.
            position = min(max((nearest_row + 0.5) * PROFILE_COUNT / ROW_COUNT - 0.5, 0.0), PROFILE_COUNT - 1.001)
            profile = int(position)
            first_precision = (profile + 1 - position) * precisions[profile]
            second_precision = (position - profile) * precisions[profile + 1]
            mean_difference = means[profile + 1] - means[profile]
            inverse_sigma = math.sqrt(first_precision + second_precision)
            mean = means[profile] + mean_difference * second_precision / (first_precision + second_precision)
            tangent = centre_line[ROW_COUNT + nearest_row]
            normal_projection = (1j * tangent).conjugate() * (
                inverse_sigma / math.sqrt(tangent.real**2 + tangent.imag**2 + 1e-12)
            )
            residual = ((to_strip[0] - centre_line[nearest_row]) * normal_projection).real - inverse_sigma * mean
            affine_maps[piece, i, 0] = complex(
                residual, mean_difference * math.sqrt(first_precision * second_precision) / inverse_sigma
            )
            affine_maps[piece, i, 1] = (to_strip[1] * normal_projection).real
            affine_maps[piece, i, 2] = (to_strip[2] * normal_projection).real
    return affine_maps
