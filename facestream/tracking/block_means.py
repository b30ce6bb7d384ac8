"""A thumbnail of every level of the detector's pyramid, from a sparse grid of pixels."""

import math

import numpy as np
from numpy.typing import NDArray

from facestream.detection.detector import CELL_SIZE
from facestream.geometry import Floats, Pixels
from facestream.imaging.luma import DisplayGeometry, LumaImage
from facestream.jit.compiler import jit_kernel

BLOCK_SIZE = CELL_SIZE // 2  # in pixels of a level; the smallest face covers about 3 x 4 blocks
_SAMPLE_COUNT = 3  # per axis of a block of the finest level


class BlockMeans:
    """The approximate mean intensity of each block, in square coordinates.

    Attributes
    ----------
    means : ndarray of float32, shape (level_count, rows, columns)
        Level n has the downscale 2 ** n. It fills the top-left part that corresponds to its whole cells.
    """

    def __init__(self, geometry: DisplayGeometry, level_count: int) -> None:
        column_count, row_count = (2 * math.ceil(length / CELL_SIZE) for length in geometry.square_size)
        self.means: Floats = np.zeros((level_count, row_count, column_count), np.float32)
        self._geometry, self._layout = geometry, (0, 0)

    def sample_image(self, luma: LumaImage) -> Floats:
        """Overwrite `means` from `luma`, which must have the constructor's geometry, and return it."""
        if (layout := (luma.packed[2], luma.plane.shape[1])) != self._layout:
            self._layout, self._offsets = layout, self._compute_offsets(*layout)
        _sample_means(luma.plane, *self._offsets, self.means)
        return self.means

    def _compute_offsets(self, channel_count: int, row_stride: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return a byte offset for each row and each column of samples. Their sum addresses the green channel."""
        corner, right, down = self._geometry.square_to_stored_map

        def convert_to_bytes(vector: complex) -> int:
            return round(vector.real) * channel_count + round(vector.imag) * row_stride

        def compute_axis_offsets(block_count: int, step: complex, pixel_count: int) -> NDArray[np.int64]:
            positions = (np.arange(block_count * _SAMPLE_COUNT) + 0.5) * (BLOCK_SIZE / _SAMPLE_COUNT * abs(step))
            return np.minimum(positions.astype(np.int64), pixel_count - 1) * convert_to_bytes(step / abs(step))

        (width, height), start = self._geometry.display_size, convert_to_bytes(corner) + channel_count // 3
        _, row_count, column_count = self.means.shape
        return start + compute_axis_offsets(row_count, down, height), compute_axis_offsets(column_count, right, width)


@jit_kernel
def _sample_means(
    plane: Pixels, row_offsets: NDArray[np.int64], column_offsets: NDArray[np.int64], means: Floats
) -> None:
    """Fill the finest level of `means` from `plane`, and each other level from the one below it."""
    pixels, (level_count, row_count, column_count) = plane.reshape(plane.size), means.shape
    for row in range(row_count):
        for column in range(column_count):
            total = 0
            for sample in range(_SAMPLE_COUNT**2):
                offset = row_offsets[np.uint64(_SAMPLE_COUNT * row + sample // _SAMPLE_COUNT)]
                offset += column_offsets[np.uint64(_SAMPLE_COUNT * column + sample % _SAMPLE_COUNT)]
                total += pixels[np.uint64(offset)]
            means[0, row, column] = np.float32(total) * np.float32(1 / _SAMPLE_COUNT**2)
    for level in range(1, level_count):
        max_top, max_left = row_count - 2, column_count - 2
        row_count, column_count = (row_count + 2) // 4 * 2, (column_count + 2) // 4 * 2
        for row in range(row_count):
            for column in range(column_count):
                top, left, mean = min(2 * row, max_top), min(2 * column, max_left), np.float32(0)
                for k in range(4):
                    mean += np.float32(0.25) * means[level - 1, np.uint64(top + k // 2), np.uint64(left + k % 2)]
                means[level, row, column] = mean
