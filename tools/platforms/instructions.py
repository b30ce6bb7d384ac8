"""Cross-compiles the hand-vectorised inner loops, and counts the instructions of one iteration."""

import re
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba.core import fastmathpass
from numba.core.cpu_options import FastMathOptions

from facestream.imaging.sampling import emit_interpolation_loop
from facestream.inference.convolution import ConvolutionBuilder
from facestream.inference.dot_products import LANE_COUNT, select_instruction_set
from facestream.jit.simd import FLOAT32, INT8, INT64
from tools.tables import print_table

binding.initialize_all_targets()
binding.initialize_all_asmprinters()


class Target(NamedTuple):
    """What numba passes to LLVM. On ARM, the features do not include the dot-product extension."""

    triple: str
    cpu_name: str
    cpu_features: str = ""


TARGETS = {
    "Apple M1": Target("arm64-apple-darwin", "apple-m1"),
    "Neoverse N1": Target("aarch64-linux-gnu", "neoverse-n1", "+neon,+crc"),
    "Cortex-A72": Target("aarch64-linux-gnu", "cortex-a72", "+neon,+crc"),
    "Zen 3": Target("x86_64-linux-gnu", "znver3", "+avx2"),
    "Alder Lake": Target("x86_64-linux-gnu", "alderlake", "+avx2,+avxvnni"),
    "Ice Lake": Target("x86_64-linux-gnu", "icelake-server", "+avx2,+avx512vnni"),
    "x86-64 with SSE2": Target("x86_64-linux-gnu", "generic"),
}
# A label, then only instructions, the last of which branches to that label.
_INNERMOST_LOOP = re.compile(r"^(\.?LBB\w+):\n((?:\t.*\n)*?\t\S+\t(?:.*, )?\1\n)", re.MULTILINE)


def compile_convolution_loop(target: Target, is_int16: bool) -> list[str]:
    """Return the instructions of the loop over taps, for a whole block of pixels."""
    element_types = [INT8, INT64, INT64, INT8, FLOAT32, INT8, INT64]

    def emit_body(builder: Any, is_last_layer: Any, *values: Any) -> None:
        arrays = [SimpleNamespace(data=data, nitems=size) for data, size in zip(values[::2], values[1::2], strict=True)]
        vectors = select_instruction_set(*target)(builder)
        ConvolutionBuilder(vectors, *arrays, is_last_layer=is_last_layer).emit_pixel_loops(is_int16)

    array_types = [value_type for element in element_types for value_type in (element.as_pointer(), INT64)]
    return _compile_longest_loop(target, [ir.IntType(1), *array_types], emit_body)


def compile_interpolation_loop(target: Target) -> list[str]:
    def emit_body(builder: Any, *values: Any) -> None:
        emit_interpolation_loop(builder, *values[:4], [values[4:7], values[7:]])

    return _compile_longest_loop(target, [FLOAT32.as_pointer()] * 2 + [INT64] * 2 + [FLOAT32] * 6, emit_body)


def _compile_longest_loop(target: Target, argument_types: Sequence[Any], emit_body: Callable[..., None]) -> list[str]:
    """Return the instructions of the longest innermost loop of a function. Loops are not unrolled."""
    machine = binding.Target.from_triple(target.triple).create_target_machine(*target[1:], opt=3)
    source_module = ir.Module()
    source_module.triple, source_module.data_layout = target.triple, str(machine.target_data)
    function = ir.Function(source_module, ir.FunctionType(ir.VoidType(), argument_types), "kernel")
    builder = ir.IRBuilder(function.append_basic_block())
    emit_body(builder, *function.args)
    builder.ret_void()
    fastmathpass.rewrite_module(source_module, FastMathOptions({"contract"}))
    module, options = binding.parse_assembly(str(source_module)), binding.create_pipeline_tuning_options(3)
    options.loop_unrolling = False
    pass_builder = binding.create_pass_builder(machine, options)
    pass_builder.getModulePassManager().run(module, pass_builder)
    loops = [body.splitlines() for _, body in _INNERMOST_LOOP.findall(machine.emit_assembly(module))]
    return [line.strip() for line in max(loops, key=len)]


def print_instruction_counts() -> None:
    """Print the instructions per 1,024 multiply-adds of each convolution loop, and per 8 bilinear samples."""
    rows = []
    for name, target in TARGETS.items():
        instruction_set = select_instruction_set(*target)
        word_count = instruction_set.block_size * LANE_COUNT
        uint8_count = len(compile_convolution_loop(target, False)) / (4 * word_count * instruction_set.uint8_step_size)
        int16_count = len(compile_convolution_loop(target, True)) / (2 * word_count)
        rows.append([name, 1024 * uint8_count, 1024 * int16_count, len(compile_interpolation_loop(target))])
    print_table(["processor", "int8 layers", "int16 first layer", "bilinear sampling"], rows, decimals=0)
