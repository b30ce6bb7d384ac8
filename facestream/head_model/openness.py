"""How far the jaw and the eyes are open, independent of head pose and cheap enough for every frame.

A few rigid points of the mean head, rotated by the given yaw and pitch, give the scale and the roll. Each gap is then
measured along the head's vertical axis in mm, and corrected for foreshortening. The head model is not loaded.
"""

import math

import numpy as np

from facestream.geometry import Points
from facestream.head_model.eyelids import compute_gap_ratios, replace_hidden_eye
from facestream.jit.compiler import jit_kernel

# The eye corners, the bridge and the base of the nose, and the middle of the upper lip, in head coordinates.
RIGID_LANDMARKS = np.array([36, 39, 42, 45, 27, 28, 33, 51])
RIGID_POINTS_MM = np.array(
    [
        [-45.9, -0.2, 3.8],
        [-18.9, 1.6, -2.7],
        [18.9, 1.6, -2.7],
        [45.9, -0.2, 3.8],
        [0.0, -3.0, -15.6],
        [0.0, 8.6, -22.0],
        [0.0, 46.3, -26.4],
        [0.0, 59.8, -26.0],
    ]
)
# The gaps that map to 0 and to 1. The lips' are those of the model's jaw_open shape.
CLOSED_LIP_GAP_MM, OPEN_LIP_GAP_MM = 1.5, 30.5
CLOSED_EYELID_GAP_MM, OPEN_EYELID_GAP_MM = 4.0, 11.0
_JAW_RETRACTION = 0.6  # the distance that the lower lip moves back for each unit that it moves down
_MIN_FORESHORTENING = 0.6


@jit_kernel
def measure_openness(landmarks: Points, yaw_deg: float, pitch_deg: float) -> tuple[float, float, float]:
    """Return jaw_open, eye_r_open and eye_l_open, each from 0 (closed) to 1 (wide open).

    `landmarks` are iBUG's 68 points in square pixels. Yaw is positive to the picture's right, and pitch upwards.
    """
    yaw, pitch = yaw_deg * (math.pi / 180), pitch_deg * (math.pi / 180)
    cos_yaw, sin_yaw, cos_pitch, sin_pitch = math.cos(yaw), math.sin(yaw), math.cos(pitch), math.sin(pitch)
    count, model_sum, image_sum, correlation, variance = len(RIGID_LANDMARKS), 0j, 0j, 0j, 0.0
    for index in range(count):
        x, y, z = RIGID_POINTS_MM[index, 0], RIGID_POINTS_MM[index, 1], RIGID_POINTS_MM[index, 2]
        model = complex(cos_yaw * x - sin_yaw * z, cos_pitch * y + sin_pitch * (sin_yaw * x + cos_yaw * z))
        image = landmarks[RIGID_LANDMARKS[index]]
        model_sum, image_sum, correlation = (
            model_sum + model,
            image_sum + image,
            correlation + image * model.conjugate(),
        )
        variance += model.real**2 + model.imag**2
    correlation -= image_sum * model_sum.conjugate() * (1 / count)
    variance -= (model_sum.real**2 + model_sum.imag**2) / count
    pixels_to_mm = correlation.conjugate() * (variance / (correlation.real**2 + correlation.imag**2 + 1e-30))

    lip_gap = landmarks[65] + landmarks[66] + landmarks[67] - landmarks[61] - landmarks[62] - landmarks[63]
    lip_scale = 3 * max(cos_pitch + _JAW_RETRACTION * sin_pitch * cos_yaw, _MIN_FORESHORTENING)
    lip_gap_mm = (lip_gap * pixels_to_mm).imag / lip_scale
    right_gap = landmarks[40] + landmarks[41] - landmarks[37] - landmarks[38]
    left_gap = landmarks[46] + landmarks[47] - landmarks[43] - landmarks[44]
    eye_scale, (right_ratio, left_ratio) = 2 * max(cos_pitch, _MIN_FORESHORTENING), compute_gap_ratios(sin_yaw)
    right_gap_mm, left_gap_mm = replace_hidden_eye(
        (right_gap * pixels_to_mm).imag / (eye_scale * right_ratio),
        (left_gap * pixels_to_mm).imag / (eye_scale * left_ratio),
        sin_yaw,
    )
    return (
        _normalize_gap(lip_gap_mm, CLOSED_LIP_GAP_MM, OPEN_LIP_GAP_MM),
        _normalize_gap(right_gap_mm, CLOSED_EYELID_GAP_MM, OPEN_EYELID_GAP_MM),
        _normalize_gap(left_gap_mm, CLOSED_EYELID_GAP_MM, OPEN_EYELID_GAP_MM),
    )


@jit_kernel
def _normalize_gap(gap_mm: float, closed_gap_mm: float, open_gap_mm: float) -> float:
    return min(max((gap_mm - closed_gap_mm) / (open_gap_mm - closed_gap_mm), 0.0), 1.0)
