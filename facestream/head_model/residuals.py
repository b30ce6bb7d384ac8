"""The distances between the projected head and the observed landmarks, and their derivatives.

The parameter vector holds the six values of `HeadPose`, the expression weights and the identity coefficients.
Observed points are normalised image coordinates, as `Camera.normalize_points` returns them.
"""

import math

import numpy as np

from facestream.geometry import Floats, Points
from facestream.head_model.camera import compute_rotation
from facestream.head_model.eyelids import LOWER_EYELID_LANDMARKS, UPPER_EYELID_LANDMARKS, compute_gap_ratios
from facestream.head_model.model import JAW_LANDMARK_COUNT, LANDMARK_COUNT, Indices
from facestream.jit.compiler import jit_kernel

POSE_COUNT = 6
_CHIN = 8
# The standard deviation of each landmark on the face, in mm: jaw, brows, nose, eyes, outer lips and inner lips.
_NOISE_MM = np.repeat([2.0, 1.8, 1.3, 0.7, 1.1, 0.9], [17, 10, 9, 12, 12, 8])
_JAW_TANGENT_WEIGHT, _CHIN_TANGENT_WEIGHT = 0.25, 0.6  # a jaw landmark is poorly defined along the outline
_OUTLIER_THRESHOLD = 4.0  # standard deviations at which a landmark's squared weight has halved
_SELF_OCCLUSION_START, _SELF_OCCLUSION_END = 0.6, 0.9  # sines of the yaw over which the far side's weight fades
_MIN_VISIBILITY = 0.1
_MIDLINE_HALF_WIDTH_MM = 15.0


@jit_kernel
def snap_jaw_to_contour(landmarks: Points, contour: Points) -> None:
    """Move each jaw landmark to the nearest point of the polyline `contour`, unless that is one of its two ends."""
    for index in range(JAW_LANDMARK_COUNT):
        point = nearest = landmarks[index]
        min_distance, position = math.inf, 0.0
        for segment in range(len(contour) - 1):
            edge, offset = contour[segment + 1] - contour[segment], point - contour[segment]
            fraction = (offset * edge.conjugate()).real / (edge.real**2 + edge.imag**2 + 1e-30)
            fraction = min(max(fraction, 0.0), 1.0)
            error = offset - fraction * edge
            distance = error.real**2 + error.imag**2
            if distance < min_distance:
                min_distance, position, nearest = distance, segment + fraction, point - error
        if 0 < position < len(contour) - 1:
            landmarks[index] = nearest


@jit_kernel
def compute_turn(parameters: Floats) -> float:
    """Return the sine of the yaw from the line of sight: positive when the person's left side is the far one."""
    yaw, pitch, roll, x, y, z = parameters[0], parameters[1], parameters[2], parameters[3], parameters[4], parameters[5]
    upright = complex(x, y) * complex(math.cos(roll), -math.sin(roll))
    along_x = math.cos(yaw) * upright.real + math.sin(yaw) * (math.sin(pitch) * upright.imag + math.cos(pitch) * z)
    return along_x / math.sqrt(x * x + y * y + z * z)


@jit_kernel
def _restore_eyelid_gaps(observed: Points, turn: float) -> Points:
    """Return `observed` with the upper eyelids raised to the gaps that a projection would have."""
    restored, ratios = observed.copy(), compute_gap_ratios(turn)
    for pair in range(len(UPPER_EYELID_LANDMARKS)):
        upper, lower = UPPER_EYELID_LANDMARKS[pair], LOWER_EYELID_LANDMARKS[pair]
        restored[upper] = observed[lower] + (observed[upper] - observed[lower]) * (1 / ratios[pair // 2])
    return restored


@jit_kernel
def _rotate_points(points: Floats, modes: Floats, parameters: Floats, rotation: Floats) -> Floats:
    """Deform `points` by the expression and the identity in `parameters`, and rotate them."""
    weights, rotated = np.empty(modes.shape[2], np.float32), np.zeros((len(points), 3))
    for mode in range(len(weights)):
        weights[mode] = parameters[POSE_COUNT + mode]
    for vertex in range(len(points)):
        for axis in range(3):
            offset = np.float32(0)
            for mode in range(len(weights)):
                offset += modes[vertex, axis, mode] * weights[mode]
            for row in range(3):
                rotated[vertex, row] += rotation[row, axis] * (points[vertex, axis] + offset)
    return rotated


@jit_kernel
def _project_vertex(rotated: Floats, vertex: int, parameters: Floats) -> complex:
    inverse_depth = 1 / (rotated[vertex, 2] + parameters[5])
    return complex(rotated[vertex, 0] + parameters[3], rotated[vertex, 1] + parameters[4]) * inverse_depth


@jit_kernel
def _find_outline_vertex(rotated: Floats, candidates: Indices, parameters: Floats, outward: complex) -> int:
    """Return the candidate whose projection lies farthest in the direction `outward`."""
    outline_vertex, max_extent = candidates[0], -math.inf
    for vertex in candidates:
        extent = (_project_vertex(rotated, vertex, parameters) * outward.conjugate()).real
        if extent > max_extent:
            outline_vertex, max_extent = vertex, extent
    return outline_vertex


@jit_kernel
def linearize_residuals(
    observed: Points, parameters: Floats, parameter_count: int, points: Floats, modes: Floats, candidates: Indices
) -> tuple[Floats, Floats]:
    """Return the Jacobian of the weighted projections, shape (parameter_count, 136), and the weighted residuals.

    `points`, `modes` and `candidates` are the model's `fitted_points`, `modes` and `outline_candidates`. The weights
    and the correction of the eyelid gaps count as constants.
    """
    rotation = compute_rotation(parameters[0], parameters[1], parameters[2])
    rotated = _rotate_points(points, modes, parameters, rotation)
    cos_roll, sin_roll, depth = math.cos(parameters[2]), math.sin(parameters[2]), parameters[5]
    turn = compute_turn(parameters)
    observed = _restore_eyelid_gaps(observed, turn)
    occlusion = min(max((abs(turn) - _SELF_OCCLUSION_START) / (_SELF_OCCLUSION_END - _SELF_OCCLUSION_START), 0.0), 1.0)

    jacobian = np.empty((parameter_count, 2 * LANDMARK_COUNT), np.float32)
    residuals = np.empty(2 * LANDMARK_COUNT, np.float32)
    for index in range(LANDMARK_COUNT):
        vertex, normal, tangent_weight = index, 1 + 0j, 1.0
        far_side = min(max(math.copysign(1.0, turn) * points[index, 0] / _MIDLINE_HALF_WIDTH_MM, 0.0), 1.0)
        visibility = 1 - (1 - _MIN_VISIBILITY) * occlusion * far_side
        if index < JAW_LANDMARK_COUNT:
            tangent = observed[min(index + 1, JAW_LANDMARK_COUNT - 1)] - observed[max(index - 1, 0)]
            normal = 1j * tangent * (1 / (abs(tangent) + 1e-30))
            tangent_weight = _CHIN_TANGENT_WEIGHT if index == _CHIN else _JAW_TANGENT_WEIGHT
            if far_side > 0:
                outward = math.copysign(1.0, turn) * complex(cos_roll, sin_roll)
                vertex = _find_outline_vertex(rotated, candidates[index], parameters, normal + outward)
            visibility = math.sqrt(visibility)
        projected = _project_vertex(rotated, vertex, parameters)
        error, weight = observed[index] - projected, visibility * depth / _NOISE_MM[index]
        normal_error = error * normal.conjugate()
        squared_error = weight**2 * (normal_error.real**2 + (tangent_weight * normal_error.imag) ** 2)
        weight /= math.sqrt(1 + squared_error / _OUTLIER_THRESHOLD**2)
        x, y, z = rotated[vertex, 0], rotated[vertex, 1], rotated[vertex, 2]
        for component in range(2):
            direction, column = weight * normal * (1j * tangent_weight if component else 1), 2 * index + component
            residuals[column] = (error * direction.conjugate()).real
            # The derivative by the point's camera coordinates, and its moment about the head's origin.
            by_x, by_y = direction.real / (z + depth), direction.imag / (z + depth)
            by_z = -(by_x * projected.real + by_y * projected.imag)
            moment_x, moment_y, moment_z = y * by_z - z * by_y, z * by_x - x * by_z, x * by_y - y * by_x
            jacobian[0, column] = -(rotation[0, 1] * moment_x + rotation[1, 1] * moment_y + rotation[2, 1] * moment_z)
            jacobian[1, column], jacobian[2, column] = -(cos_roll * moment_x + sin_roll * moment_y), moment_z
            jacobian[3, column], jacobian[4, column], jacobian[5, column] = by_x, by_y, by_z
            by_head_x = by_x * rotation[0, 0] + by_y * rotation[1, 0] + by_z * rotation[2, 0]
            by_head_y = by_x * rotation[0, 1] + by_y * rotation[1, 1] + by_z * rotation[2, 1]
            by_head_z = by_x * rotation[0, 2] + by_y * rotation[1, 2] + by_z * rotation[2, 2]
            for mode in range(parameter_count - POSE_COUNT):
                jacobian[POSE_COUNT + mode, column] = (
                    by_head_x * modes[vertex, 0, mode]
                    + by_head_y * modes[vertex, 1, mode]
                    + by_head_z * modes[vertex, 2, mode]
                )
    return jacobian, residuals
