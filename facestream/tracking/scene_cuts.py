"""Scene cut detection."""

import numpy as np

from facestream.geometry import Pixels
from facestream.imaging.luma import LumaImage
from facestream.jit.compiler import jit_kernel

_ROW_COUNT, _COLUMN_COUNT = 18, 24
_PIXEL_CHANGE_THRESHOLD = 12  # grey levels
_MIN_CHANGED_FRACTION = 0.4  # of the sampled pixels


class SceneCutDetector:
    """Compares a sparse grid of pixels with the same pixels of the previous frame."""

    def __init__(self) -> None:
        self._previous_samples = np.zeros((_ROW_COUNT, _COLUMN_COUNT), np.uint8)

    def detect_possible_cut(self, luma: LumaImage) -> bool:
        """Return True after a scene cut, but also after a flash or a fast pan. Call it once per frame."""
        return _update_samples(*luma.packed[:3], self._previous_samples) > _MIN_CHANGED_FRACTION


@jit_kernel
def _update_samples(plane: Pixels, width: int, channel_count: int, samples: Pixels) -> float:
    """Overwrite `samples` with the grid pixels of `plane`, and return the fraction that changed."""
    changed_count = 0
    for row in range(_ROW_COUNT):
        pixel_row = plane[(2 * row + 1) * len(plane) // (2 * _ROW_COUNT)]
        for column in range(_COLUMN_COUNT):
            intensity = pixel_row[
                (2 * column + 1) * width // (2 * _COLUMN_COUNT) * channel_count + channel_count // 3
            ]  # green channel
            changed_count += (
                1 if abs(np.int64(intensity) - np.int64(samples[row, column])) > _PIXEL_CHANGE_THRESHOLD else 0
            )
            samples[row, column] = intensity
    return changed_count / samples.size
