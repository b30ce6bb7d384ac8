"""Adaptive low-pass filter for points that have been compensated for head motion."""

import math

import numpy as np
from numpy.typing import NDArray

from facestream.geometry import Points
from facestream.jit.compiler import jit_shared

TIME_CONSTANT = 0.25  # seconds in which a small residual decays to 1/e
# Residual at which the gain is about 0.5, in face sizes, for an unchanged and for a changed appearance.
STATIC_NOISE, MOVING_NOISE = 0.06, 0.004
CHANGE_MIDPOINT = 0.09  # appearance change at which the noise is midway between the two


@jit_shared
def smooth_points(
    predicted: Points, measured: Points, group_bounds: NDArray[np.int64], noise: float, min_gain: float
) -> None:
    """Move `predicted` towards `measured`, in place, with a gain that rises from `min_gain` to 1 with the residual.

    Points of one group share a gain. `group_bounds` holds the first index of each group, then the point count.
    `noise` is the RMS residual, in pixels, at which the gain is midway.
    """
    for group in range(len(group_bounds) - 1):
        start, end, sum_of_squares = group_bounds[group], group_bounds[group + 1], 0.0
        for i in range(start, end):
            residual = measured[i] - predicted[i]
            sum_of_squares += residual.real**2 + residual.imag**2
        significance = (sum_of_squares / ((end - start) * noise * noise)) ** 2
        gain = 1 - (1 - min_gain) / (1 + significance)
        for i in range(start, end):
            predicted[i] += gain * (measured[i] - predicted[i])


def compute_min_gain(elapsed: float) -> float:
    """Return the gain of a first-order low-pass filter for a step of `elapsed` seconds."""
    return 1 - math.exp(-elapsed / TIME_CONSTANT)


def estimate_noise(appearance_change: float) -> float:
    """Return the noise in face sizes. Without an appearance change, apparent motion is attributed to noise."""
    return MOVING_NOISE + (STATIC_NOISE - MOVING_NOISE) / (1 + (appearance_change / CHANGE_MIDPOINT) ** 4)
