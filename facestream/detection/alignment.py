"""The face transform: the position, roll and size of a face, fitted to its landmarks.

A face size is the transform's scale: the eye distance that the face has in frontal view.
"""

import numpy as np
from numpy.typing import NDArray

from facestream.detection.crop import LANDMARK_CROP_CENTRE
from facestream.detection.ibug import LANDMARK_COUNT, NOSE_TIP
from facestream.geometry import Points, SimilarityTransform
from facestream.jit.compiler import jit_kernel, jit_shared

# A turned face is narrower, so least squares shrinks it by a fifth in profile, and centres it on the nose's side.
# These undo both, as functions of the nose tip's offset from the middle of the jaw line.
_TURN_GROWTH, _TURN_SHIFT = 0.15, -0.17


@jit_shared
def fit_face_transform(landmarks: Points, pseudoinverse: Points) -> tuple[complex, complex]:
    """Return (origin, axis) from the mean shape to 68 `landmarks`. `pseudoinverse` is the mean shape's."""
    origin = axis = 0j
    for i in range(LANDMARK_COUNT):
        origin, axis = origin + pseudoinverse[0, i] * landmarks[i], axis + pseudoinverse[1, i] * landmarks[i]
    nose_offset = landmarks[NOSE_TIP] - 0.5 * (landmarks[2] + landmarks[14])
    turn = (nose_offset * axis.conjugate()).real / (axis.real**2 + axis.imag**2)
    growth = _TURN_GROWTH * turn * turn
    return origin + axis * (_TURN_SHIFT * turn - LANDMARK_CROP_CENTRE * growth), axis * (1 + growth)


def compute_transform_distance(first: SimilarityTransform, second: SimilarityTransform) -> float:
    """Return the approximate displacement of facial features between two transforms, in face sizes."""
    axis_difference = first.axis - second.axis
    return (abs(first.origin - second.origin + 0.7j * axis_difference) + abs(axis_difference)) / abs(first.axis)


@jit_kernel
def compute_shape_distance(
    first: Points,
    first_origin: complex,
    first_axis: complex,
    second: Points,
    second_origin: complex,
    second_axis: complex,
    indices: NDArray[np.int64],
) -> float:
    """Return the mean distance between the points `indices` of two faces in their own frames, in face sizes."""
    total = 0.0
    for i in indices:
        difference = (first[i] - first_origin) * second_axis - (second[i] - second_origin) * first_axis
        total += (difference.real**2 + difference.imag**2) ** 0.5
    return total / (len(indices) * abs(first_axis * second_axis))


def is_same_face(first: SimilarityTransform, second: SimilarityTransform) -> bool:
    """Return whether two faces overlap too much to be two people."""
    return abs(first.transform_points(0.6j) - second.transform_points(0.6j)) < 0.8 * max(first.scale, second.scale)
