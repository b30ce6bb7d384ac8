"""Bit cost and reconstruction error of the contour's parameters, for each person and quantiser step."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facestream.contour.model import CHEEK_HEIGHT_RATIO, compute_face_frame, sample_curve
from facestream.geometry import Floats, Points
from facestream.jit.compiler import jit_kernel

QUANTISER_STEPS = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0)  # pixels
_VALUE_COUNT = 14  # x and y of three anchors, then eight parameters


class ParameterCost(NamedTuple):
    """Means for one face in one frame."""

    step: float
    bits: float  # in signed Exp-Golomb codes
    entropy: float  # bits: the summed entropy of each value's differences, the limit for an arithmetic coder
    error: float  # normal to the contour, in pixels
    relative_error: float  # in % of the eye distance


class CostAccumulator:
    """Quantises one person's anchors and parameters at each of `steps`, and codes their changes between frames."""

    def __init__(self, steps: Sequence[float] = QUANTISER_STEPS) -> None:
        self._steps, self.row_count = np.array(steps, float), 0
        self._histograms = [Counter[int]() for _ in steps]  # by difference * _VALUE_COUNT + the value's index
        self._errors = np.zeros((len(steps), 2))
        self._previous_values: Floats = np.zeros((1, _VALUE_COUNT))
        self._previous_id = -1.0

    def add_rows(self, values: Floats, face_ids: Floats) -> None:
        """Add consecutive rows, shape (n, 14). A row whose id differs from the previous row's is coded from zero."""
        previous = np.r_[self._previous_values, values[:-1]]
        previous[face_ids != np.r_[self._previous_id, face_ids[:-1]]] = 0
        for step, histogram in zip(self._steps, self._histograms, strict=True):
            differences = (np.rint(values / step) - np.rint(previous / step)).astype(np.int64)
            keys, counts = np.unique(differences * _VALUE_COUNT + np.arange(_VALUE_COUNT), return_counts=True)
            histogram.update(dict(zip(keys.tolist(), counts.tolist(), strict=True)))
        _accumulate_contour_errors(np.ascontiguousarray(values), self._steps, self._errors)
        self._previous_values, self._previous_id = values[-1:].copy(), face_ids[-1]
        self.row_count += len(values)

    def compute_costs(self) -> list[ParameterCost]:
        """Return a `ParameterCost` for each step. At least one row must have been added."""
        count = self.row_count
        return [
            ParameterCost(
                step,
                sum(frequency * _count_code_bits(key // _VALUE_COUNT) for key, frequency in histogram.items()) / count,
                sum(frequency / count * math.log2(count / frequency) for frequency in histogram.values()),
                *(errors / count).tolist(),
            )
            for step, histogram, errors in zip(self._steps.tolist(), self._histograms, self._errors, strict=True)
        ]


def _count_code_bits(value: int) -> int:
    return 2 * (2 * abs(value)).bit_length() - 1 if value else 1


@jit_kernel
def _sample_quantised_contour(values: Floats, step: float) -> tuple[Points, float]:
    """Return the contour and the eye distance of one row. A `step` of 0 keeps the values."""
    quantised, anchors = values.copy(), np.empty(3, np.complex128)
    for index in range(_VALUE_COUNT if step else 0):
        quantised[index] = np.rint(values[index] / step) * step
    for index in range(3):
        anchors[index] = complex(quantised[2 * index], quantised[2 * index + 1])
    anchors[1] += 1e-6  # keeps the face frame defined if both eyes quantise to one point
    origin, axis, eye_distance, eye_mouth_distance = compute_face_frame(anchors)
    return sample_curve(quantised[6:], CHEEK_HEIGHT_RATIO * eye_mouth_distance, origin, axis), eye_distance


@jit_kernel
def _accumulate_contour_errors(rows: Floats, steps: Floats, errors: Floats) -> None:
    """Add each row's mean normal error, in pixels and in % of the eye distance, to `errors`, shape (steps, 2)."""
    for row in range(len(rows)):
        curve, eye_distance = _sample_quantised_contour(rows[row], 0.0)
        inverse_tangents, last = np.empty_like(curve), len(curve) - 1
        for index in range(len(curve)):
            tangent = curve[min(index + 1, last)] - curve[max(index - 1, 0)]
            inverse_tangents[index] = tangent.conjugate() * (1 / math.sqrt(tangent.real**2 + tangent.imag**2 + 1e-20))
        for step_index in range(len(steps)):
            reconstruction, error = _sample_quantised_contour(rows[row], steps[step_index])[0], 0.0
            for index in range(len(curve)):
                error += abs(((reconstruction[index] - curve[index]) * inverse_tangents[index]).imag)
            errors[step_index, 0] += error / len(curve)
            errors[step_index, 1] += 100 * error / (len(curve) * eye_distance)
