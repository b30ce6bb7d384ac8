"""Indices of the 68 landmarks, in iBUG's order. Right and left are the person's."""

import numpy as np

from facestream.geometry import Points
from facestream.jit.compiler import jit_kernel

LANDMARK_COUNT, JAW_POINT_COUNT = 68, 17
JAW = slice(0, JAW_POINT_COUNT)
INNER = slice(JAW_POINT_COUNT, LANDMARK_COUNT)
BROW_R, BROW_L = slice(17, 22), slice(22, 27)
NOSE_BRIDGE, NOSTRILS = slice(27, 31), slice(31, 36)
EYE_R, EYE_L = slice(36, 42), slice(42, 48)
OUTER_LIPS, INNER_LIPS = slice(48, 60), slice(60, 68)
UPPER_EDGES, LOWER_EDGES = [37, 38, 43, 44, 61, 62, 63], [41, 40, 47, 46, 67, 66, 65]  # of the eyes and the mouth
NOSE_TIP, NOSE_BASE, MOUTH_R, MOUTH_L = 30, 33, 48, 54

# The index of each landmark's counterpart under a horizontal flip.
MIRROR_INDICES = np.r_[
    16:-1:-1, 26:16:-1, 27:31, 35:30:-1, 45:41:-1, 47, 46, 39:35:-1, 41, 40, 54:47:-1, 59:54:-1, 64:59:-1, 67:64:-1
]

KEY_POINTS = ("eye_r", "eye_l", "mouth", "nose", "mouth_r", "mouth_l")
KEY_LANDMARKS = [NOSE_BASE, MOUTH_R, MOUTH_L]  # the landmarks of the last three KEY_POINTS
MIN_EYE_DISTANCE, VISIBLE_EYE_DISTANCE = 0.5, 0.75  # in face sizes; from the second on, both eyes are as measured
_EYE_R_START, _EYE_L_START = EYE_R.start, EYE_L.start


@jit_kernel
def compute_key_points(landmarks: Points) -> Points:
    """Return the six `KEY_POINTS` of 68 landmarks."""
    key_points, right_sum, left_sum = np.empty(6, np.complex128), 0j, 0j
    for i in range(6):
        right_sum, left_sum = right_sum + landmarks[_EYE_R_START + i], left_sum + landmarks[_EYE_L_START + i]
    key_points[0], key_points[1] = right_sum * (1 / 6), left_sum * (1 / 6)
    key_points[3], key_points[4], key_points[5] = landmarks[NOSE_BASE], landmarks[MOUTH_R], landmarks[MOUTH_L]
    key_points[2] = 0.5 * (key_points[4] + key_points[5])
    return key_points


@jit_kernel
def estimate_hidden_eye(key_points: Points, landmarks: Points, face_axis: complex) -> None:
    """Keep the far eye of a turned face MIN_EYE_DISTANCE from the near one, along `face_axis`, in place.

    In profile both eyes project to one point, and the line through them would have no stable direction.
    """
    inverse_axis = face_axis.conjugate() * (1 / (face_axis.real**2 + face_axis.imag**2))
    measured = (key_points[1] - key_points[0]) * inverse_axis
    visibility = min(max((measured.real - MIN_EYE_DISTANCE) / (VISIBLE_EYE_DISTANCE - MIN_EYE_DISTANCE), 0.0), 1.0)
    correction = face_axis * (complex(max(measured.real, MIN_EYE_DISTANCE), visibility * measured.imag) - measured)
    if ((landmarks[NOSE_TIP] - 0.5 * (landmarks[2] + landmarks[14])) * inverse_axis).real > 0:
        key_points[1] += correction
    else:
        key_points[0] -= correction


def compute_anchors(landmarks: Points) -> Points:
    """Return the anchors of 68 landmarks: the centres of the right eye, the left eye and the mouth."""
    return compute_key_points(np.ascontiguousarray(landmarks))[:3]
