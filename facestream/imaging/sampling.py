"""Kernels for anti-aliased bilinear sampling of intensities, at any scale and rotation."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from facestream.geometry import Floats, Pixels, Points
from facestream.jit.compiler import jit_shared
from facestream.jit.simd import FLOAT32, INT32, INT64, VectorBuilder

# The kernel argument for an image: plane, width, channel count, index of the red channel, and the three
# elements of `DisplayGeometry.square_to_stored_map`.
PackedImage = tuple[Pixels, int, int, int, complex, complex, complex]
_LANE_COUNT = 8


@jit_shared
def sample_lines(
    packed_image: PackedImage, lines: Points, sample_count: int, origin: complex, axis: complex, spacing: float
) -> Floats:
    """Kernel version of `LumaImage.sample_grid`.

    Takes `sample_count` evenly spaced samples from the first to the last point of each row of `lines`.
    """
    plane, width, _, _, corner, right, down = packed_image
    block_size = int(min(spacing + 0.5, width, plane.shape[0])) if spacing > 1 else 1
    inverse_block_size = 1 / block_size
    block_origin = (
        corner + right * origin.real + down * origin.imag - (block_size - 1) * (0.5 + 0.5j)
    ) * inverse_block_size
    x_step = (right * axis.real + down * axis.imag) * inverse_block_size
    y_step = (down * axis.real - right * axis.imag) * inverse_block_size
    max_x, max_y = width // block_size - 1.0, plane.shape[0] // block_size - 1.0

    line_ends = np.empty(2 * len(lines), np.complex128)  # in blocks
    left, top, end_x, end_y = max_x, max_y, 0.0, 0.0
    for i in range(len(line_ends)):
        point = lines[i >> 1, -(i & 1)]
        line_ends[i] = end = block_origin + x_step * point.real + y_step * point.imag
        x, y = (min(end.real, max_x) if end.real > 0 else 0.0), (min(end.imag, max_y) if end.imag > 0 else 0.0)
        left, end_x, top, end_y = min(left, x), max(end_x, x), min(top, y), max(end_y, y)
    first_x, first_y = int(left), int(top)
    column_count = int(end_x) - first_x + 3  # includes a spare column for positions that round up
    means = compute_block_means(packed_image, block_size, first_x, first_y, column_count, int(end_y) - first_y + 3)

    intensities = np.empty(len(lines) * sample_count + _LANE_COUNT, np.float32)
    step_fraction = 1 / max(sample_count - 1, 1)
    limit = complex(end_x - first_x, end_y - first_y)
    for row in range(len(lines)):
        start = line_ends[2 * row] - complex(first_x, first_y)
        step = (line_ends[2 * row + 1] - line_ends[2 * row]) * step_fraction
        _interpolate_line(means, intensities, row * sample_count, sample_count, column_count, start, step, limit)
    return intensities[:-_LANE_COUNT].reshape(len(lines), sample_count)


@intrinsic  # type: ignore[untyped-decorator]
def _interpolate_line(
    _: Any,
    means: Any,
    intensities: Any,
    offset: Any,
    sample_count: Any,
    column_count: Any,
    start: Any,
    step: Any,
    limit: Any,
) -> Any:
    """intensities[offset + i] = bilinear sample of `means` at x + iy = start + i * step, clipped to [0, `limit`].

    `means` is flat, with `column_count` values per row. Whole vectors are stored, so `intensities`
    needs _LANE_COUNT - 1 elements of padding.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        means, intensities = (
            context.make_array(signature.args[i])(context, builder, arguments[i]).data for i in (0, 1)
        )
        axes = [[builder.fptrunc(builder.extract_value(z, part), FLOAT32) for z in arguments[5:]] for part in (0, 1)]
        emit_interpolation_loop(
            builder, means, builder.gep(intensities, [arguments[2]]), arguments[3], arguments[4], axes
        )

    return types.void(means, intensities, *[types.int64] * 3, *[types.complex128] * 3), generate_code


def emit_interpolation_loop(
    builder: Any, means: Any, intensities: Any, sample_count: Any, column_count: Any, axes: list[list[Any]]
) -> None:
    """Emit the body of `_interpolate_line`. `axes` holds the start, step and limit of x, then those of y."""
    vectors = VectorBuilder(builder, _LANE_COUNT)

    def interpolate_linear(low: Any, high: Any, fraction: Any) -> Any:
        return builder.fadd(low, builder.fmul(fraction, builder.fsub(high, low)))

    def interpolate_row(row: Any, indices: Any, fraction: Any) -> Any:
        pairs = ir.VectorType(INT64, _LANE_COUNT)(None)  # one 64-bit load fetches two adjacent floats
        for lane in map(INT32, range(_LANE_COUNT)):
            index = builder.zext(builder.extract_element(indices, lane), INT64)
            pairs = builder.insert_element(pairs, vectors.load(row, index, INT64), lane)
        left, right = vectors.deinterleave_lanes(builder.bitcast(pairs, ir.VectorType(FLOAT32, 2 * _LANE_COUNT)))
        return interpolate_linear(left, right, fraction)

    with cgutils.for_range_slice(builder, INT64(0), sample_count, INT64(_LANE_COUNT)) as (sample_index, _):
        sample_indices = builder.fadd(
            vectors.broadcast_scalar(builder.sitofp(sample_index, FLOAT32)),
            vectors.float32_type(list(range(_LANE_COUNT))),
        )
        integer_parts, fractions = [], []
        for axis_start, stride, maximum in axes:
            positions = builder.fadd(
                vectors.broadcast_scalar(axis_start), builder.fmul(sample_indices, vectors.broadcast_scalar(stride))
            )
            positions = vectors.clip_floats(positions, maximum)
            integer_parts.append(builder.fptosi(positions, vectors.int32_type))
            fractions.append(builder.fsub(positions, builder.sitofp(integer_parts[-1], vectors.float32_type)))
        indices = builder.add(
            integer_parts[0],
            builder.mul(integer_parts[1], vectors.broadcast_scalar(builder.trunc(column_count, INT32))),
        )
        upper, lower = (
            interpolate_row(row, indices, fractions[0]) for row in (means, builder.gep(means, [column_count]))
        )
        vectors.store(interpolate_linear(upper, lower, fractions[1]), intensities, sample_index)


@jit_shared
def compute_block_means(
    packed_image: PackedImage, block_size: int, left: int, top: int, column_count: int, row_count: int
) -> Floats:
    """Return the mean intensity of each square block of a rectangle, flat in row-major order.

    The rectangle is in units of `block_size` pixels. Blocks beyond the right or bottom edge are zero.
    """
    plane, width, channel_count, red_index = packed_image[:4]
    means, valid_columns = np.zeros(row_count * column_count, np.float32), min(column_count, width // block_size - left)
    pixel_count, pixel_weight = valid_columns * block_size, np.float32(1 / (block_size * block_size))
    column_sums = np.empty(pixel_count * channel_count, np.float32)
    first_weight, third_weight = np.float32(0.114 if red_index else 0.299), np.float32(0.299 if red_index else 0.114)
    for row in range(min(row_count, plane.shape[0] // block_size - top)):
        output_row = means[row * column_count :]
        accumulator = output_row if block_size == 1 and channel_count == 1 else column_sums
        for k in range(block_size):
            source = plane[(top + row) * block_size + k, left * block_size * channel_count :]
            for x in range(pixel_count * channel_count):
                accumulator[x] = (accumulator[x] if k else np.float32(0)) + pixel_weight * np.float32(source[x])
        if channel_count > 1:
            for x in range(valid_columns):
                first_sum = second_sum = third_sum = np.float32(0)
                for k in range(block_size):
                    index = np.uint64((x * block_size + k) * channel_count)
                    first_sum = first_sum + column_sums[index]
                    second_sum = second_sum + column_sums[index + np.uint64(1)]
                    third_sum = third_sum + column_sums[index + np.uint64(2)]
                output_row[x] = first_weight * first_sum + np.float32(0.587) * second_sum + third_weight * third_sum
        elif block_size == 2:  # the common case; it vectorises only with a constant stride
            for x in range(valid_columns):
                output_row[x] = column_sums[2 * x] + column_sums[2 * x + 1]
        elif block_size > 2:
            for k in range(block_size):
                for x in range(valid_columns):
                    output_row[x] += column_sums[np.uint64(x * block_size + k)]
    return means


@jit_shared
def standardise_intensities(intensities: Floats, margin: int) -> float:
    """Standardise `intensities` in place, and soft-clip outliers. Return the original standard deviation.

    The mean and deviation exclude a border of `margin` pixels, so that a bright background does not
    reduce the contrast of a dark face.
    """
    total, sum_of_squares, pixel_count = np.float32(0), np.float32(0), 0
    reference = intensities[margin, margin]
    for y in range(margin, intensities.shape[0] - margin):
        row = intensities[y, margin : intensities.shape[1] - margin]
        for x in range(row.size):
            total += row[x] - reference
            sum_of_squares += (row[x] - reference) * (row[x] - reference)
        pixel_count += row.size
    contrast = math.sqrt(max(float(sum_of_squares / pixel_count - (total / pixel_count) ** 2), 0.0))
    mean, gain = np.float32(reference + total / pixel_count), np.float32(1 / (contrast + 1))
    flat = intensities.ravel()
    for i in range(flat.size):
        score = (flat[i] - mean) * gain
        flat[i] = score / (np.float32(1) + np.float32(0.15) * abs(score))
    return contrast
