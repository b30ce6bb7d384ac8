"""Converts 4:2:0 planes between YCbCr matrices. swscale does so through 8-bit RGB, slowly and 2 levels too dark."""

from functools import cache

import cv2
import numpy as np
from av.video.reformatter import Colorspace
from numpy.typing import NDArray

from facestream.geometry import Pixels

# Kr and Kb. These `Colorspace` values equal FFmpeg's colour space tags.
_LUMA_WEIGHTS: dict[int, tuple[float, float]] = {
    Colorspace.ITU601: (0.299, 0.114),
    Colorspace.ITU709: (0.2126, 0.0722),
    Colorspace.FCC: (0.3, 0.11),
    Colorspace.SMPTE240M: (0.212, 0.087),
    Colorspace.BT2020: (0.2627, 0.0593),
}


def get_matrix(colorspace_tag: int) -> int:
    """Return the `Colorspace` of a frame's tag. Untagged video is BT.601, as FFmpeg assumes."""
    return colorspace_tag if colorspace_tag in _LUMA_WEIGHTS else Colorspace.ITU601


def convert_matrix(planes: list[Pixels], source_matrix: int, target_matrix: int) -> None:
    """Convert limited-range Y, Cb and Cr `planes` of even size in place."""
    luma, blue, red = planes
    # Grey is the same in every matrix, so each plane changes by a linear function of the chroma alone.
    luma_offset, new_blue, new_red = (
        cv2.addWeighted(blue, blue_gain, red, red_gain, 128 * (1 - blue_gain - red_gain), dtype=cv2.CV_8U)
        for _, blue_gain, red_gain in _compute_transform(source_matrix, target_matrix)
    )
    luma_offset = cv2.resize(luma_offset, luma.shape[::-1], interpolation=cv2.INTER_LINEAR)
    luma[:], blue[:], red[:] = cv2.addWeighted(luma, 1, luma_offset, 1, -128), new_blue, new_red


@cache
def _compute_transform(source_matrix: int, target_matrix: int) -> NDArray[np.float64]:
    return _compute_rgb_to_ycbcr(target_matrix) @ np.linalg.inv(_compute_rgb_to_ycbcr(source_matrix))


def _compute_rgb_to_ycbcr(matrix: int) -> NDArray[np.float64]:
    red_weight, blue_weight = _LUMA_WEIGHTS[matrix]
    luma, (red, _, blue) = np.array([red_weight, 1 - red_weight - blue_weight, blue_weight]), np.eye(3)
    return np.array([219 * luma, 112 * (blue - luma) / (1 - blue_weight), 112 * (red - luma) / (1 - red_weight)])
