"""Fits the head model to one person's landmarks: pose and expression in each frame, and identity over all frames."""

from typing import NamedTuple

import numpy as np

from facestream.geometry import Floats, Points
from facestream.head_model.camera import Camera, HeadPose
from facestream.head_model.eyelids import replace_hidden_eye
from facestream.head_model.least_squares import build_normal_equations, marginalize_parameter, solve_bounded
from facestream.head_model.model import (
    EXPRESSION_COUNT,
    IDENTITY_COUNT,
    JAW_LANDMARK_COUNT,
    LANDMARK_COUNT,
    HeadModel,
    Indices,
    load_head_model,
)
from facestream.head_model.residuals import POSE_COUNT, compute_turn, linearize_residuals, snap_jaw_to_contour
from facestream.jit.compiler import jit_kernel

_FRAME_PARAMETER_COUNT = POSE_COUNT + EXPRESSION_COUNT
_EXPRESSION, _IDENTITY = slice(POSE_COUNT, _FRAME_PARAMETER_COUNT), slice(_FRAME_PARAMETER_COUNT, None)

# An expression weight w costs precision * (w**2 / 2 + _SPARSITY * w). The keys are prefixes of expression names.
_DEFAULT_PRECISION, _SPARSITY = 16.0, 0.25
_PRECISIONS = {"jaw_open": 6.0, "eye_blink": 3.0, "mouth_smile": 8.0, "jaw_forward": 60.0, "mouth_close": 60.0}
UNOBSERVABLE_PREFIX = "eye_look"  # the landmarks do not include the irises, so these weights stay 0
_EYELID_SHAPES = ("eye_blink", "eye_squint", "eye_wide", "cheek_squint")
_POSE_DAMPING = np.array([10.0, 10.0, 10.0, 1e-4, 1e-4, 1e-5])

# Landmark errors persist between frames, so the frames' mean information is used and not its sum.
_IDENTITY_PRECISION = 0.5
_MAX_IDENTITY_SAMPLE_COUNT = 500  # beyond which the mean becomes an exponential moving average
_INITIAL_FRAME_COUNT, _IDENTITY_UPDATE_INTERVAL = 8, 4  # each initial frame updates the identity, then each fourth
_FIRST_FRAME_ROUND_COUNT = 4

_MAX_ITERATION_COUNT = 12
_CONVERGED_DECREMENT = 20.0  # in squared standard deviations; a smaller step is accurate without relinearising
_MAX_WARM_START_SHIFT_MM = 25.0
_COLD_START_YAWS = np.radians(np.arange(-75, 76, 15))
_MIN_DEPTH_MM, _MAX_YAW, _MAX_PITCH = 120.0, np.radians(100), np.radians(75)


class HeadFit(NamedTuple):
    """One head in one frame."""

    pose: HeadPose
    expression: Floats  # shape (53,), from 0 to 1, in the order of `HeadModel.expression_names`
    identity: Floats  # shape (40,), in standard deviations


class HeadFitter:
    """Fits one person's frames in order, in constant memory. Use one fitter for each person.

    Parameters
    ----------
    camera
        The camera that recorded the landmarks.
    identity
        A known identity, such as the last of an earlier pass. By default it is estimated from the frames so far.
    model
        By default, the bundled model.
    """

    def __init__(self, camera: Camera, *, identity: Floats | None = None, model: HeadModel | None = None) -> None:
        self._camera, self._model = camera, model or load_head_model()
        self._model_arrays = self._model.fitted_points, self._model.modes, self._model.outline_candidates
        self._precisions = self._model.map_expression_prefixes(_PRECISIONS, _DEFAULT_PRECISION)
        self._max_weights = self._model.map_expression_prefixes({UNOBSERVABLE_PREFIX: 0.0}, 1.0)
        self._eyelid_indices = POSE_COUNT + np.array(
            [
                [self._model.expression_names.index(f"{shape}_{side}") for side in ("right", "left")]
                for shape in _EYELID_SHAPES
            ]
        )
        self._parameters = np.zeros(_FRAME_PARAMETER_COUNT + IDENTITY_COUNT)
        self._is_identity_fixed = identity is not None
        if identity is not None:
            self._parameters[_IDENTITY] = identity
        self._information = np.zeros((IDENTITY_COUNT, IDENTITY_COUNT + 1))  # the matrix, then the vector
        self._frame_count = self._identity_sample_count = 0
        self._previous: Points | None = None

    def fit_frame(self, landmarks: Points, contour: Points | None = None) -> HeadFit:
        """Fit the next frame, starting from the previous one unless the face has jumped.

        Parameters
        ----------
        landmarks
            iBUG's 68 points in pixels, as x + iy.
        contour
            The chin and cheek contour as a polyline in pixels. Where it reaches, it replaces the jaw landmarks.

        Raises
        ------
        ValueError
            If a frame that needs a cold start has landmarks that are not finite or that coincide.
        """
        observed = self._camera.normalize_points(landmarks)
        if contour is not None:
            snap_jaw_to_contour(observed, self._camera.normalize_points(contour))
        parameters, previous = self._parameters, self._previous
        if previous is None or not abs(observed - previous).max() * parameters[5] < _MAX_WARM_START_SHIFT_MM:
            parameters[:POSE_COUNT], parameters[_EXPRESSION] = self._estimate_initial_pose(observed), 0
        self._previous = observed
        self._fit_pose_and_expression(observed)
        if not self._is_identity_fixed:
            self._update_identity(observed)
        self._frame_count += 1
        values = parameters.copy()
        _replace_hidden_eyelid_weights(values, self._eyelid_indices)
        return HeadFit(HeadPose(*values[:POSE_COUNT].tolist()), values[_EXPRESSION], values[_IDENTITY])

    def _estimate_initial_pose(self, observed: Points) -> HeadPose:
        """Return the best similarity fit to the inner landmarks over a grid of yaws."""
        x, y, z = self._model.fitted_points[JAW_LANDMARK_COUNT:LANDMARK_COUNT].T
        views = np.outer(np.cos(_COLD_START_YAWS), x) - np.outer(np.sin(_COLD_START_YAWS), z) + 1j * y
        inner, centred = observed[JAW_LANDMARK_COUNT:], views - views.mean(axis=1, keepdims=True)
        correlations, norms = centred.conj() @ (inner - inner.mean()), (abs(centred) ** 2).sum(axis=1)
        best = np.argmax(abs(correlations) ** 2 / norms)
        axis = correlations[best] / norms[best]
        if not 1e-12 < abs(axis) < np.inf:
            raise ValueError("landmarks must be finite and must not coincide")
        depth = max(1 / abs(axis), _MIN_DEPTH_MM)
        origin = (inner.mean() - axis * views[best].mean()) * depth
        return HeadPose(_COLD_START_YAWS[best], 0.0, float(np.angle(axis)), origin.real, origin.imag, depth)

    def _fit_pose_and_expression(self, observed: Points) -> None:
        for _ in range(_MAX_ITERATION_COUNT):
            equations = self._build_equations(observed, _FRAME_PARAMETER_COUNT)
            if _apply_frame_step(*equations, self._parameters, self._max_weights) < _CONVERGED_DECREMENT:
                break

    def _update_identity(self, observed: Points) -> None:
        if self._frame_count >= _INITIAL_FRAME_COUNT and self._frame_count % _IDENTITY_UPDATE_INTERVAL:
            return
        self._identity_sample_count = min(self._identity_sample_count + 1, _MAX_IDENTITY_SAMPLE_COUNT)
        for _ in range(1 if self._frame_count else _FIRST_FRAME_ROUND_COUNT):
            equations = self._build_equations(observed, len(self._parameters))
            _accumulate_identity(*equations, self._parameters, self._information, 1 / self._identity_sample_count)
            self._fit_pose_and_expression(observed)

    def _build_equations(self, observed: Points, parameter_count: int) -> tuple[Floats, Floats]:
        linearized = linearize_residuals(observed, self._parameters, parameter_count, *self._model_arrays)
        hessian, gradient = build_normal_equations(*linearized)
        _add_frame_priors(hessian, gradient, self._parameters, self._precisions)
        return hessian, gradient


@jit_kernel
def _replace_hidden_eyelid_weights(parameters: Floats, eyelid_indices: Indices) -> None:
    """`eyelid_indices` has a row for each shape: the indices of its right and left weight in `parameters`."""
    turn = compute_turn(parameters)
    for row in range(len(eyelid_indices)):
        right, left = eyelid_indices[row, 0], eyelid_indices[row, 1]
        parameters[right], parameters[left] = replace_hidden_eye(parameters[right], parameters[left], turn)


@jit_kernel
def _add_frame_priors(hessian: Floats, gradient: Floats, parameters: Floats, precisions: Floats) -> None:
    for index in range(POSE_COUNT):
        hessian[index, index] += _POSE_DAMPING[index]
    for index in range(POSE_COUNT, _FRAME_PARAMETER_COUNT):
        hessian[index, index] += precisions[index - POSE_COUNT]
        gradient[index] -= precisions[index - POSE_COUNT] * (parameters[index] + _SPARSITY)


@jit_kernel
def _apply_frame_step(hessian: Floats, gradient: Floats, parameters: Floats, max_weights: Floats) -> float:
    """Take one Gauss-Newton step in pose and expression. Returns the predicted decrease of the squared error."""
    lower, upper, initial_gradient = np.empty(EXPRESSION_COUNT), np.empty(EXPRESSION_COUNT), gradient.copy()
    for index in range(EXPRESSION_COUNT):
        lower[index] = -parameters[POSE_COUNT + index]
        upper[index] = max_weights[index] + lower[index]
    step, decrement = solve_bounded(hessian, gradient, lower, upper), 0.0
    for index in range(_FRAME_PARAMETER_COUNT):
        parameters[index] += step[index]
        decrement += step[index] * initial_gradient[index]
    for index in range(POSE_COUNT, _FRAME_PARAMETER_COUNT):
        parameters[index] = min(parameters[index], 1.0) if parameters[index] > 1e-9 else 0.0
    parameters[0] = min(max(parameters[0], -_MAX_YAW), _MAX_YAW)
    parameters[1] = min(max(parameters[1], -_MAX_PITCH), _MAX_PITCH)
    parameters[2] -= 2 * np.pi * np.rint(parameters[2] / (2 * np.pi))
    parameters[5] = max(parameters[5], _MIN_DEPTH_MM)
    return decrement


@jit_kernel
def _accumulate_identity(
    hessian: Floats, gradient: Floats, parameters: Floats, information: Floats, frame_weight: float
) -> None:
    """Blend this frame's information on the identity into `information`, and solve for the identity."""
    start = _FRAME_PARAMETER_COUNT
    for pivot in range(start):
        if pivot < POSE_COUNT or 0 < parameters[pivot] < 1:  # a weight at its bound counts as a constant
            marginalize_parameter(hessian, gradient, pivot)
    matrix, vector = np.empty((IDENTITY_COUNT, IDENTITY_COUNT)), np.empty(IDENTITY_COUNT)
    for row in range(IDENTITY_COUNT):
        target = gradient[start + row]
        for column in range(IDENTITY_COUNT):
            value = hessian[start + row, start + column]
            target += value * parameters[start + column]
            information[row, column] += frame_weight * (value - information[row, column])
            matrix[row, column] = information[row, column]
        information[row, IDENTITY_COUNT] += frame_weight * (target - information[row, IDENTITY_COUNT])
        matrix[row, row] += _IDENTITY_PRECISION
        vector[row] = information[row, IDENTITY_COUNT]
    identity = solve_bounded(matrix, vector, np.empty(0), np.empty(0))
    for index in range(IDENTITY_COUNT):
        parameters[start + index] = identity[index]
