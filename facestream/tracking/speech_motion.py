"""Watches the chin and the lips between predictions, on vertical intensity profiles.

The chin has one edge, which optical flow can follow. Lips part and meet, so a change there needs a new prediction.
"""

import numpy as np

from facestream.geometry import Floats, Points
from facestream.imaging.sampling import PackedImage, sample_lines
from facestream.jit.compiler import jit_inner_loop, jit_shared

PROFILE_LANDMARKS = ((8, 8), (62, 66))  # each profile is centred between two: on the chin, and on the lips
# A profile is the mean of some parallel lines. Spacings are in face sizes.
SAMPLE_COUNT, SAMPLE_SPACING, LINE_COUNT, LINE_SPACING = 8, 0.05, 6, 0.08
DEAD_ZONE = 0.003  # in face sizes; a smaller displacement is taken for noise
_DAMPING = 6.0  # in squared grey levels; keeps a profile without an edge from moving
_NOISE_VARIANCE = 25.0  # in squared grey levels; keeps noise on lips without contrast from counting as change
_CHIN_WEIGHTS = np.array([0, 0, 0, 0.2, 0.45, 0.7, 0.9, 1, 1, 1, 0.9, 0.7, 0.45, 0.2, 0, 0, 0])  # of its motion


@jit_shared
def sample_profiles(image: PackedImage, landmarks: Points, axis: complex) -> Floats:
    """Return the profiles of the chin and the lips, in grey levels, shape (2, SAMPLE_COUNT)."""
    lines = np.empty((len(PROFILE_LANDMARKS) * LINE_COUNT, 2), np.complex128)
    for line in range(len(lines)):
        first, second = PROFILE_LANDMARKS[line // LINE_COUNT]
        centre = 0.5 * (landmarks[first] + landmarks[second])
        centre += axis * (LINE_SPACING * (line % LINE_COUNT - (LINE_COUNT - 1) / 2))
        half_length = axis * (0.5j * SAMPLE_SPACING * (SAMPLE_COUNT - 1))
        lines[line, 0], lines[line, 1] = centre - half_length, centre + half_length
    intensities = sample_lines(image, lines, SAMPLE_COUNT, 0j, 1 + 0j, 0.5 * SAMPLE_SPACING * abs(axis))
    profiles = np.zeros((len(PROFILE_LANDMARKS), SAMPLE_COUNT))
    for line in range(len(lines)):
        for sample in range(SAMPLE_COUNT):
            profiles[line // LINE_COUNT, sample] += intensities[line, sample] * (1 / LINE_COUNT)
    return profiles


@jit_shared
def follow_profiles(image: PackedImage, landmarks: Points, axis: complex, templates: Floats) -> float:
    """Move the chin's `landmarks` in place towards its template. Return the lips' change over their contrast."""
    profiles = sample_profiles(image, landmarks, axis)
    displacement = _estimate_displacement(templates[0], profiles[0])
    for i in range(len(_CHIN_WEIGHTS)):
        landmarks[i] += axis * (1j * displacement * _CHIN_WEIGHTS[i])
    return _compute_relative_change(templates[1], profiles[1])


@jit_inner_loop
def _estimate_displacement(template: Floats, profile: Floats) -> float:
    """Return one Lucas-Kanade step, in face sizes. The means are removed, so that brightness is no motion."""
    gradient_sum = residual_sum = product_sum = square_sum = 0.0
    for i in range(SAMPLE_COUNT - 1):
        gradient = 0.5 * (template[i + 1] - template[i] + profile[i + 1] - profile[i])
        residual = 0.5 * (template[i + 1] + template[i] - profile[i + 1] - profile[i])
        gradient_sum, residual_sum = gradient_sum + gradient, residual_sum + residual
        product_sum, square_sum = product_sum + gradient * residual, square_sum + gradient * gradient
    product_sum -= gradient_sum * residual_sum / (SAMPLE_COUNT - 1)
    square_sum -= gradient_sum * gradient_sum / (SAMPLE_COUNT - 1)
    displacement = SAMPLE_SPACING * min(max(product_sum / (square_sum + _DAMPING), -1.0), 1.0)
    return displacement - min(max(displacement, -DEAD_ZONE), DEAD_ZONE)


@jit_inner_loop
def _compute_relative_change(template: Floats, profile: Floats) -> float:
    """Return the standard deviation of the profiles' difference, over that of their mean."""
    total = square_total = difference_total = square_difference_total = 0.0
    for i in range(SAMPLE_COUNT):
        mean, difference = 0.5 * (template[i] + profile[i]), template[i] - profile[i]
        total, square_total = total + mean, square_total + mean * mean
        difference_total += difference
        square_difference_total += difference * difference
    change = max(square_difference_total - difference_total * difference_total / SAMPLE_COUNT, 0.0)
    return (change / (square_total - total * total / SAMPLE_COUNT + SAMPLE_COUNT * _NOISE_VARIANCE)) ** 0.5
