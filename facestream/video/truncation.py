"""Detects truncation in Y4M and Matroska, whose demuxers report it as a normal end of file."""

from pathlib import Path
from typing import BinaryIO

_SEGMENT_ID = bytes.fromhex("18538067")


def is_truncated(path: Path, demuxer: str, packets_end: int) -> bool:
    """Return whether the file is truncated. `packets_end` is the byte offset just after the last demuxed packet."""
    if not path.is_file():
        return False
    if demuxer == "yuv4mpegpipe":
        return path.stat().st_size > packets_end + len(b"FRAME\n")
    return demuxer.startswith("matroska") and path.stat().st_size < _read_declared_size(path)


def _read_declared_size(path: Path) -> int:
    """Return the file size that the Segment element declares, or 0 if it is unknown, as in a live recording."""
    with path.open("rb") as file:
        file.seek(4)
        file.seek(_read_element_size(file), 1)
        size = _read_element_size(file) if file.read(4) == _SEGMENT_ID else 0
        return size and size + file.tell()


def _read_element_size(file: BinaryIO) -> int:
    """Read an EBML variable-length integer. Return 0 for the reserved value of all ones, which means unknown."""
    first_byte = file.read(1)
    byte_count = 9 - int.from_bytes(first_byte).bit_length()
    all_ones = (1 << 7 * byte_count) - 1
    return (int.from_bytes(first_byte + file.read(byte_count - 1)) & all_ones) % all_ones
