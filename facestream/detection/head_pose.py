"""Yaw and pitch, by linear regression on the aligned landmarks."""

from functools import cache

import numpy as np

from facestream.detection.ibug import LANDMARK_COUNT
from facestream.geometry import Floats, Points
from facestream.inference.network import WEIGHTS_DIRECTORY
from facestream.jit.compiler import jit_shared


@cache
def load_pose_weights() -> Floats:
    """Return the weights, shape (2, 137): of each landmark's x and y in face sizes, and then a constant."""
    with np.load(WEIGHTS_DIRECTORY / "head_pose.npz") as arrays:
        return arrays["weights"]


@jit_shared
def estimate_head_pose(landmarks: Points, origin: complex, axis: complex, weights: Floats) -> tuple[float, float]:
    """Return (yaw, pitch) in degrees: positive towards the face transform's x axis, and up."""
    yaw, pitch, inverse_axis = weights[0, -1], weights[1, -1], axis.conjugate() * (1 / (axis.real**2 + axis.imag**2))
    for i in range(LANDMARK_COUNT):
        point = (landmarks[i] - origin) * inverse_axis
        yaw += weights[0, 2 * i] * point.real + weights[0, 2 * i + 1] * point.imag
        pitch += weights[1, 2 * i] * point.real + weights[1, 2 * i + 1] * point.imag
    return yaw, pitch
