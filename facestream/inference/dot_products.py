"""Multiply-accumulate for each instruction set. LLVM does not select dot-product instructions automatically.

A 32-bit word of the source holds two int16 inputs in a network's first layer, and four uint8
activations in the other layers. Weights are signed and have the same width as the source values.
Every instruction set gives the same integers.
"""

from typing import Any

from llvmlite import binding, ir

from facestream.jit.simd import INT8, INT16, INT32, VectorBuilder

LANE_COUNT = 16  # output channels per block
_INT8_VECTOR = ir.VectorType(INT8, 4 * LANE_COUNT)
_INT16_VECTOR = ir.VectorType(INT16, 2 * LANE_COUNT)
_WIDE_VECTOR = ir.VectorType(INT32, 2 * LANE_COUNT)
# Compiles to `sdot` on every ARM target that has the instruction.
_DOT_PRODUCT_PROBE = """
declare i32 @llvm.vector.reduce.add.v16i32(<16 x i32>)
define i32 @sum_bytes(<16 x i8> %bytes) {
    %words = sext <16 x i8> %bytes to <16 x i32>
    %squares = mul <16 x i32> %words, %words
    %sum = call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %squares)
    ret i32 %sum
}
"""


class DotProductBuilder(VectorBuilder):
    """Emits multiply-accumulate in portable instructions.

    `accumulate_int16` and `accumulate_uint8` return `sums`, with dot(source word, word i of `weights`) added to
    lane i. The source word is word `index` at the pointer `source`.
    """

    block_size = 4  # pixels: enough independent accumulators to saturate the multipliers without spilling registers
    uint8_step_size = 1  # consecutive source words per iteration; at most 4, the size of the smallest pixel
    has_activation_offset = False  # whether `accumulate_uint8` subtracts 128 from each activation

    def __init__(self, builder: Any) -> None:
        super().__init__(builder, LANE_COUNT)

    def accumulate_int16(self, sums: Any, source: Any, index: int, weights: Any) -> Any:
        return self._add_pair_products(sums, self._load_word(source, index), weights)

    def accumulate_uint8(self, sums: Any, source: Any, index: int, weights: Any) -> Any:
        builder, byte_shift = self.builder, _INT16_VECTOR(8)
        operands = [builder.bitcast(operand, _INT16_VECTOR) for operand in (self._load_word(source, index), weights)]
        for activations, weights in (operands, [builder.shl(operand, byte_shift) for operand in operands]):
            sums = self._add_pair_products(
                sums, builder.lshr(activations, byte_shift), builder.ashr(weights, byte_shift)
            )
        return sums

    def _load_word(self, source: Any, index: int) -> Any:
        return self.broadcast_scalar(self.load(source, INT32(4 * index), INT32))

    def _add_pair_products(self, sums: Any, *operands: Any) -> Any:
        """Multiply two vectors as int16, and add both products of each word to its lane of `sums`."""
        builder = self.builder
        products = builder.mul(
            *(builder.sext(builder.bitcast(operand, _INT16_VECTOR), _WIDE_VECTOR) for operand in operands)
        )
        return builder.add(sums, builder.add(*self.deinterleave_lanes(products)))


class _Avx2Builder(DotProductBuilder):
    def accumulate_uint8(self, sums: Any, source: Any, index: int, weights: Any) -> Any:
        operands = (
            self.builder.bitcast(operand, _INT8_VECTOR) for operand in (self._load_word(source, index), weights)
        )
        # Weight quantisation prevents saturation.
        pair_sums = self.call_per_register("x86.avx2.pmadd.ub.sw", INT16, 16, *operands)
        return self._add_pair_products(sums, pair_sums, _INT16_VECTOR(1))

    def _add_pair_products(self, sums: Any, *operands: Any) -> Any:
        int16_operands = (self.builder.bitcast(operand, _INT16_VECTOR) for operand in operands)
        return self.builder.add(sums, self.call_per_register("x86.avx2.pmadd.wd", INT32, 8, *int16_operands))


class _AvxVnniBuilder(_Avx2Builder):
    def accumulate_uint8(self, sums: Any, source: Any, index: int, weights: Any) -> Any:
        return self.call_per_register(
            "x86.avx512.vpdpbusd.256", INT32, 8, sums, self._load_word(source, index), weights
        )


class _Avx512VnniBuilder(DotProductBuilder):
    block_size = 8

    def accumulate_uint8(self, sums: Any, source: Any, index: int, weights: Any) -> Any:
        word = self._load_word(source, index)
        return self.call_per_register("x86.avx512.vpdpbusd.512", INT32, 16, sums, word, weights)


class _NeonBuilder(DotProductBuilder):
    has_activation_offset = True  # NEON multiplies bytes of equal signedness only

    def accumulate_int16(self, sums: Any, source: Any, index: int, weights: Any) -> Any:
        for operands in self._split_words(source, index, weights):
            products = self.builder.mul(*(self.builder.sext(operand, self.int32_type) for operand in operands))
            sums = self.builder.add(sums, products)  # smlal
        return sums

    def accumulate_uint8(self, sums: Any, source: Any, index: int, weights: Any) -> Any:
        builder, int8_type = self.builder, ir.VectorType(INT8, 2 * LANE_COUNT)
        products = []
        for activations, weight_pairs in self._split_words(source, index, weights):
            operands = builder.xor(activations, activations.type(0x8080)), weight_pairs
            products.append(
                builder.mul(*(builder.sext(builder.bitcast(operand, int8_type), _INT16_VECTOR) for operand in operands))
            )
        pair_sums = builder.add(*products)  # smull and smlal; at most 2 * 128 * 127
        return builder.add(sums, self.call_per_register("aarch64.neon.saddlp.v4i32.v8i16", INT32, 4, pair_sums))

    def _split_words(self, source: Any, index: int, weights: Any) -> Any:
        """Return the low 16 bits of the source word and of each word of `weights`, then the high 16 bits."""
        halves = [self.broadcast_scalar(self.load(source, INT32(4 * index + offset), INT16)) for offset in (0, 2)]
        return zip(halves, self.deinterleave_lanes(self.builder.bitcast(weights, _INT16_VECTOR)), strict=True)


class _NeonDotProductBuilder(_NeonBuilder):
    uint8_step_size = 4  # `sdot` can select one word of a register

    def accumulate_uint8(self, sums: Any, source: Any, index: int, weights: Any) -> Any:
        words = self.load(source, INT32(0), ir.VectorType(INT32, self.uint8_step_size))
        word = self.select_lanes(self.builder.xor(words, words.type(0x80808080)), [index] * LANE_COUNT)
        operands = (self.builder.bitcast(operand, _INT8_VECTOR) for operand in (weights, word))
        return self.call_per_register("aarch64.neon.sdot.v4i32.v16i8", INT32, 4, sums, *operands)


def select_instruction_set(triple: str, cpu_name: str, cpu_features: str) -> type[DotProductBuilder]:
    """Return the fastest builder for an LLVM target. `cpu_features` is a list such as "+avx2,-avxvnni"."""
    if triple.startswith(("aarch64", "arm64")):
        # The CPU name implies the dot-product extension, which `cpu_features` omits, so let LLVM resolve both.
        machine = binding.Target.from_triple(triple).create_target_machine(cpu_name, cpu_features)
        has_dot_product = "sdot" in machine.emit_assembly(binding.parse_assembly(_DOT_PRODUCT_PROBE))
        return _NeonDotProductBuilder if has_dot_product else _NeonBuilder
    x86_builders = {"+avx512vnni": _Avx512VnniBuilder, "+avxvnni": _AvxVnniBuilder, "+avx2": _Avx2Builder}
    return next((x86_builders[name] for name in x86_builders if name in cpu_features.split(",")), DotProductBuilder)
