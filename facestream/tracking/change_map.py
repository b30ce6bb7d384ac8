"""Decides which cells of the detector's pyramid are due for a scan, from how they changed since their last one."""

import math
from collections.abc import Sequence

import numpy as np

from facestream.detection.detector import CELL_SIZE, FACE_SIZE_RANGE, Tile
from facestream.geometry import Floats, Pixels, Points, SimilarityTransform
from facestream.imaging.luma import DisplayGeometry, LumaImage
from facestream.jit.compiler import jit_kernel
from facestream.tracking.block_means import BLOCK_SIZE, BlockMeans

SCAN_PERIOD = 0.19  # seconds between two comparisons of the image
MIN_CHANGE, MIN_RELATIVE_CHANGE = 4.0, 0.1  # of a block's mean: grey levels, plus a fraction of the brighter mean
MIN_CHANGED_BLOCKS = 7  # of the 4 x 4 around a cell
MIN_SLIGHTLY_CHANGED_BLOCKS = 3  # the same, including those on a tracked head

# A tracked person, in face sizes from the midpoint of the eyes. On minor levels the head includes all of the hair.
HEAD_CENTRE_Y, HEAD_RADIUS, MINOR_HEAD_RADIUS = 0.3, 1.9, 2.8
BODY_HALF_WIDTH, BODY_TOP, BODY_BOTTOM = 4.0, 1.5, 8.0
MIN_SIZE_RATIO = 0.75  # a level whose faces are all below this fraction of a tracked face is minor for it

# Intervals between two scans of a cell, in periods. While a face is tracked, that of a changed cell is ACTIVE_INTERVAL,
# times UNLIKELY_FACTOR on a tracked body and for each minor level down to the cell's.
ACTIVE_INTERVAL, UNLIKELY_FACTOR, MAX_ACTIVE_INTERVAL = 2, 4, 16
SLIGHT_CHANGE_INTERVAL, UNCHANGED_INTERVAL = 64, 512
# A cell's activity rises by 1 in each period with a change, and decays in the others. A change is scanned at once if
# no face is tracked, or below NOVEL_ACTIVITY; on a body or at MAX_ACTIVE_INTERVAL, below UNLIKELY_NOVEL_ACTIVITY.
MAX_ACTIVITY, ACTIVITY_DECAY, NOVEL_ACTIVITY, UNLIKELY_NOVEL_ACTIVITY = 8.0, 0.99, 3.5, 0.8

_MAX_AGE = 16.0  # in periods; older cells have the same priority
_MAX_REGION_ROWS, _MAX_REGION_COLUMNS = 9, 24  # in cells; they limit the work in one frame
_MAX_GAP = 4  # in cells; a narrower gap costs less than the padding and the calls of a second region
_AGE, _ACTIVITY, _INTERVAL = range(3)  # the fields of a cell; its interval is 0 unless it is due


class ChangeMap:
    """The block means of each pyramid level, as they were when each of its cells was last scanned."""

    def __init__(self, geometry: DisplayGeometry, level_count: int) -> None:
        self._blocks = BlockMeans(geometry, level_count)
        self._references = np.zeros(self._blocks.means.shape, np.float32)
        row_count, column_count = self._blocks.means.shape[1] // 2, self._blocks.means.shape[2] // 2
        self._cells = np.zeros((3, level_count, row_count, column_count))
        self._counts = np.zeros((level_count, row_count + 2, column_count + 2, 3), np.uint8)
        self._period = -math.inf

    def request_full_scan(self) -> None:
        """Make every cell due and urgent."""
        self._cells[_INTERVAL] = 1

    def compare_image(
        self, luma: LumaImage, time: float, faces: Sequence[SimilarityTransform], min_size: float
    ) -> bool:
        """Compare `luma` with the last scans, and return whether a cell is due. Call it once in each SCAN_PERIOD.

        `faces` are the tracked faces. A level whose faces are all below `min_size` pixels is not due.
        """
        previous_period, self._period = self._period, time // SCAN_PERIOD
        self._counts.fill(0)
        return _update_cells(
            self._cells,
            self._counts,
            self._blocks.sample_image(luma),
            self._references,
            np.array(sum(faces, ()), complex),
            float(min_size),
            previous_period,
            self._period,
        )

    def select_region(self) -> Tile | None:
        """Return a rectangle of due cells around the one with the highest priority, if any is due."""
        level, left, top, right, bottom = _select_region(self._cells)
        width, height = (right - left) * CELL_SIZE, (bottom - top) * CELL_SIZE
        return Tile(1 << level, left * CELL_SIZE, top * CELL_SIZE, width, height) if level >= 0 else None

    def is_urgent(self, region: Tile, point: complex) -> bool:
        """Return whether the cell of `region` nearest to `point` is due at an interval up to ACTIVE_INTERVAL."""
        cell = region.transform.inverse_transform_points(point) / CELL_SIZE
        intervals = self._cells[_INTERVAL][_get_slices(region, CELL_SIZE)]
        row, column = (
            min(max(int(value), 0), count - 1)
            for value, count in zip((cell.imag, cell.real), intervals.shape, strict=True)
        )
        return bool(0 < intervals[row, column] <= ACTIVE_INTERVAL)

    def record_scan(self, region: Tile) -> None:
        """Record that `region` was scanned as it was in the last compared image."""
        blocks, cells = _get_slices(region, BLOCK_SIZE), _get_slices(region, CELL_SIZE)
        self._references[blocks] = self._blocks.means[blocks]
        self._cells[_AGE][cells] = self._cells[_INTERVAL][cells] = 0


def _get_slices(region: Tile, size: int) -> tuple[int, slice, slice]:
    """Return the level, rows and columns of `region`, in units of `size` pixels."""
    downscale, left, top, width, height = region
    return (
        downscale.bit_length() - 1,
        slice(top // size, (top + height) // size),
        slice(left // size, (left + width) // size),
    )


@jit_kernel
def _update_cells(
    cells: Floats,
    counts: Pixels,
    means: Floats,
    references: Floats,
    faces: Points,
    min_size: float,
    previous_period: float,
    period: float,
) -> bool:
    """Update the fields of every cell, and return whether one is due. `faces` alternates origins and axes.

    `counts` must be zero. It receives, for each cell and a border, the number of changed blocks around it: all, those
    away from heads, and those away from bodies too.
    """
    _, level_count, max_row_count, max_column_count = cells.shape
    tracked_size, is_any_due = math.inf, False
    for face in range(len(faces) // 2):
        tracked_size = min(tracked_size, abs(faces[2 * face + 1]))
    for level in range(level_count):
        row_count, column_count = ((max_row_count - 1) >> level) + 1, ((max_column_count - 1) >> level) + 1
        max_size = FACE_SIZE_RANGE[1] * (1 << level)
        peer_size = size = max_size / MIN_SIZE_RATIO  # of the largest face for which this level is not minor
        active_interval = ACTIVE_INTERVAL
        while size < tracked_size and active_interval < MAX_ACTIVE_INTERVAL:
            active_interval, size = active_interval * UNLIKELY_FACTOR, 2 * size

        for row in range(2 * row_count):
            for column in range(2 * column_count):
                mean, reference = means[level, row, column], references[level, row, column]
                if abs(mean - reference) <= MIN_CHANGE + MIN_RELATIVE_CHANGE * max(mean, reference):
                    continue
                count_types = 3
                for face in range(len(faces) // 2):
                    origin, axis = faces[2 * face], faces[2 * face + 1]
                    squared_size = axis.real * axis.real + axis.imag * axis.imag
                    right = (column + 0.5) * (BLOCK_SIZE << level) - origin.real
                    down = (row + 0.5) * (BLOCK_SIZE << level) - origin.imag
                    x = (right * axis.real + down * axis.imag) / squared_size
                    y = (down * axis.real - right * axis.imag) / squared_size
                    radius = HEAD_RADIUS if peer_size * peer_size >= squared_size else MINOR_HEAD_RADIUS
                    if x * x + (y - HEAD_CENTRE_Y) * (y - HEAD_CENTRE_Y) < radius * radius:
                        count_types = 1
                    elif abs(x) < BODY_HALF_WIDTH and BODY_TOP < y < BODY_BOTTOM:
                        count_types = min(count_types, 2)
                for index in range(4 * count_types):  # a block lies within one block of four cells
                    counts[level, (row + 1) // 2 + index // 2 % 2, (column + 1) // 2 + index % 2, index // 4] += 1

        for row in range(row_count):
            for column in range(column_count):
                is_changed = is_unexplained = False
                for neighbour in range(9):  # a partly revealed face has its centre beside the change
                    count_row, count_column = np.uint64(row + neighbour // 3), np.uint64(column + neighbour % 3)
                    is_changed |= counts[level, count_row, count_column, 1] >= MIN_CHANGED_BLOCKS
                    is_unexplained |= counts[level, count_row, count_column, 2] >= MIN_CHANGED_BLOCKS
                activity, due_interval = cells[_ACTIVITY, level, row, column], cells[_INTERVAL, level, row, column]
                interval = UNCHANGED_INTERVAL
                if is_changed:
                    interval = min(active_interval * (1 if is_unexplained else UNLIKELY_FACTOR), MAX_ACTIVE_INTERVAL)
                    is_likely = is_unexplained and interval < MAX_ACTIVE_INTERVAL
                    if len(faces) == 0 or activity < (NOVEL_ACTIVITY if is_likely else UNLIKELY_NOVEL_ACTIVITY):
                        interval = 1
                    activity += due_interval == 0  # a change that awaits its scan is not counted again
                else:
                    activity *= ACTIVITY_DECAY
                    if counts[level, row + 1, column + 1, 0] >= MIN_SLIGHTLY_CHANGED_BLOCKS:
                        interval = SLIGHT_CHANGE_INTERVAL
                # Cells become due at the multiples of their interval, and therefore share regions.
                if previous_period < np.floor(period / interval) * interval and not 0 < due_interval < interval:
                    due_interval = interval
                cells[_INTERVAL, level, row, column] = due_interval = due_interval if max_size >= min_size else 0.0
                cells[_ACTIVITY, level, row, column] = min(activity, MAX_ACTIVITY)
                cells[_AGE, level, row, column] = min(cells[_AGE, level, row, column] + 1, _MAX_AGE)
                is_any_due |= due_interval > 0
    return is_any_due


@jit_kernel
def _select_region(cells: Floats) -> tuple[int, int, int, int, int]:
    """Return the level, or -1 if no cell is due, and the left, top, right and bottom in cells.

    The region grows from the cell that is most overdue, weighted by its downscale: finer levels yield under load.
    """
    _, level_count, row_count, column_count = cells.shape
    max_priority, best_level, left, top, end_row, end_column = 0.0, -1, 0, 0, 0, 0
    for level in range(level_count):
        for row in range(row_count):
            for column in range(column_count):
                interval, weight = (
                    cells[_INTERVAL, level, row, column],
                    cells[_AGE, level, row, column] * (1 << level),
                )
                if interval > 0 and weight > max_priority * interval:
                    max_priority, best_level, left, top = weight / interval, level, column, row
                    end_row, end_column = row_count, column_count
        row_count, column_count = (row_count + 1) // 2, (column_count + 1) // 2
    right, bottom, area = left + 1, top + 1, 0
    while area < (right - left) * (bottom - top):
        area = (right - left) * (bottom - top)
        for row in range(max(top - _MAX_GAP, 0), min(bottom + _MAX_GAP, end_row)):
            for column in range(max(left - _MAX_GAP, 0), min(right + _MAX_GAP, end_column)):
                if (
                    cells[_INTERVAL, best_level, row, column] > 0
                    and bottom - _MAX_REGION_ROWS <= row < top + _MAX_REGION_ROWS
                    and right - _MAX_REGION_COLUMNS <= column < left + _MAX_REGION_COLUMNS
                ):
                    left, top, right, bottom = (
                        min(left, column),
                        min(top, row),
                        max(right, column + 1),
                        max(bottom, row + 1),
                    )
    return best_level, left, top, right, bottom
