"""Maps HDR frames (PQ and HLG, ITU-R BT.2100) to BT.709, with a highlight roll-off.

Linear light is in units of HDR reference white, 203 cd/m2 (ITU-R BT.2408). It is unchanged up to `_KNEE`. Above
that, an extended Reinhard curve on the largest of R, G and B, which preserves hue, takes the format's peak to 1.
"""

from functools import cache
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc
from numpy.typing import NDArray

from facestream.geometry import Floats, Pixels
from facestream.imaging.pixel_format import convert_pixel_format
from facestream.jit.compiler import jit_kernel

Triple = tuple[Any, ...]  # of floats: tuples stay in registers, unlike arrays

_LUMINANCE_WEIGHTS = 0.2627, 0.6780, 0.0593
_REFERENCE_WHITE, _PQ_PEAK, _HLG_PEAK = 203, 10_000, 1000  # cd/m2
_KNEE = 0.5
_DISPLAY_GAMMA, _HLG_SYSTEM_GAMMA = 2.4, 1.2
_TABLE_SIZE, _TABLE_SHIFT = 4096, 4  # a 16-bit sample, shifted right, indexes a table
_BT2020_TO_BT709 = [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
_GAMUT_MATRICES: dict[int, list[list[float]]] = {
    ColorPrimaries.BT709: [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    ColorPrimaries.SMPTE432: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],  # P3-D65
}


def tone_map_frame(frame: av.VideoFrame) -> av.VideoFrame:
    """Return a PQ or HLG frame as 8-bit BT.709 4:2:0."""
    samples = np.ascontiguousarray(convert_pixel_format(frame, "rgb48le").to_ndarray(), np.uint16)
    gamut_matrix = tuple(map(tuple, np.array(_GAMUT_MATRICES.get(frame.color_primaries, _BT2020_TO_BT709), np.float32)))
    pixels = np.empty(samples.shape, np.uint8)
    tables = _build_tables(frame.color_trc == ColorTrc.ARIB_STD_B67)
    _tone_map_pixels(samples.reshape(-1), pixels.reshape(-1), gamut_matrix, *tables)
    sdr_frame = convert_pixel_format(av.VideoFrame.from_numpy_buffer(pixels, format="rgb24"), "yuv420p", "itu709")
    sdr_frame.color_trc, sdr_frame.color_primaries = ColorTrc.BT709, ColorPrimaries.BT709
    return sdr_frame


@cache
def _build_tables(is_hlg: bool) -> tuple[Floats, Floats, Pixels, float]:
    """Return the signal's linear value (0 to 1), the display gain, the 8-bit output level, and the peak light.

    The gain is indexed by the square root of luminance, and the output level by the square root of light.
    """
    signal = np.linspace(0, 1, _TABLE_SIZE)
    peak = (_HLG_PEAK if is_hlg else _PQ_PEAK) / _REFERENCE_WHITE
    if is_hlg:
        linear = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        gain = peak * signal ** (2 * (_HLG_SYSTEM_GAMMA - 1))
    else:
        power = signal ** (1 / 78.84375)
        linear = (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
        gain = np.full(_TABLE_SIZE, peak)
    levels = np.rint(255 * signal ** (2 / _DISPLAY_GAMMA)).astype(np.uint8)
    return linear.astype(np.float32), gain.astype(np.float32), levels, peak


@jit_kernel
def _tone_map_pixels(
    samples: NDArray[np.uint16],
    pixels: Pixels,
    matrix: tuple[Triple, ...],
    linear: Floats,
    gains: Floats,
    levels: Pixels,
    peak: float,
) -> None:
    """Fill `pixels` from `samples`; both are flat, interleaved RGB."""
    zero, one, knee = np.float32(0), np.float32(1), np.float32(_KNEE)
    white_term = np.float32(((1 - _KNEE) / (peak - _KNEE)) ** 2)
    to_red, to_green, to_blue = matrix
    for offset in range(0, len(samples), 3):
        rgb = (
            linear[samples[offset] >> _TABLE_SHIFT],
            linear[samples[offset + 1] >> _TABLE_SHIFT],
            linear[samples[offset + 2] >> _TABLE_SHIFT],
        )
        gain = gains[_get_table_index(_compute_dot(_LUMINANCE_WEIGHTS, rgb))]
        red, green, blue = (
            max(_compute_dot(to_red, rgb), zero),
            max(_compute_dot(to_green, rgb), zero),
            max(_compute_dot(to_blue, rgb), zero),
        )
        light = gain * max(red, green, blue)
        if light > knee:
            excess = (light - knee) / (one - knee)
            gain *= (knee + (one - knee) * excess * (one + excess * white_term) / (one + excess)) / light
        pixels[offset] = levels[_get_table_index(gain * red)]
        pixels[offset + 1] = levels[_get_table_index(gain * green)]
        pixels[offset + 2] = levels[_get_table_index(gain * blue)]


@jit_kernel
def _compute_dot(weights: Triple, rgb: Triple) -> np.float32:
    return np.float32(weights[0]) * rgb[0] + np.float32(weights[1]) * rgb[1] + np.float32(weights[2]) * rgb[2]


@jit_kernel
def _get_table_index(value: np.float32) -> np.uint32:
    """Return the index of `value`, clipped to 1, in a table that is indexed by square root."""
    return np.uint32(np.sqrt(min(value, np.float32(1))) * np.float32(_TABLE_SIZE - 1) + np.float32(0.5))
