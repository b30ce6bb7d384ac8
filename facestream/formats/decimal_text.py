"""Formats a matrix as comma-separated decimals, several times faster than Python does cell by cell."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from facestream.geometry import Floats

_MAX_SCALED_VALUE = 2.0**52  # below it, every multiple of 0.5 is a float


def format_decimal_rows(values: Floats, decimals: Sequence[int]) -> list[str]:
    """Return each row of `values` without a line ending. Column i is formatted exactly as by `%.{decimals[i]}f`.

    A cell is empty if its value is NaN, infinite, or has over 15 digits.

    Examples
    --------
    >>> format_decimal_rows(np.array([[1.5, np.nan, -20.0]]), [2, 2, 0])
    ['1.50,,-20']
    """
    column_decimals, max_decimals = np.array(decimals), max(decimals)
    scales = 10.0**column_decimals
    scaled = abs(values) * scales
    is_filled = scaled < _MAX_SCALED_VALUE
    scaled[~is_filled] = 0
    rounded = np.rint(scaled)
    for row, column in np.argwhere(abs(scaled - rounded) == 0.5):  # the multiplication may have rounded to the tie
        rounded[row, column] = round(Fraction(abs(values[row, column])) * 10 ** decimals[column])
    whole = np.floor(rounded / scales)
    fraction = (rounded - whole * scales) * 10.0 ** (max_decimals - column_decimals)

    # One plane for each character position of a cell: sign, digits, point, digits and separator. 0 is padding.
    max_whole = int(whole.max(initial=0))
    point_index = len(str(max_whole)) + 1
    planes = np.empty((point_index + max_decimals + 2, *values.shape), np.uint8)
    planes[0] = np.signbit(values) * np.uint8(ord("-"))
    _write_digits(whole.astype(np.min_scalar_type(max_whole)), planes[1:point_index])
    for power in range(1, point_index - 1):
        planes[point_index - 1 - power] *= whole >= 10**power
    planes[point_index] = ord(".")
    _write_digits(fraction.astype(np.min_scalar_type(10**max_decimals)), planes[point_index + 1 : -1])
    planes[point_index:-1] *= (np.arange(max_decimals + 1).clip(1)[:, None] <= column_decimals)[:, None]
    planes[:-1] *= is_filled
    planes[-1] = ord(",")
    planes[-1, :, -1] = ord("\n")
    return np.stack(list(planes), axis=-1).tobytes().translate(None, b"\0").decode().splitlines()


def _write_digits(integers: np.ndarray, planes: np.ndarray) -> None:
    """Write the ASCII digits of `integers` along the first axis of `planes`, the most significant first."""
    for plane in planes[::-1]:
        quotients = integers // 10
        plane[...] = integers - 10 * quotients + ord("0")
        integers = quotients
