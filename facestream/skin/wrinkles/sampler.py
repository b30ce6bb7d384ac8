"""Seeding, and reversible-jump MCMC with simulated annealing (section 3).

A birth selects uniformly among all segment ends, and is rejected if that end is not free. A death selects
uniformly among all segments. The acceptance ratios are equations 10 and 12 for these probabilities.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from facestream.geometry import Floats
from facestream.jit.compiler import jit_kernel, jit_without_refcounting
from facestream.skin.wrinkles.segments import (
    NEXT,
    NO_PIXEL,
    PREVIOUS,
    Integers,
    SegmentConfiguration,
    add_segment,
    compute_data_term,
    compute_rejection_energy,
    compute_segment_energy,
    find_nearby_segments,
    get_pixel_position,
    is_segment_allowed,
    offset_pixel,
    remove_segment,
)

SEED_SPACING = 9  # pixels


class MoveProbabilities(NamedTuple):
    """The probability of each move type. The remainder is the probability of shifting an end or a joint."""

    extend: float  # birth of a segment on a free end
    bridge: float  # birth of a doubly connected segment, within the attraction cone
    free_birth: float  # birth of a free segment, at a pixel with positive gain
    death: float


@jit_kernel
def add_seed_segments(segments: SegmentConfiguration, sites: Integers, length: float) -> None:
    """Add a segment in the best direction at each of `sites` that is SEED_SPACING from earlier ones (equation 13)."""
    is_occupied, steps = np.zeros(segments.gain.shape, np.bool_), segments.steps
    height, width = segments.gain.shape
    for site in sites:
        y, x = divmod(site, width)
        if is_occupied[y, x]:
            continue
        for row in range(max(y - SEED_SPACING + 1, 0), min(y + SEED_SPACING, height)):
            for column in range(max(x - SEED_SPACING + 1, 0), min(x + SEED_SPACING, width)):
                is_occupied[row, column] |= (row - y) ** 2 + (column - x) ** 2 < SEED_SPACING**2
        best_data_term, best_start, best_end = -math.inf, NO_PIXEL, NO_PIXEL
        for step in range(len(steps)):
            dx, dy = steps[step, 0], steps[step, 1]
            if length**2 <= dx**2 + dy**2 < (length + 1) ** 2:
                start = offset_pixel(segments, site, -(dx // 2), -(dy // 2))
                end = NO_PIXEL if start == NO_PIXEL else offset_pixel(segments, start, dx, dy)
                if (
                    end != NO_PIXEL
                    and segments.links[start, NEXT] == NO_PIXEL
                    and segments.links[end, PREVIOUS] == NO_PIXEL
                ):
                    data_term = compute_data_term(segments.gain, get_pixel_position(segments, start), complex(dx, dy))
                    if data_term > best_data_term:
                        best_data_term, best_start, best_end = data_term, start, end
        if best_start != NO_PIXEL:
            add_segment(segments, best_start, best_end)


@jit_kernel
def run_annealing(
    segments: SegmentConfiguration,
    moves: MoveProbabilities,
    sites: Integers,
    temperatures: Floats,
    moves_per_temperature: int,
    rng: Generator,
) -> None:
    """Run the sampler at each of `temperatures`. `sites` are the flat indices of the pixels with positive gain."""
    for temperature in temperatures:
        for _ in range(moves_per_temperature):
            # One `variate` supplies all choices of a move: they need far fewer than its 53 bits.
            move_variate, variate = rng.random(), rng.random()
            tolerance = temperature * rng.standard_exponential()  # the largest accepted energy increase
            if move_variate < moves.extend + moves.bridge + moves.free_birth:
                start, end = _propose_birth(segments, moves, sites, move_variate, variate)
                if start == NO_PIXEL:
                    continue
                # Most proposals are rejected on the data term alone, which avoids the overlap search.
                tolerance += temperature * _compute_log_proposal_ratio(segments, moves, len(sites), start, end)
                tolerance -= compute_segment_energy(segments, start, end)
                if tolerance > 0 and tolerance > compute_rejection_energy(segments, start, end):
                    add_segment(segments, start, end)
            elif segments.size[0] == 0:
                continue
            elif move_variate < moves.extend + moves.bridge + moves.free_birth + moves.death:
                start = segments.starts[int(variate * segments.size[0])]
                end = segments.links[start, NEXT]
                remove_segment(segments, start, end)
                tolerance -= temperature * _compute_log_proposal_ratio(segments, moves, len(sites), start, end)
                if (
                    tolerance
                    + compute_segment_energy(segments, start, end)
                    + compute_rejection_energy(segments, start, end)
                    < 0
                ):
                    add_segment(segments, start, end)
            else:
                _try_shift(segments, variate, tolerance)


@jit_without_refcounting
def _sample_index(variate: float, count: int) -> tuple[int, float]:
    """Split a uniform `variate` into an index below `count` and a new uniform variate."""
    return int(variate * count), variate * count - int(variate * count)


@jit_without_refcounting
def _sample_segment_end(segments: SegmentConfiguration, variate: float) -> tuple[int, int, float]:
    """Return a random end pixel, its outward side (NEXT or PREVIOUS), and the remaining variate."""
    choice, variate = _sample_index(variate, 2 * segments.size[0])
    start, side = segments.starts[choice >> 1], choice & 1
    return segments.links[start, NEXT] if side == NEXT else start, side, variate


@jit_without_refcounting
def _propose_birth(
    segments: SegmentConfiguration, moves: MoveProbabilities, sites: Integers, move_variate: float, variate: float
) -> tuple[int, int]:
    """Return the start and end pixels of a proposed segment, or NO_PIXEL twice."""
    links = segments.links
    if move_variate >= moves.extend + moves.bridge:
        if len(sites) == 0:
            return NO_PIXEL, NO_PIXEL
        choice, variate = _sample_index(variate, 2 * len(sites))
        root, side = sites[choice >> 1], choice & 1
    elif segments.size[0]:
        root, side, variate = _sample_segment_end(segments, variate)
    else:
        return NO_PIXEL, NO_PIXEL
    if links[root, side] != NO_PIXEL:
        return NO_PIXEL, NO_PIXEL
    if moves.extend <= move_variate < moves.extend + moves.bridge:
        count = _find_attracted_ends(segments, root, side)
        tip = segments.neighbours[int(variate * count)] if count else NO_PIXEL
    else:
        step, sign = int(variate * len(segments.steps)), 1 if side == NEXT else -1
        tip = offset_pixel(segments, root, sign * segments.steps[step, 0], sign * segments.steps[step, 1])
    if tip == NO_PIXEL or links[tip, 1 - side] != NO_PIXEL:
        return NO_PIXEL, NO_PIXEL
    return (root, tip) if side == NEXT else (tip, root)


@jit_without_refcounting
def _find_attracted_ends(segments: SegmentConfiguration, root: int, side: int) -> int:
    """Store in `neighbours` the free ends that an allowed segment from `root` reaches; return their count."""
    count = 0
    for index in range(find_nearby_segments(segments, get_pixel_position(segments, root))):
        tip = int(segments.neighbours[index] if side == NEXT else segments.links[segments.neighbours[index], NEXT])
        start, end = (root, tip) if side == NEXT else (tip, root)
        if segments.links[tip, 1 - side] == NO_PIXEL and is_segment_allowed(segments, start, end):
            segments.neighbours[count], count = tip, count + 1
    return count


@jit_without_refcounting
def _compute_log_proposal_ratio(
    segments: SegmentConfiguration, moves: MoveProbabilities, site_count: int, start: int, end: int
) -> float:
    """Return log(P(propose death) / P(propose birth)) for a segment that is not in the configuration."""
    segment_count, links, birth_probability = segments.size[0], segments.links, 0.0
    for side in range(2):  # sum over the moves that could have proposed it
        root, tip = (start, end) if side == NEXT else (end, start)
        if segments.gain.flat[root] > 0:
            birth_probability += moves.free_birth / (2 * site_count * len(segments.steps))
        if links[root, 1 - side] != NO_PIXEL:
            birth_probability += moves.extend / (2 * segment_count * len(segments.steps))
            if links[tip, side] != NO_PIXEL:
                birth_probability += moves.bridge / (2 * segment_count * _find_attracted_ends(segments, root, side))
    return math.log(moves.death / ((segment_count + 1) * birth_probability)) if birth_probability else math.inf


@jit_without_refcounting
def _try_shift(segments: SegmentConfiguration, variate: float, tolerance: float) -> None:
    """Move an end or a joint to an unused adjacent pixel, unless the energy increase exceeds `tolerance`."""
    old_pixel, _, variate = _sample_segment_end(segments, variate)
    dy, variate = _sample_index(variate, 3)
    new_pixel, links = offset_pixel(segments, old_pixel, int(variate * 3) - 1, dy - 1), segments.links
    if new_pixel == NO_PIXEL or links[new_pixel, NEXT] != NO_PIXEL or links[new_pixel, PREVIOUS] != NO_PIXEL:
        return
    previous_pixel, next_pixel = links[old_pixel, PREVIOUS], links[old_pixel, NEXT]
    if previous_pixel != NO_PIXEL and not is_segment_allowed(segments, previous_pixel, new_pixel):
        return
    if next_pixel != NO_PIXEL and not is_segment_allowed(segments, new_pixel, next_pixel):
        return
    for is_forward_move in (True, False):  # apply the move; revert it if the energy increase exceeds `tolerance`
        for joint in (old_pixel, new_pixel):
            for start, end in ((previous_pixel, joint), (joint, next_pixel)):
                if start == NO_PIXEL or end == NO_PIXEL:
                    continue
                if joint == old_pixel:
                    remove_segment(segments, start, end)
                if is_forward_move:
                    energy = compute_segment_energy(segments, start, end)
                    energy += compute_rejection_energy(segments, start, end)
                    tolerance += energy if joint == old_pixel else -energy
                if joint == new_pixel:
                    add_segment(segments, start, end)
        if tolerance >= 0:
            return
        old_pixel, new_pixel = new_pixel, old_pixel
