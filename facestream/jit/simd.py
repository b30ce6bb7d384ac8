"""Helpers that emit LLVM vector instructions, for the two inner loops that numba does not vectorise."""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba.core import cgutils

INT8, INT16, INT32, INT64, FLOAT32 = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()


class VectorBuilder:
    """Emits instructions on vectors of `lane_count` elements."""

    def __init__(self, builder: Any, lane_count: int) -> None:
        self.builder, self.lane_count = builder, lane_count
        self.int32_type, self.float32_type = ir.VectorType(INT32, lane_count), ir.VectorType(FLOAT32, lane_count)

    def load(self, pointer: Any, offset: Any, value_type: Any) -> Any:
        """Emit an unaligned load of `value_type` from `pointer + offset`."""
        return self.builder.load(self._compute_address(pointer, offset, value_type), align=1)

    def store(self, value: Any, pointer: Any, offset: Any) -> None:
        """Emit an unaligned store of `value` to `pointer + offset`."""
        self.builder.store(value, self._compute_address(pointer, offset, value.type), align=1)

    def broadcast_scalar(self, value: Any) -> Any:
        """Return a vector with `value` in every lane."""
        zeros = ir.VectorType(value.type, self.lane_count)(None)
        return self.builder.shuffle_vector(
            self.builder.insert_element(zeros, value, INT32(0)), zeros, self.int32_type(None)
        )

    def deinterleave_lanes(self, pairs: Any) -> list[Any]:
        """Split a vector of 2 * `lane_count` elements into its even and its odd elements."""
        return [self.select_lanes(pairs, range(first, 2 * self.lane_count, 2)) for first in (0, 1)]

    def select_lanes(self, vector: Any, indices: Iterable[int], second_vector: Any = None) -> Any:
        """Return the elements at `indices` of `vector`, followed by `second_vector` if there is one."""
        mask = list(indices)
        return self.builder.shuffle_vector(vector, second_vector or vector, ir.VectorType(INT32, len(mask))(mask))

    def call_per_register(self, name: str, element_type: Any, element_count: int, *operands: Any) -> Any:
        """Apply the intrinsic `llvm.<name>` to vectors of `lane_count` words, one register at a time.

        Each call returns `element_count` elements of `element_type`. The results are concatenated.
        """
        register_count = 32 * self.lane_count // (element_count * element_type.width)
        sizes = [operand.type.count // register_count for operand in operands]
        results = []
        for index in range(register_count):
            parts = [
                self.select_lanes(operand, range(index * size, (index + 1) * size))
                for operand, size in zip(operands, sizes, strict=True)
            ]
            function_type = ir.FunctionType(ir.VectorType(element_type, element_count), [part.type for part in parts])
            function = cgutils.get_or_insert_function(self.builder.module, function_type, f"llvm.{name}")
            results.append(self.builder.call(function, parts))
        while len(results) > 1:
            pairs = zip(results[::2], results[1::2], strict=True)
            results = [self.select_lanes(low, range(2 * low.type.count), high) for low, high in pairs]
        return results[0]

    def clip_floats(self, values: Any, maximum: Any) -> Any:
        """Clip a float vector to [0, `maximum`]. NaN becomes 0."""
        for comparison, limit in ((">", self.float32_type(None)), ("<", self.broadcast_scalar(maximum))):
            values = self.builder.select(self.builder.fcmp_ordered(comparison, values, limit), values, limit)
        return values

    def _compute_address(self, pointer: Any, offset: Any, value_type: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(pointer, [offset]), value_type.as_pointer())
