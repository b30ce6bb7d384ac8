"""The learned likelihood: where the edge networks see the jaw line on each profile of the strip."""

import numpy as np

from facestream.contour.strip import COLUMN_COUNT, COLUMN_OFFSETS, PROFILE_COUNT, sample_strip
from facestream.detection.ibug import JAW
from facestream.detection.landmarks import LandmarkPrediction
from facestream.geometry import Floats
from facestream.imaging.luma import LumaImage
from facestream.inference.network import load_bundled_network
from facestream.jit.compiler import jit_kernel
from facestream.jit.math import approximate_exp

_STRIP_SHIFTS = (-0.04, 0.0, 0.04)  # in face sizes; they cancel in the mean
_NETWORK_WEIGHTS = {"narrow_edges": 0.25, "wide_edges": 0.75}
_INWARD_BIAS = 0.003  # in face sizes; of that average, against the held-out faces that people labelled
_FLOAT32_OFFSETS = COLUMN_OFFSETS.astype(np.float32)


def measure_edges(luma: LumaImage, prediction: LandmarkPrediction) -> Floats:
    """Return the mean and variance of the edge's offset on each profile, shape (2, PROFILE_COUNT), in face sizes."""
    intensities = sample_strip(luma.packed, prediction.landmarks, *prediction.transform)
    return compute_softmax_moments(load_bundled_network("narrow_edges")(intensities))


def average_edges(luma: LumaImage, prediction: LandmarkPrediction) -> Floats:
    """Like `measure_edges`, averaged over both networks, strips that are shifted across the jaw line, and flips."""
    jaw, total = prediction.landmarks[JAW], np.zeros((2, PROFILE_COUNT))
    tangents = np.gradient(jaw)
    normals = 1j * prediction.transform.scale * tangents / (abs(tangents) + 1e-9)
    for shift in _STRIP_SHIFTS:
        intensities = sample_strip(luma.packed, jaw + shift * normals, *prediction.transform)
        for name, weight in _NETWORK_WEIGHTS.items():
            network = load_bundled_network(name)
            logits = 0.5 * (network(intensities) + network(intensities[::-1].copy())[::-1])
            total += weight / len(_STRIP_SHIFTS) * compute_softmax_moments(logits)
    total[0] += _INWARD_BIAS
    return total


@jit_kernel
def compute_softmax_moments(logits: Floats) -> Floats:
    """Reduce each profile to a Gaussian. Optimising the softmax itself would alternate between its modes."""
    moments = np.empty((2, PROFILE_COUNT))
    for profile in range(PROFILE_COUNT):
        profile_logits, max_logit = logits[profile, 0], np.float32(-np.inf)
        for column in range(COLUMN_COUNT):
            max_logit = max(max_logit, profile_logits[column])
        weight_sum = mean = second_moment = np.float32(0)
        for column in range(len(profile_logits)):
            weight, offset = approximate_exp(profile_logits[column] - max_logit), _FLOAT32_OFFSETS[column]
            weight_sum += weight
            mean += weight * offset
            second_moment += weight * offset * offset
        mean /= weight_sum
        moments[0, profile], moments[1, profile] = mean, max(float(second_moment / weight_sum - mean * mean), 1e-4)
    return moments
