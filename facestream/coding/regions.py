"""Passes quantiser offsets to x264 as FFmpeg regions of interest."""

import ctypes
from fractions import Fraction

import av
import numpy as np
from av.filter import Graph

from facestream.coding.importance import Offsets

CAPACITY = 512  # rectangles
_QP_RANGE = 51  # QP steps that correspond to an FFmpeg offset of 1
_FIELD_COUNT = 7  # 32-bit fields of AVRegionOfInterest: size, top, bottom, left, right, offset as a ratio


class RoiFrame:
    """A reusable frame with side data for CAPACITY regions. Reuse is safe because x264 copies its input.

    PyAV can attach regions only through the `addroi` filter, whose graph is slow to build and has fixed
    rectangles. The graph therefore runs once, and the rectangles are then overwritten in place.
    """

    def __init__(self, blank: av.VideoFrame) -> None:
        graph = Graph()
        source = graph.add_buffer(width=blank.width, height=blank.height, format=blank.format, time_base=Fraction(1))
        filters = [graph.add("addroi", "w=0:h=0") for _ in range(CAPACITY)]
        graph.link_nodes(source, *filters, graph.add("buffersink")).configure()
        graph.vpush(blank)
        self.frame = graph.vpull()
        self._side_data = self.frame.side_data["REGIONS_OF_INTEREST"]
        if self._side_data.buffer_size != CAPACITY * _FIELD_COUNT * 4:
            raise RuntimeError(
                f"unsupported AVRegionOfInterest layout: buffer_size must be {CAPACITY * _FIELD_COUNT * 4} bytes, "
                f"got {self._side_data.buffer_size}"
            )

    def set_qp_offsets(self, offsets: Offsets) -> None:
        """Overwrite the regions from `offsets`, which has one value for each 16x16 block."""
        regions = np.zeros((CAPACITY, _FIELD_COUNT), np.int32)
        regions[:, 0], regions[:, 6] = _FIELD_COUNT * 4, _QP_RANGE
        rectangles = rectangles_of(offsets)
        regions[: len(rectangles), 1:6] = rectangles
        ctypes.memmove(self._side_data.buffer_ptr, regions.ctypes.data, regions.nbytes)


def rectangles_of(offsets: Offsets) -> Offsets:
    """Convert block offsets to rows of (top, bottom, left, right, offset), with coordinates in pixels.

    Each row is a horizontal run of equal offsets, and the last is the background; where rectangles overlap,
    the first applies. The block size is doubled until there are at most CAPACITY rows.
    """
    background, (rows, columns), block_size = offsets.max(), offsets.shape, 16
    while True:
        changes = np.ones((len(offsets), offsets.shape[1] + 1), bool)
        changes[:, 1:-1] = offsets[:, 1:] != offsets[:, :-1]
        is_foreground = offsets < background
        (y, left), right = np.nonzero(changes[:, :-1] & is_foreground), np.nonzero(changes[:, 1:] & is_foreground)[1]
        if len(y) < CAPACITY:
            runs = np.array(
                [y * block_size, (y + 1) * block_size, left * block_size, (right + 1) * block_size, offsets[y, left]]
            ).T
            return np.concatenate([runs, [[0, 16 * rows, 0, 16 * columns, background]]]).astype(np.int32)
        padded = np.pad(offsets, [(0, side % 2) for side in offsets.shape], "edge")
        offsets, block_size = padded.reshape(len(padded) // 2, 2, -1, 2).min(axis=(1, 3)), 2 * block_size
