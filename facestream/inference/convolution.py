"""The convolution inner loop, in LLVM vector instructions so that the accumulators stay in registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from facestream.inference.dot_products import LANE_COUNT, DotProductBuilder, select_instruction_set
from facestream.jit.simd import INT8, INT64, VectorBuilder

MAX_ACTIVATION = 255
_BYTES = ir.VectorType(INT8, LANE_COUNT)


@intrinsic  # type: ignore[untyped-decorator]
def convolve_channel_block(
    _: Any,
    source: Any,
    source_offsets: Any,
    tap_offsets: Any,
    weights: Any,
    scales: Any,
    target: Any,
    target_offsets: Any,
    is_first_layer: Any,
    is_last_layer: Any,
) -> Any:
    """Compute `LANE_COUNT` output channels of one layer. All offsets are in bytes.

    For each pixel p and channel c::

        word[k] = the 32-bit word of source at source_offsets[p] + tap_offsets[k]
        accumulator = sum over k of dot(word[k], word k * LANE_COUNT + c of weights)
        value = accumulator * scales[c] + scales[LANE_COUNT + c]

    A word holds two int16 if `is_first_layer`, otherwise four uint8. Values are stored in `target` at
    target_offsets[p]: as float32 if `is_last_layer`, otherwise added to the uint8 there, and clipped.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        arrays = (
            context.make_array(array_type)(context, builder, value)
            for array_type, value in zip(signature.args[:-2], arguments, strict=False)
        )
        vectors = select_instruction_set(*context.codegen().magic_tuple())(builder)
        convolution = ConvolutionBuilder(vectors, *arrays, is_last_layer=arguments[-1])
        with builder.if_else(arguments[-2]) as branches:
            for branch, is_int16 in zip(branches, (True, False), strict=True):
                with branch:
                    convolution.emit_pixel_loops(is_int16)

    return types.void(
        source, source_offsets, tap_offsets, weights, scales, target, target_offsets, types.boolean, types.boolean
    ), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def store_maximum(_: Any, target: Any, target_offset: Any, source: Any, source_offset: Any) -> Any:
    """Store in `target` the element-wise maximum of `LANE_COUNT` bytes of `target` and of `source`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vectors = VectorBuilder(builder, LANE_COUNT)
        addresses = [
            (context.make_array(signature.args[i])(context, builder, arguments[i]).data, arguments[i + 1])
            for i in (0, 2)
        ]
        values = [vectors.load(*address, _BYTES) for address in addresses]
        vectors.store(builder.select(builder.icmp_unsigned(">", *values), *values), *addresses[0])

    return types.void(target, types.int64, source, types.int64), generate_code


class ConvolutionBuilder:
    """Emits the body of `convolve_channel_block`. `arrays` are its array arguments, in order."""

    def __init__(self, vectors: DotProductBuilder, *arrays: Any, is_last_layer: Any) -> None:
        self.vectors, self.builder, self.is_last_layer = vectors, vectors.builder, is_last_layer
        self.source, self.source_offsets, self.tap_offsets, self.weights, scales = arrays[:5]
        self.target, self.target_offsets = arrays[5:]
        self.gains, self.biases = (vectors.load(scales.data, INT64(i), vectors.float32_type) for i in (0, LANE_COUNT))

    def emit_pixel_loops(self, is_int16: bool) -> None:
        """Emit a loop over whole blocks of pixels, and one over the remaining pixels."""
        builder, vectors = self.builder, self.vectors
        initial_sums = vectors.int32_type(None)
        if vectors.has_activation_offset and not is_int16:  # subtract the sums that zero activations give
            initial_sums = builder.neg(self._emit_sums([None], initial_sums, is_int16)[0])
        remainder_start = builder.and_(self.source_offsets.nitems, INT64(-vectors.block_size))
        for begin, end, pixel_count in (
            (INT64(0), remainder_start, vectors.block_size),
            (remainder_start, self.source_offsets.nitems, 1),
        ):
            with cgutils.for_range_slice(builder, begin, end, INT64(pixel_count)) as (first_pixel, _):
                pixel_indices = [builder.add(first_pixel, INT64(p)) for p in range(pixel_count)]
                pixel_pointers = [
                    builder.gep(self.source.data, [vectors.load(self.source_offsets.data, pixel_index, INT64)])
                    for pixel_index in pixel_indices
                ]
                self._emit_stores(self._emit_sums(pixel_pointers, initial_sums, is_int16), pixel_indices)

    def _emit_sums(self, pixel_pointers: list[Any], initial_sums: Any, is_int16: bool) -> list[Any]:
        """Emit the loop over taps, and return the int32 sums of each pixel. A pointer of None reads zeros."""
        builder, vectors = self.builder, self.vectors
        accumulate_products = vectors.accumulate_int16 if is_int16 else vectors.accumulate_uint8
        step_size, zeros = 1 if is_int16 else vectors.uint8_step_size, vectors.int32_type(None)
        zero_source = builder.bitcast(cgutils.alloca_once_value(builder, zeros), INT8.as_pointer())
        accumulators = [cgutils.alloca_once_value(builder, initial_sums) for _ in pixel_pointers]
        with cgutils.for_range_slice(builder, INT64(0), self.tap_offsets.nitems, INT64(step_size)) as (tap, _):
            tap_offset = vectors.load(self.tap_offsets.data, tap, INT64)
            sources = [builder.gep(pointer, [tap_offset]) if pointer else zero_source for pointer in pixel_pointers]
            weights = builder.gep(self.weights.data, [builder.mul(tap, INT64(4 * LANE_COUNT))])
            # A single pixel has one dependency chain, which must not include the latency of the multiplication.
            is_single_pixel = len(sources) == 1
            sums = [zeros if is_single_pixel else builder.load(accumulator) for accumulator in accumulators]
            for index in range(step_size):
                weight_row = vectors.load(weights, INT64(4 * LANE_COUNT * index), vectors.int32_type)
                sums = [accumulate_products(*pixel, index, weight_row) for pixel in zip(sums, sources, strict=True)]
            for value, accumulator in zip(sums, accumulators, strict=True):
                builder.store(builder.add(builder.load(accumulator), value) if is_single_pixel else value, accumulator)
        return [builder.load(accumulator) for accumulator in accumulators]

    def _emit_stores(self, sums: list[Any], pixel_indices: list[Any]) -> None:
        builder, vectors = self.builder, self.vectors
        values = [
            builder.fadd(builder.fmul(builder.sitofp(pixel_sums, vectors.float32_type), self.gains), self.biases)
            for pixel_sums in sums
        ]
        offsets = [vectors.load(self.target_offsets.data, pixel_index, INT64) for pixel_index in pixel_indices]
        with builder.if_else(self.is_last_layer) as branches:
            for branch, is_float in zip(branches, (True, False), strict=True):
                with branch:
                    for value, offset in zip(values, offsets, strict=True):
                        if not is_float:
                            shortcut = builder.uitofp(vectors.load(self.target.data, offset, _BYTES), value.type)
                            value = self._quantise_to_uint8(builder.fadd(value, shortcut))
                        vectors.store(value, self.target.data, offset)

    def _quantise_to_uint8(self, values: Any) -> Any:
        builder, vectors = self.builder, self.vectors
        limit = vectors.float32_type(MAX_ACTIVATION)
        integers = builder.fptosi(
            builder.select(builder.fcmp_ordered("<", values, limit), values, limit), vectors.int32_type
        )
        for comparison, bound in ((">", 0), ("<", MAX_ACTIVATION)):  # LLVM selects saturating packs for this pattern
            bounds = vectors.int32_type(bound)
            integers = builder.select(builder.icmp_signed(comparison, integers, bounds), integers, bounds)
        return builder.trunc(integers, _BYTES)
