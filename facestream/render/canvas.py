"""Anti-aliased strokes and text at sub-pixel positions, on a BGR image or directly on YUV planes."""

import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial

import cv2
import numpy as np
from numba import types

from facestream.geometry import Floats, Pixels, Points, pairs_to_points
from facestream.jit.compiler import compile_for_signature, jit_kernel, jit_shared

Colour = tuple[int, int, int]  # red, green, blue
PlaneValues = tuple[float, ...]  # a colour's value in each plane
_FONT = cv2.FONT_HERSHEY_SIMPLEX


class Canvas:
    """Draws in place on three 8-bit planes.

    Parameters
    ----------
    planes : sequence of three ndarrays of uint8, each of shape (height, width)
        The second and the third have the size of the first, or are both subsampled by 2 in both directions.
    convert_colour : callable
        Converts an RGB colour to its value in each plane.

    Examples
    --------
    >>> Canvas.from_image(image).draw_stroke(np.array([10 + 10j, 50 + 20j]), 1.5, (255, 0, 0))
    """

    def __init__(self, planes: Sequence[Pixels], convert_colour: Callable[[Colour], PlaneValues]) -> None:
        self._planes, self._convert_colour = tuple(planes), convert_colour
        self.height, self.width = planes[0].shape
        _compile_kernels()

    @classmethod
    def from_image(cls, image: Pixels, rgb: bool = False) -> "Canvas":
        return cls([image[..., channel] for channel in range(3)], partial(_order_channels, 1 if rgb else -1))

    @classmethod
    def from_yuv_planes(cls, planes: Sequence[Pixels]) -> "Canvas":
        return cls(planes, _convert_to_limited_range_yuv)

    def transform_points(self, pairs: Floats, scale: tuple[float, float]) -> Points:
        """Map (x, y) `pairs` of shape (n, 2) from image pixels to canvas pixels, as x + iy.

        `scale` is the canvas size divided by the image size, for x and y. A negative x scale mirrors the points.
        """
        if scale == (1, 1):
            return pairs_to_points(pairs)
        return pairs_to_points((pairs + 0.5) * scale - 0.5) + (self.width if scale[0] < 0 else 0)

    def draw_stroke(
        self, points: Points, radius: float, colour: Colour, opacity: float = 1, *, joined: bool = True
    ) -> None:
        """Draw a polyline with round caps through `points`, or a dot at each point if not `joined`."""
        _draw_stroke(
            self._planes,
            np.ascontiguousarray(points),
            float(radius),
            joined,
            self._convert_colour(colour),
            float(opacity),
        )

    def draw_segments(self, segments: Points, colour: Colour, opacity: float) -> None:
        """Draw lines that are one pixel wide between the pairs of points in `segments`, shape (n, 2)."""
        if len(segments):
            left, top = max(math.floor(segments.real.min()) - 1, 0), max(math.floor(segments.imag.min()) - 1, 0)
            width = max(min(math.ceil(segments.real.max()) + 2, self.width) - left, 0)
            height = max(min(math.ceil(segments.imag.max()) + 2, self.height) - top, 0)
            coverage = np.zeros((height, width), np.uint8)
            _rasterise_segments(coverage.ravel(), height, width, np.ascontiguousarray(segments - complex(left, top)))
            self.fill_mask(coverage, left, top, colour, opacity)

    def fill_rectangle(self, left: int, top: int, width: int, height: int, colour: Colour, opacity: float) -> None:
        self.fill_mask(np.full((height, width), 255, np.uint8), left, top, colour, opacity)

    def draw_text(self, text: str, left: int, top: int, height: int, colour: Colour) -> None:
        """Draw one line of text that is `height` pixels high, including descenders."""
        self.fill_mask(_rasterise_text(text, height), left, top, colour, 1)

    def fill_mask(self, coverage: Pixels, left: int, top: int, colour: Colour, opacity: float) -> None:
        """Blend `colour` through the mask `coverage`, in which 255 is full coverage."""
        _fill_mask(self._planes, coverage, left, top, self._convert_colour(colour), float(opacity))


@cache
def _compile_kernels() -> None:
    """Compile one signature for any strides, since row padding differs between sizes and planes."""
    planes, plane_values = types.UniTuple(types.uint8[:, :], 3), types.UniTuple(types.float64, 3)
    compile_for_signature(
        _draw_stroke, planes, types.complex128[::1], types.float64, types.boolean, plane_values, types.float64
    )
    compile_for_signature(
        _fill_mask, planes, types.uint8[:, ::1], types.int64, types.int64, plane_values, types.float64
    )
    compile_for_signature(_rasterise_segments, types.uint8[::1], types.int64, types.int64, types.complex128[:, ::1])


@lru_cache(maxsize=64)
def _rasterise_text(text: str, height: int) -> Pixels:
    coverage = np.zeros((height, measure_text_width(text, height)), np.uint8)
    cv2.putText(coverage, text, (0, round(0.76 * height)), _FONT, height / 34, 255, 1 + height // 28, cv2.LINE_AA)
    return coverage


@lru_cache(maxsize=256)
def measure_text_width(text: str, height: int) -> int:
    return cv2.getTextSize(text, _FONT, height / 34, 1 + height // 28)[0][0] + 1


def _order_channels(step: int, colour: Colour) -> PlaneValues:
    return tuple(map(float, colour[::step]))


@lru_cache(maxsize=256)
def _convert_to_limited_range_yuv(colour: Colour) -> PlaneValues:
    red, green, blue = colour
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    return 16 + luma * 219 / 255, 128 + (blue - luma) * 224 / 255 / 1.772, 128 + (red - luma) * 224 / 255 / 1.402


@jit_kernel
def _draw_stroke(
    planes: tuple[Pixels, ...], points: Points, radius: float, joined: bool, plane_values: PlaneValues, opacity: float
) -> None:
    # Rasterise dots separately, since the cost is proportional to the area of the bounding box.
    for dot in range(1 if joined else len(points)):
        stroke_points = points if joined else points[dot : dot + 1]
        coverage, left, top = _rasterise_stroke(stroke_points, radius, planes[0].shape[1], planes[0].shape[0])
        _fill_mask(planes, coverage, left, top, plane_values, opacity)


@jit_kernel
def _fill_mask(
    planes: tuple[Pixels, ...], coverage: Pixels, left: int, top: int, plane_values: PlaneValues, opacity: float
) -> None:
    is_subsampled = len(planes[1]) < len(planes[0])
    _blend_planes(planes, True, not is_subsampled, coverage, left, top, plane_values, opacity)
    if is_subsampled:
        coverage = _downsample_coverage(coverage, left, top)
        _blend_planes(planes, False, True, coverage, left >> 1, top >> 1, plane_values, opacity)


@jit_kernel
def _rasterise_segments(coverage: Pixels, height: int, width: int, segments: Points) -> None:
    """Draw `segments` by Wu's algorithm into `coverage`, a flattened array of `height` rows."""
    for index in range(len(segments)):
        start, end = segments[index, 0], segments[index, 1]
        x, y, dx, dy = start.real, start.imag, end.real - start.real, end.imag - start.imag
        x_size, y_size, x_stride, y_stride = width, height, 1, width
        if dy * dy > dx * dx:  # step along the longer axis
            x, y, dx, dy, x_size, y_size, x_stride, y_stride = y, x, dy, dx, height, width, width, 1
        slope = dy / (dx + 1e-12)
        for column in range(max(math.ceil(min(x, x + dx)), 0), min(math.ceil(max(x, x + dx)), x_size)):
            position = y + slope * (column - x)
            if 0 <= position < y_size - 1:
                offset, covered = column * x_stride + int(position) * y_stride, int(256 * position) & 255
                first, second = np.uint64(offset), np.uint64(offset + y_stride)
                coverage[first], coverage[second] = max(coverage[first], 255 - covered), max(coverage[second], covered)


@jit_shared
def _rasterise_stroke(points: Points, radius: float, width: int, height: int) -> tuple[Pixels, int, int]:
    """Return a stroke's coverage (0 to 255) over its clipped bounding box, and the left and top of that box."""
    outer_radius = radius + 0.5
    left, top, right, bottom = width, height, 0, 0
    for point in points:
        left = min(left, max(int(point.real - outer_radius), 0))
        right = max(right, min(int(point.real + outer_radius) + 1, width))
        top = min(top, max(int(point.imag - outer_radius), 0))
        bottom = max(bottom, min(int(point.imag + outer_radius) + 1, height))
    coverage = np.zeros((max(bottom - top, 0), max(right - left, 0)), np.uint8)
    for i in range(len(points)):
        start, end = points[i], points[min(i + 1, len(points) - 1)]
        dx, dy = end.real - start.real, end.imag - start.imag
        inverse_squared_length = 1 / (dx * dx + dy * dy + 1e-12)
        first_x = int(min(start.real, end.real) - outer_radius + 1)
        last_x = int(max(start.real, end.real) + outer_radius)
        first_y = int(min(start.imag, end.imag) - outer_radius + 1)
        last_y = int(max(start.imag, end.imag) + outer_radius)
        for y in range(max(first_y, top), min(last_y + 1, bottom)):
            for x in range(max(first_x, left), min(last_x + 1, right)):
                projection = ((x - start.real) * dx + (y - start.imag) * dy) * inverse_squared_length
                projection = min(max(projection, 0.0), 1.0)
                distance = math.sqrt((x - start.real - projection * dx) ** 2 + (y - start.imag - projection * dy) ** 2)
                covered = np.uint8(255 * min(max(outer_radius - distance, 0.0), 1.0) + 0.5)
                coverage[y - top, x - left] = max(coverage[y - top, x - left], covered)
    return coverage, left, top


@jit_shared
def _downsample_coverage(coverage: Pixels, left: int, top: int) -> Pixels:
    """Average 2x2 blocks, for a subsampled chroma plane."""
    rows, columns = coverage.shape
    downsampled = np.zeros((rows // 2 + 1, columns // 2 + 1), np.uint8)
    for y in range(rows):
        row, output_row = coverage[y], downsampled[y + (top & 1) >> 1]
        for x in range(columns):
            if row[x]:
                column = np.uint64(x + (left & 1) >> 1)
                output_row[column] = min(output_row[column] + (row[x] + 2 >> 2), 255)
    return downsampled


@jit_shared
def _blend_planes(
    planes: tuple[Pixels, ...],
    includes_first: bool,
    includes_others: bool,
    coverage: Pixels,
    left: int,
    top: int,
    values: PlaneValues,
    opacity: float,
) -> None:
    """Blend `values` into the included planes, which have one size, with the weight `opacity * coverage / 255`."""
    (first, second, third), (height, width), gain = planes, planes[0 if includes_first else 1].shape, opacity / 255
    for row in range(max(-top, 0), min(len(coverage), height - top)):
        for column in range(max(-left, 0), min(coverage.shape[1], width - left)):
            covered = coverage[np.uint64(row), np.uint64(column)]
            if covered:
                y, x, weight = np.uint64(top + row), np.uint64(left + column), gain * covered
                if includes_first:
                    first[y, x] += (values[0] - first[y, x]) * weight + 0.5
                if includes_others:
                    second[y, x] += (values[1] - second[y, x]) * weight + 0.5
                    third[y, x] += (values[2] - third[y, x]) * weight + 0.5
