import itertools
from collections import Counter

import numpy as np
import pytest

from facestream.skin.wrinkles import sampler
from facestream.skin.wrinkles.segments import NEXT, SegmentPrior, create_empty_configuration, extract_chains

GAIN = np.array([[0.9, -0.3, 0.4, 0.2], [0.1, 0.8, 0.5, 0.7]], np.float32)
PRIOR = SegmentPrior(
    1, 1.5, -50, 50, rejection_radius=0.3, rejection_cost=1.2, segment_cost=0.6, end_cost=0.3, bend_cost=0.8
)


def intersects_rejection_region(first, second, radius):
    """Return whether any of 400 points on `second` lies in the rectangle around `first`."""
    step = first[1] - first[0]
    local = (np.linspace(*second, 400) - first[0]) * abs(step) / step
    return ((abs(local.imag) < radius) & (local.real > 0.3) & (local.real < abs(step) - 0.3)).any()


def compute_reference_energy(segments, gain, prior):
    energy = 0
    for start, end in segments:
        count = int(max(abs((end - start).real), abs((end - start).imag)))
        points = start + (end - start) * (np.arange(count) + 0.5) / count + 0.5 + 0.5j
        energy += prior.segment_cost + 2 * prior.end_cost
        energy -= abs(end - start) * gain[points.imag.astype(int), points.real.astype(int)].mean()
    for first, second in itertools.permutations(segments, 2):
        if first[1] == second[0]:
            bend = np.angle((second[1] - second[0]) / (first[1] - first[0]))
            energy += prior.bend_cost * (1 - np.cos(bend)) - 2 * prior.end_cost
        if intersects_rejection_region(first, second, prior.rejection_radius) or intersects_rejection_region(
            second, first, prior.rejection_radius
        ):
            energy += prior.rejection_cost / 2
    return energy


def enumerate_configurations():
    between_columns = [[], [(0, 0)], [(0, 1)], [(1, 0)], [(1, 1)], [(0, 0), (1, 1)], [(0, 1), (1, 0)]]
    for choice in itertools.product(between_columns, repeat=3):
        yield frozenset((complex(x, a), complex(x + 1, b)) for x, rows in enumerate(choice) for a, b in rows)


def sample_state_frequencies(moves, temperature, sample_count):
    segments, rng, sites = create_empty_configuration(GAIN, PRIOR), np.random.default_rng(0), np.flatnonzero(GAIN > 0)
    sampler.add_seed_segments(segments, np.array([0]), 1.0)
    frequencies, temperatures = Counter(), np.array([temperature])
    for _ in range(sample_count):
        sampler.run_annealing(segments, moves, sites, temperatures, 100, rng)
        frequencies[segments.links[:, NEXT].tobytes()] += 1
    to_point = lambda pixel: complex(pixel % 4, pixel // 4)  # noqa: E731
    return {
        frozenset((to_point(a), to_point(b)) for a, b in enumerate(np.frombuffer(links, np.int64)) if b >= 0): count
        / sample_count
        for links, count in frequencies.items()
    }


@pytest.mark.parametrize(
    ("moves", "temperature"),
    [(sampler.MoveProbabilities(0.2, 0.2, 0.1, 0.3), 1.0), (sampler.MoveProbabilities(0.1, 0.4, 0.2, 0.3), 0.6)],
    ids=["with shifts", "births and deaths alone"],
)
def test_sampler_converges_to_gibbs_distribution(moves, temperature):
    weights = {
        state: np.exp(-compute_reference_energy(state, GAIN, PRIOR) / temperature)
        for state in enumerate_configurations()
    }
    frequencies, total = sample_state_frequencies(moves, temperature, 60_000), sum(weights.values())
    assert frequencies.keys() <= weights.keys()
    assert sum(abs(frequencies.get(state, 0) - weight / total) for state, weight in weights.items()) / 2 < 0.04


def test_paper_moves_sample_gibbs_distribution_over_nonempty_states():
    frequencies = sample_state_frequencies(sampler.MoveProbabilities(0.25, 0.25, 0.0, 0.5), 1.0, 60_000)
    weights = {state: np.exp(-compute_reference_energy(state, GAIN, PRIOR)) for state in frequencies}
    assert len(frequencies) > 30
    assert frozenset() not in frequencies
    assert sum(abs(frequencies[state] - weight / sum(weights.values())) for state, weight in weights.items()) / 2 < 0.04


def test_spatial_index_finds_every_overlap():
    prior = SegmentPrior(4, 14, -60, 120, rejection_radius=3.9, rejection_cost=150, segment_cost=0.5)
    gain = np.ones((90, 130), np.float32)
    segments, moves = create_empty_configuration(gain, prior), sampler.MoveProbabilities(0.3, 0.1, 0.2, 0.2)
    sampler.run_annealing(segments, moves, np.flatnonzero(gain), np.array([2.0]), 40_000, np.random.default_rng(0))
    pairs = [pair for chain in extract_chains(segments) for pair in itertools.pairwise(chain)]
    assert len(pairs) > 100
    assert all(4 <= abs(end - start) <= 14 for start, end in pairs)
    nearby_pairs = (pair for pair in itertools.permutations(pairs, 2) if abs(pair[0][0] - pair[1][0]) < 35)
    assert not any(intersects_rejection_region(first, second, prior.rejection_radius) for first, second in nearby_pairs)


def test_seeds_are_spaced_and_aligned_with_ridge():
    y, x = np.indices((60, 60))
    gain = np.float32(1 - abs(y - 10 - x / 2))
    segments = create_empty_configuration(gain, SegmentPrior(4, 14, -60, 120, 4, 150, 0))
    sampler.add_seed_segments(segments, np.flatnonzero(gain == 1)[3:-3], 8.0)
    seeds = np.array(extract_chains(segments))
    assert len(seeds) >= 4
    assert abs(np.diff(seeds.mean(axis=1))).min() >= 9
    np.testing.assert_allclose(np.angle(seeds[:, 1] - seeds[:, 0]), np.arctan(0.5), atol=0.1)
