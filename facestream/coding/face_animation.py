"""MPEG-4 facial animation parameters (FAPs), from a fitted head or from the key points of a CSV without landmarks."""

import math
from collections import Counter
from functools import cache
from statistics import fmean
from typing import NamedTuple

import numpy as np

from facestream.detection.ibug import LANDMARK_COUNT
from facestream.geometry import Floats, Points, ShapeTemplate
from facestream.head_model.camera import Camera, HeadPose
from facestream.head_model.fit import HeadFit
from facestream.head_model.model import EXPRESSION_COUNT, IDENTITY_COUNT, load_head_model

_UNITS_PER_DISTANCE, _ANGLE_UNIT = 1024, 1e-5
_LEFT, _RIGHT, _DOWN, _UP = (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)  # the person's, in head coordinates
_CHIN, _NOSE_BASE = 8, 33
_MIN_IRIS_DIAMETER_MM = 4.0

# FAP number: its name, the landmarks whose mean displacement it measures, its positive direction, and its unit.
_DISPLACEMENT_FAPS = {
    3: ("open_jaw", [_CHIN], _DOWN, "MNS"),
    4: ("lower_t_midlip", [62], _DOWN, "MNS"),
    5: ("raise_b_midlip", [66], _UP, "MNS"),
    6: ("stretch_l_cornerlip", [64], _LEFT, "MW"),
    7: ("stretch_r_cornerlip", [60], _RIGHT, "MW"),
    8: ("lower_t_lip_lm", [63], _DOWN, "MNS"),
    9: ("lower_t_lip_rm", [61], _DOWN, "MNS"),
    10: ("raise_b_lip_lm", [65], _UP, "MNS"),
    11: ("raise_b_lip_rm", [67], _UP, "MNS"),
    12: ("raise_l_cornerlip", [64], _UP, "MNS"),
    13: ("raise_r_cornerlip", [60], _UP, "MNS"),
    15: ("shift_jaw", [_CHIN], _RIGHT, "MW"),
    19: ("close_t_l_eyelid", [43, 44], _DOWN, "IRISD"),
    20: ("close_t_r_eyelid", [37, 38], _DOWN, "IRISD"),
    21: ("close_b_l_eyelid", [46, 47], _UP, "IRISD"),
    22: ("close_b_r_eyelid", [40, 41], _UP, "IRISD"),
    31: ("raise_l_i_eyebrow", [22], _UP, "ENS"),
    32: ("raise_r_i_eyebrow", [21], _UP, "ENS"),
    33: ("raise_l_m_eyebrow", [24], _UP, "ENS"),
    34: ("raise_r_m_eyebrow", [19], _UP, "ENS"),
    35: ("raise_l_o_eyebrow", [26], _UP, "ENS"),
    36: ("raise_r_o_eyebrow", [17], _UP, "ENS"),
    37: ("squeeze_l_eyebrow", [22], _RIGHT, "ES"),
    38: ("squeeze_r_eyebrow", [21], _LEFT, "ES"),
    51: ("lower_t_midlip_o", [51], _DOWN, "MNS"),
    52: ("raise_b_midlip_o", [57], _UP, "MNS"),
    53: ("stretch_l_cornerlip_o", [54], _LEFT, "MW"),
    54: ("stretch_r_cornerlip_o", [48], _RIGHT, "MW"),
    55: ("lower_t_lip_lm_o", [52, 53], _DOWN, "MNS"),
    56: ("lower_t_lip_rm_o", [49, 50], _DOWN, "MNS"),
    57: ("raise_b_lip_lm_o", [55, 56], _UP, "MNS"),
    58: ("raise_b_lip_rm_o", [58, 59], _UP, "MNS"),
    59: ("raise_l_cornerlip_o", [54], _UP, "MNS"),
    60: ("raise_r_cornerlip_o", [48], _UP, "MNS"),
}
# FAP number: its name, the index of its angle in `HeadPose`, and the sign. Positive is down, left and right.
_ROTATION_FAPS = {48: ("head_pitch", 1, -1), 49: ("head_yaw", 0, 1), 50: ("head_roll", 2, -1)}
FAP_NAMES = dict(sorted((number, entry[0]) for number, entry in [*_DISPLACEMENT_FAPS.items(), *_ROTATION_FAPS.items()]))

_NEUTRAL_QUANTILE, _NEUTRAL_BIN_MM = 0.1, 0.25
_FRONTAL_SD_DEG = 10.0  # of the Gaussian that weighs a frame by its distance from a frontal pose
_MAX_JAW_ANGLE_DEG, _MIN_FORESHORTENING = 60.0, 0.5
_VIEWING_DISTANCE_MM, _LINEARIZATION_STEP_MM = 1500.0, 10.0  # a studio camera; a CSV does not record the distance


def compute_fap_values(fit: HeadFit, neutral: HeadFit | None = None) -> dict[int, int]:
    """Return the value of each FAP in `FAP_NAMES`, by its number.

    The neutral face is the fitted identity without expression, upright and parallel to the picture. With `neutral`, a
    fit of the same person in another frame, it has that frame's expression and rotation.
    """
    model = load_head_model()
    rest = model.compute_landmarks(fit.identity, neutral.expression if neutral else np.zeros(EXPRESSION_COUNT))
    displacements, units = model.compute_landmarks(fit.identity, fit.expression) - rest, compute_fap_units(rest)
    distances = (_build_displacement_matrix() @ displacements.ravel()).tolist()
    values = {
        number: distance / units[unit]
        for (number, (_, _, _, unit)), distance in zip(_DISPLACEMENT_FAPS.items(), distances, strict=True)
    }
    values[3] = max(values[3], 0)  # open_jaw is unidirectional
    for number, (_, index, sign) in _ROTATION_FAPS.items():
        values[number] = _convert_angle(sign * (fit.pose[index] - (neutral.pose[index] if neutral else 0)))
    return {number: round(values[number]) for number in FAP_NAMES}


@cache
def _build_displacement_matrix() -> Floats:
    """Return the linear map from flattened landmark displacements to the distances of `_DISPLACEMENT_FAPS`."""
    matrix = np.zeros((len(_DISPLACEMENT_FAPS), LANDMARK_COUNT, 3))
    for row, (_, indices, direction, _) in zip(matrix, _DISPLACEMENT_FAPS.values(), strict=True):
        row[indices] = np.divide(direction, len(indices))
    return matrix.reshape(len(matrix), -1)


def compute_fap_units(landmarks: Floats) -> dict[str, float]:
    """Return the FAP units in mm, by the standard's names, for a neutral face's landmarks in head coordinates."""
    x, y, _ = landmarks.T.tolist()
    distances = {
        "IRISD": max(fmean(y[40:42] + y[46:48]) - fmean(y[37:39] + y[43:45]), _MIN_IRIS_DIAMETER_MM),
        "ES": fmean(x[42:48]) - fmean(x[36:42]),
        "ENS": y[_NOSE_BASE] - fmean(y[36:48]),
        "MNS": y[62] - y[_NOSE_BASE],
        "MW": x[54] - x[48],
    }
    return {name: distance / _UNITS_PER_DISTANCE for name, distance in distances.items()}


@cache
def _compute_mean_fap_units() -> dict[str, float]:
    return compute_fap_units(load_head_model().compute_landmarks(np.zeros(IDENTITY_COUNT), np.zeros(EXPRESSION_COUNT)))


class JawMeasurement(NamedTuple):
    """The chin's displacement from that of the mean head, in head coordinates, and the head's roll in radians."""

    drop_mm: float
    shift_mm: float  # to the person's left
    roll: float


@cache
def _compute_jaw_model_points() -> Floats:
    """Return the mean head's eyes and nose base, and its chin at rest, dropped and shifted by one step."""
    model = load_head_model()
    points, opening = model.fitted_points, model.modes[_CHIN, :, model.expression_names.index("jaw_open")]
    # The chin moves back as it drops, so the drop's direction is that of the model's shape.
    steps = _LINEARIZATION_STEP_MM * np.array([(0, 0, 0), opening / opening[1], _LEFT])
    anchors = [points[36:42].mean(axis=0), points[42:48].mean(axis=0), points[_NOSE_BASE]]
    return np.vstack([anchors, points[_CHIN] + steps])


def measure_jaw(key_points: Points, chin: complex, yaw_deg: float, pitch_deg: float) -> JawMeasurement:
    """Measure the jaw without landmarks, by comparison with the mean head at the given yaw and pitch.

    `key_points` are a CSV's eye_r, eye_l, mouth and nose, and `chin` is the contour's point a, all in square pixels.
    """
    yaw, pitch = (math.radians(min(max(deg, -_MAX_JAW_ANGLE_DEG), _MAX_JAW_ANGLE_DEG)) for deg in (yaw_deg, pitch_deg))
    pose = HeadPose(yaw, pitch, 0.0, 0.0, 0.0, _VIEWING_DISTANCE_MM)
    projected = Camera(0j, _VIEWING_DISTANCE_MM).project_points(pose.transform_points(_compute_jaw_model_points()))
    origin, axis = ShapeTemplate(projected[:3]).fit_transform(key_points[[0, 1, 3]])
    displacement = (chin - origin) / axis - projected[3]
    per_drop, per_shift = (projected[4:] - projected[3]) / _LINEARIZATION_STEP_MM
    drop_mm = displacement.imag / max(per_drop.imag, _MIN_FORESHORTENING)
    shift_mm = (displacement.real - drop_mm * per_drop.real) / per_shift.real
    return JawMeasurement(float(drop_mm), float(shift_mm), float(np.angle(axis)))


class NeutralJawEstimator:
    """Estimates one person's closed jaw as a low quantile of the drop, preferring frontal frames. Memory is bounded."""

    def __init__(self) -> None:
        self._weights, self._total_shift_mm = Counter[int](), 0.0
        self._best_frames: dict[int, tuple[int, int]] = {}  # for each bin: the largest weight, and its frame

    def add_frame(self, frame: int, measurement: JawMeasurement, yaw_deg: float, pitch_deg: float) -> None:
        weight = 1 + round(1000 * math.exp(-(yaw_deg**2 + pitch_deg**2) / (2 * _FRONTAL_SD_DEG**2)))
        bin_index = round(min(max(measurement.drop_mm, -100), 100) / _NEUTRAL_BIN_MM)
        self._weights[bin_index] += weight
        self._total_shift_mm += weight * measurement.shift_mm
        if weight > self._best_frames.get(bin_index, (0, 0))[0]:
            self._best_frames[bin_index] = weight, frame

    def estimate_neutral(self) -> tuple[int, JawMeasurement]:
        """Return the most frontal frame with the neutral drop, and the neutral measurement, whose head is upright."""
        bin_indices = sorted(self._weights)
        cumulative = np.cumsum([self._weights[bin_index] for bin_index in bin_indices])
        bin_index = bin_indices[np.searchsorted(cumulative, _NEUTRAL_QUANTILE * cumulative[-1])]
        shift_mm = self._total_shift_mm / self._weights.total()
        return self._best_frames[bin_index][1], JawMeasurement(bin_index * _NEUTRAL_BIN_MM, shift_mm, 0.0)


def compute_jaw_fap_values(measurement: JawMeasurement, neutral: JawMeasurement) -> dict[int, int]:
    """Return FAPs 3, 15 and 50 by their numbers, in the units of the mean head."""
    units = _compute_mean_fap_units()
    return {
        3: round(max(measurement.drop_mm - neutral.drop_mm, 0) / units["MNS"]),
        15: round((neutral.shift_mm - measurement.shift_mm) / units["MW"]),
        50: round(_convert_angle(neutral.roll - measurement.roll)),
    }


def _convert_angle(radians: float) -> float:
    return math.remainder(radians, math.tau) / _ANGLE_UNIT
