"""An adaptive binary arithmetic coder, with one interface for both directions.

`code_bit` and `code_integer` return the value: the encoder writes its argument, and the decoder ignores it and reads.
So a bitstream's syntax is written once.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable

_WINDOW_BYTE_COUNT = 4
_MAX_CONTEXT_COUNT = 512  # at which a context's counts are halved
_MAX_EXPONENT = 40


class BinaryCoder(ABC):
    """The probability model and the binarisation that the encoder and the decoder share."""

    def __init__(self) -> None:
        self._counts = defaultdict[Hashable, list[int]](lambda: [1, 1])  # in half observations
        self._range = 1 << 8 * _WINDOW_BYTE_COUNT

    def code_bit(self, context: Hashable, bit: bool = False) -> bool:
        """Code one bit with the probability that `context` has learned, or with one half if `context` is None."""
        counts = [1, 1] if context is None else self._counts[context]
        zero_range = self._range * counts[0] // (counts[0] + counts[1])
        bit = self._select_interval(zero_range, bit)
        self._range = self._range - zero_range if bit else zero_range
        while self._range < 1 << 8 * (_WINDOW_BYTE_COUNT - 1):
            self._shift_byte()
            self._range <<= 8
        counts[bit] += 2
        if counts[0] + counts[1] > _MAX_CONTEXT_COUNT:
            counts[:] = (counts[0] + 1) // 2, (counts[1] + 1) // 2
        return bit

    def code_integer(self, context: Hashable, value: int = 0) -> int:
        """Code a signed integer as its adaptive unary bit length, its remaining bits and its sign."""
        length, bit_length = 0, abs(value).bit_length()
        while self.code_bit((context, length), length < bit_length):
            length += 1
            if length > _MAX_EXPONENT:
                raise ValueError(f"an integer in the bitstream must have at most {_MAX_EXPONENT} bits")
        magnitude = min(length, 1)
        for shift in range(length - 2, -1, -1):
            magnitude = 2 * magnitude + self.code_bit(None, bool(abs(value) >> shift & 1))
        return -magnitude if magnitude and self.code_bit(None, value < 0) else magnitude

    @abstractmethod
    def _select_interval(self, zero_range: int, bit: bool) -> bool: ...

    @abstractmethod
    def _shift_byte(self) -> None: ...


class BinaryEncoder(BinaryCoder):
    """Collects bytes until `finish_stream`."""

    def __init__(self) -> None:
        super().__init__()
        self._output, self._low = bytearray(), 0

    def finish_stream(self) -> bytes:
        """Return the bitstream. Nothing may be coded afterwards."""
        for _ in range(_WINDOW_BYTE_COUNT):
            self._shift_byte()
        return bytes(self._output)

    def _select_interval(self, zero_range: int, bit: bool) -> bool:
        self._low += zero_range * bit
        return bit

    def _shift_byte(self) -> None:
        carry, remainder = divmod(self._low, 1 << 8 * _WINDOW_BYTE_COUNT)
        index = len(self._output)
        while carry:
            index -= 1
            carry, self._output[index] = divmod(self._output[index] + carry, 256)
        top_byte, remainder = divmod(remainder, 1 << 8 * (_WINDOW_BYTE_COUNT - 1))
        self._output.append(top_byte)
        self._low = remainder << 8


class BinaryDecoder(BinaryCoder):
    """Reads what `BinaryEncoder` wrote. Reading beyond the end of `data` raises ValueError."""

    def __init__(self, data: bytes) -> None:
        super().__init__()
        self._data, self._position, self._offset = data, 0, 0
        for _ in range(_WINDOW_BYTE_COUNT):
            self._shift_byte()

    def _select_interval(self, zero_range: int, bit: bool) -> bool:
        bit = self._offset >= zero_range
        self._offset -= zero_range * bit
        return bit

    def _shift_byte(self) -> None:
        if self._position == len(self._data):
            raise ValueError(f"the bitstream is truncated after {len(self._data)} bytes")
        self._offset = self._offset << 8 | self._data[self._position]
        self._position += 1
