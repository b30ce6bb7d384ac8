"""The Markov random field: Gaussian classes under a Potts prior, by k-means and ICM (sections 4.1 and 4.2)."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from facestream.geometry import Floats
from facestream.jit.compiler import jit_kernel

Labels = NDArray[np.int8]
OUTSIDE = -1
POTTS_WEIGHT = 1.0  # beta: the cost of each pair of 4-connected pixels with different labels
_ENERGY_TOLERANCE, _MEAN_TOLERANCE, _MAX_ITERATIONS = 0.001, 0.01, 30
_MIN_SAMPLE_STD = 0.01  # a smaller standard deviation is quantisation noise
_MIN_RELATIVE_SIGMA = 0.5  # relative to all samples; prevents a class from collapsing to one value


def classify_pixels(values: Floats, mask: NDArray[np.bool_], class_counts: Iterable[int]) -> Labels:
    """Label each pixel in `mask` with a class, numbered by increasing mean, and the others with OUTSIDE.

    The number of classes is the one in `class_counts` with the greatest cluster separation.
    """
    values, samples = np.ascontiguousarray(values, np.float32), values[mask]
    labels = np.full(values.shape, OUTSIDE, np.int8)
    if not samples.size or (sample_std := float(samples.std())) < _MIN_SAMPLE_STD:
        return np.where(mask, np.int8(0), labels)
    sorted_samples = np.sort(samples)
    means = max(
        (run_k_means(sorted_samples, count) for count in class_counts),
        key=lambda means: compute_cluster_separation(sorted_samples, means),
    )
    labels[mask] = _assign_nearest_cluster(samples, means)
    means, sigmas = _estimate_class_parameters(samples, labels[mask], means, sample_std)
    for _ in range(_MAX_ITERATIONS):
        run_icm(values, labels, means, sigmas, POTTS_WEIGHT)
        previous, (means, sigmas) = means, _estimate_class_parameters(samples, labels[mask], means, sample_std)
        # The paper divides by the mean, which may be zero.
        if (abs(means - previous) < _MEAN_TOLERANCE * np.maximum(abs(previous), sample_std)).all():
            break
    ranks = np.argsort(np.argsort(means))
    return np.append(ranks, OUTSIDE).astype(np.int8)[labels]


def run_k_means(sorted_samples: Floats, cluster_count: int) -> Floats:
    """Return the ascending means of at most `cluster_count` clusters."""
    cumulative_sums = np.r_[0, np.cumsum(sorted_samples, dtype=float)]
    means = np.linspace(
        sorted_samples[len(sorted_samples) // 200], sorted_samples[-1 - len(sorted_samples) // 200], cluster_count
    )
    split_indices = np.zeros(0, int)
    for _ in range(100):
        thresholds = ((means[1:] + means[:-1]) / 2).astype(sorted_samples.dtype)
        previous = split_indices
        split_indices = np.unique(np.r_[0, np.searchsorted(sorted_samples, thresholds), len(sorted_samples)])
        if np.array_equal(previous, split_indices):
            break
        means = np.diff(cumulative_sums[split_indices]) / np.diff(split_indices)
    return means


def compute_cluster_separation(samples: Floats, means: Floats) -> float:
    """Return the minimum distance between cluster means, divided by the mean distance within clusters."""
    within_distance = abs(samples - means[_assign_nearest_cluster(samples, means)]).mean()
    return float(np.diff(means).min() / (within_distance + 1e-12)) if len(means) > 1 else 0.0


def _assign_nearest_cluster(samples: Floats, means: Floats) -> NDArray[np.intp]:
    return np.searchsorted((means[1:] + means[:-1]) / 2, samples)


def _estimate_class_parameters(
    samples: Floats, labels: Labels, means: Floats, sample_std: float
) -> tuple[Floats, Floats]:
    """Return each class's mean and standard deviation. An empty class keeps its previous mean."""
    counts, totals, squares = (np.bincount(labels, weights, len(means)) for weights in (None, samples, samples**2))
    means = np.where(counts > 0, totals / np.maximum(counts, 1), means)
    return means, np.sqrt(
        np.maximum(squares / np.maximum(counts, 1) - means**2, (_MIN_RELATIVE_SIGMA * sample_std) ** 2)
    )


@jit_kernel
def run_icm(values: Floats, labels: Labels, means: Floats, sigmas: Floats, potts_weight: float) -> None:
    """Iterated conditional modes: set each of `labels` to its lowest-cost class until the energy converges."""
    rows, columns = values.shape
    costs, log_normalisers = np.empty(len(means)), np.empty(len(means))
    for label in range(len(means)):
        log_normalisers[label] = math.log(math.sqrt(2 * math.pi) * sigmas[label])
    for _ in range(_MAX_ITERATIONS):
        energy = energy_decrease = 0.0
        for y in range(rows):
            for x in range(columns):
                if labels[y, x] == OUTSIDE:
                    continue
                neighbours = (
                    labels[y - 1, x] if y > 0 else OUTSIDE,
                    labels[y, x - 1] if x > 0 else OUTSIDE,
                    labels[y + 1, x] if y + 1 < rows else OUTSIDE,
                    labels[y, x + 1] if x + 1 < columns else OUTSIDE,
                )
                for label in range(len(means)):
                    costs[label] = 0.5 * ((values[y, x] - means[label]) / sigmas[label]) ** 2 + log_normalisers[label]
                    for neighbour in neighbours:
                        costs[label] += potts_weight * (neighbour != OUTSIDE and neighbour != label)
                best_label = 0
                for label in range(len(means)):
                    best_label = label if costs[label] < costs[best_label] else best_label
                energy_decrease += costs[labels[y, x]] - costs[best_label]
                labels[y, x] = best_label
                energy += costs[best_label]
                for neighbour in neighbours[2:]:  # each pair counts once
                    energy -= potts_weight * (neighbour != OUTSIDE and neighbour != best_label)
        if energy_decrease <= _ENERGY_TOLERANCE * abs(energy):
            return
