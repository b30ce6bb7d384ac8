"""A configuration of line segments, and its energy (equations 1 to 5).

A segment joins two pixels, each identified by its flat index. A pixel starts at most one segment and ends
at most one, so the start pixel identifies a segment, and two segments that share a pixel are connected.
A uniform grid indexes the segments by midpoint, so that a neighbour query takes constant time.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facestream.geometry import Floats
from facestream.jit.compiler import jit_without_reassociation, jit_without_refcounting

Integers = NDArray[np.int64]
NO_PIXEL = -1
NEXT, PREVIOUS, _LIST_INDEX, _NEXT_IN_CELL = range(4)  # columns of `links`


class SegmentPrior(NamedTuple):
    """The prior's parameters. Lengths are in pixels, and angles in degrees clockwise from the x axis."""

    min_length: float
    max_length: float
    min_angle: float
    max_angle: float  # exclusive, and at most min_angle + 180
    rejection_radius: float  # half-width of the rejection region around a segment
    rejection_cost: float  # gamma
    segment_cost: float  # -log(beta)
    end_cost: float = 0.0  # of each free end
    bend_cost: float = 0.0  # of a right angle between connected segments


class SegmentConfiguration(NamedTuple):
    gain: Floats  # the data term per pixel of segment length; higher is better
    prior: SegmentPrior
    steps: Integers  # every (x, y) from a start to an end that the prior allows
    allowed: NDArray[np.bool_]  # the same as a square table, with (0, 0) in its middle
    links: Integers  # shape (pixel count, 4); columns NEXT, PREVIOUS, _LIST_INDEX and _NEXT_IN_CELL
    starts: Integers  # start pixels of the segments, unordered
    size: Integers  # shape (1,): the number of segments
    cells: Integers  # the head of each grid cell's linked list of segments
    cell_size: int
    neighbours: Integers  # output buffer of `find_nearby_segments`


def create_empty_configuration(gain: Floats, prior: SegmentPrior) -> SegmentConfiguration:
    radius = int(prior.max_length)
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    length, angle = np.hypot(x, y), np.degrees(np.arctan2(y, x))
    allowed = (prior.min_length <= length) & (length <= prior.max_length)
    allowed &= (prior.min_angle <= angle) & (angle < prior.max_angle)
    cell_size = math.ceil(prior.max_length + max(prior.rejection_radius, prior.max_length / 2))
    return SegmentConfiguration(
        np.ascontiguousarray(gain, np.float32),
        SegmentPrior(*map(float, prior)),
        np.stack([x[allowed], y[allowed]], axis=1, dtype=np.int64),
        allowed,
        np.full((gain.size, 4), NO_PIXEL, np.int64),
        np.empty(gain.size, np.int64),
        np.zeros(1, np.int64),
        np.full((gain.shape[0] // cell_size + 3, gain.shape[1] // cell_size + 3), NO_PIXEL, np.int64),
        cell_size,
        np.empty(9 * cell_size**2 + 18 * radius * (cell_size + radius), np.int64),
    )


def extract_chains(segments: SegmentConfiguration) -> list[NDArray[np.complex128]]:
    """Return the points, as x + iy, of each chain of connected segments."""
    links, width, chains = segments.links, segments.gain.shape[1], []
    starts = np.sort(segments.starts[: segments.size[0]])
    for first in starts[links[starts, PREVIOUS] == NO_PIXEL]:
        pixels = [first]
        while (next_pixel := links[pixels[-1], NEXT]) != NO_PIXEL:
            pixels.append(next_pixel)
        y, x = np.divmod(pixels, width)
        chains.append(x + 1j * y)
    return chains


@jit_without_refcounting
def get_pixel_position(segments: SegmentConfiguration, pixel: int) -> complex:
    y, x = divmod(np.uint32(pixel), np.uint32(segments.gain.shape[1]))
    return complex(x, y)


@jit_without_refcounting
def offset_pixel(segments: SegmentConfiguration, pixel: int, dx: int, dy: int) -> int:
    """Return the flat index of `pixel` + (dx, dy), or NO_PIXEL if that is outside the image."""
    point, (height, width) = get_pixel_position(segments, pixel), segments.gain.shape
    return pixel + dy * width + dx if 0 <= point.real + dx < width and 0 <= point.imag + dy < height else NO_PIXEL


@jit_without_refcounting
def is_segment_allowed(segments: SegmentConfiguration, start: int, end: int) -> bool:
    """Return whether the prior allows the segment's mark: its length and angle."""
    step, radius = get_pixel_position(segments, end) - get_pixel_position(segments, start), len(segments.allowed) // 2
    x, y = int(step.real), int(step.imag)
    return abs(x) <= radius and abs(y) <= radius and segments.allowed[radius + y, radius + x]


@jit_without_refcounting
def _get_grid_cell(segments: SegmentConfiguration, point: complex) -> tuple[int, int]:
    return int(point.imag / segments.cell_size) + 1, int(point.real / segments.cell_size) + 1


@jit_without_refcounting
def add_segment(segments: SegmentConfiguration, start: int, end: int) -> None:
    links, list_index = segments.links, segments.size[0]
    cell = _get_grid_cell(segments, 0.5 * (get_pixel_position(segments, start) + get_pixel_position(segments, end)))
    links[start, NEXT], links[end, PREVIOUS] = end, start
    links[start, _LIST_INDEX], links[start, _NEXT_IN_CELL] = list_index, segments.cells[cell]
    segments.starts[list_index], segments.cells[cell], segments.size[0] = start, start, list_index + 1


@jit_without_refcounting
def remove_segment(segments: SegmentConfiguration, start: int, end: int) -> None:
    links, last = segments.links, segments.starts[segments.size[0] - 1]
    cell = _get_grid_cell(segments, 0.5 * (get_pixel_position(segments, start) + get_pixel_position(segments, end)))
    links[start, NEXT] = links[end, PREVIOUS] = NO_PIXEL
    segments.starts[links[start, _LIST_INDEX]], links[last, _LIST_INDEX] = last, links[start, _LIST_INDEX]
    segments.size[0] -= 1
    cell_entry = segments.cells[cell]
    if cell_entry == start:
        segments.cells[cell] = links[start, _NEXT_IN_CELL]
        return
    while links[cell_entry, _NEXT_IN_CELL] != start:
        cell_entry = links[cell_entry, _NEXT_IN_CELL]
    links[cell_entry, _NEXT_IN_CELL] = links[start, _NEXT_IN_CELL]


@jit_without_refcounting
def find_nearby_segments(segments: SegmentConfiguration, point: complex) -> int:
    """Store in `neighbours` the segments of the 3x3 grid cells around `point`; return their count."""
    (row, column), count = _get_grid_cell(segments, point), 0
    for y in range(row - 1, row + 2):
        for x in range(column - 1, column + 2):
            start = segments.cells[y, x]
            while start != NO_PIXEL:
                segments.neighbours[count], start, count = start, segments.links[start, _NEXT_IN_CELL], count + 1
    return count


@jit_without_reassociation
def compute_data_term(gain: Floats, first: complex, step: complex) -> float:
    """Integrate `gain` along the segment from `first` to `first + step`."""
    sample_count, total = int(max(abs(step.real), abs(step.imag))), 0.0
    for sample in range(sample_count):
        point = first + step * ((sample + 0.5) / sample_count)
        total += gain[int(point.imag + 0.5), int(point.real + 0.5)]
    return total * _compute_length(step) / sample_count


@jit_without_refcounting
def compute_segment_energy(segments: SegmentConfiguration, start: int, end: int) -> float:
    """Return the energy increase from adding this segment, excluding overlaps."""
    prior, links = segments.prior, segments.links
    first, last = get_pixel_position(segments, start), get_pixel_position(segments, end)
    step = last - first
    energy = prior.segment_cost - compute_data_term(segments.gain, first, step)
    for side in range(2):
        adjacent_pixel = links[end, NEXT] if side == NEXT else links[start, PREVIOUS]
        if adjacent_pixel == NO_PIXEL:
            energy += prior.end_cost
        else:
            other = (
                get_pixel_position(segments, adjacent_pixel) - last
                if side == NEXT
                else first - get_pixel_position(segments, adjacent_pixel)
            )
            cosine = (other * step.conjugate()).real / (_compute_length(other) * _compute_length(step))
            energy += prior.bend_cost * (1 - cosine) - prior.end_cost
    return energy


@jit_without_refcounting
def compute_rejection_energy(segments: SegmentConfiguration, start: int, end: int) -> float:
    """Return the energy increase from the overlaps of a segment that is not in the configuration (equation 4)."""
    prior, links, first = segments.prior, segments.links, get_pixel_position(segments, start)
    step, energy = get_pixel_position(segments, end) - first, 0.0
    midpoint = first + 0.5 * step
    for index in range(find_nearby_segments(segments, midpoint)):
        origin = get_pixel_position(segments, segments.neighbours[index])
        other = get_pixel_position(segments, links[segments.neighbours[index], NEXT]) - origin
        midpoint_offset, radius = origin + 0.5 * other - midpoint, prior.rejection_radius
        if midpoint_offset.real**2 + midpoint_offset.imag**2 > (prior.max_length + radius) ** 2:
            continue
        if _intersects_rejection_region(step, midpoint_offset, other, radius) or _intersects_rejection_region(
            other, -midpoint_offset, step, radius
        ):
            energy += prior.rejection_cost
    return energy


@jit_without_refcounting
def _compute_length(step: complex) -> float:
    return math.sqrt(step.real**2 + step.imag**2)


@jit_without_refcounting
def _intersects_rejection_region(step: complex, midpoint_offset: complex, other: complex, radius: float) -> bool:
    """Test by separating axes whether segment `other` intersects the rectangle around segment `step`."""
    length = _compute_length(step)
    rotation = step.conjugate() * (1 / length)
    midpoint, half = midpoint_offset * rotation, 0.5 * other * rotation
    half_length = 0.5 * length - 0.3  # shortened, so that connected segments do not count as overlapping
    return (
        abs(midpoint.imag) < radius + abs(half.imag)
        and abs(midpoint.real) < half_length + abs(half.real)
        and abs((midpoint * half.conjugate()).imag) < half_length * abs(half.imag) + radius * abs(half.real)
    )
