"""Whether a difference between two results exceeds the variation of the measurement itself."""

import math
from typing import NamedTuple

import numpy as np

from facestream.geometry import Points, pairs_to_points
from facestream.results.skin import Skin


class RepeatabilityLimit(NamedTuple):
    """The limit `floor + coefficient * sqrt(mean)` on the difference between two totals with that mean."""

    floor: float
    coefficient: float


# By attribute of RegionTotals, in eye distances. Each covers 95% or more of the changes that
# `tools/evaluate/portraits.py` measures. Few pigmented spots occur there, so they take the limit of inflamed ones.
REPEATABILITY_LIMITS = {
    "wrinkle_length": RepeatabilityLimit(0.1, 0.35),
    "wrinkle_count": RepeatabilityLimit(1, 1.4),
    "inflammatory": RepeatabilityLimit(1, 0.6),
    "hyperpigmentation": RepeatabilityLimit(1, 0.6),
    "lesion_area": RepeatabilityLimit(0.002, 0.1),
}
MAX_LESION_DISPLACEMENT = 0.08  # in eye distances, between two aligned images of one lesion


def compute_repeatability_limit(total_name: str, before: float, after: float) -> float:
    """Return the largest `abs(after - before)` that re-encoding or reframing one photo of a face explains.

    It holds for one region's total and for a sum over regions. Other light, pose or expression can exceed it.
    """
    floor, coefficient = REPEATABILITY_LIMITS[total_name]
    return floor + coefficient * math.sqrt((before + after) / 2)


def match_lesions(before: Skin, after: Skin) -> list[tuple[int, int]]:
    """Return the index pairs of the lesions at the same position on two images of a face, nearest first.

    Raise `ValueError` if either result has no `alignment_points`.
    """
    if before.alignment_points is None or after.alignment_points is None or not after.eye_distance:
        raise ValueError("alignment_points is None: lesions can be matched only between two faces")
    homogeneous_points = np.c_[before.alignment_points, np.ones(3)]
    affine_matrix = np.linalg.lstsq(homogeneous_points, after.alignment_points)[0]
    projected = np.reshape([(lesion.x, lesion.y, 1) for lesion in before.lesions], (-1, 3)) @ affine_matrix
    observed = np.array([complex(lesion.x, lesion.y) for lesion in after.lesions], complex)
    return match_points(pairs_to_points(projected), observed, MAX_LESION_DISPLACEMENT * after.eye_distance)


def match_points(first: Points, second: Points, max_distance: float) -> list[tuple[int, int]]:
    """Pair the indices of `first` and `second` greedily by distance, each index at most once."""
    distances, pairs = abs(first[:, None] - second), []
    while distances.size and distances.min() <= max_distance:
        row, column = divmod(int(distances.argmin()), len(second))
        distances[row] = distances[:, column] = np.inf
        pairs.append((row, column))
    return pairs
