"""Content digests, which identify sources and outputs regardless of their names and modification times."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from facestream.video.demuxing import list_sequence_files

_BLOCK_COUNT, _BLOCK_SIZE = 128, 1 << 16


def compute_digest(path: Path, sampled: bool = True) -> str:
    """Hash a file, a directory's files or an image sequence. Return "" for a stream or an unreadable path.

    With `sampled`, hash all file sizes and at most 8 MiB in evenly spaced blocks, so the cost is bounded.
    """
    try:
        if path.is_dir():
            return _hash_blocks(sorted(path.iterdir()))
        if images := list_sequence_files(str(path)):
            return _hash_blocks([images[number] for number in sorted(images)])
        if path == Path("-") or not path.is_file():
            return ""
        if sampled:
            return _hash_blocks([path])
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def _hash_blocks(paths: Sequence[Path]) -> str:
    sizes = [path.stat().st_size for path in paths]
    digest = hashlib.sha256(str(sizes).encode())
    blocks_per_file = max(_BLOCK_COUNT // max(len(paths), 1), 1)
    for index in _sample_indices(len(paths), _BLOCK_COUNT):
        with paths[index].open("rb") as file:
            for block in _sample_indices(-(-sizes[index] // _BLOCK_SIZE), blocks_per_file):
                file.seek(block * _BLOCK_SIZE, os.SEEK_SET)
                digest.update(file.read(_BLOCK_SIZE))
    return digest.hexdigest()


def _sample_indices(length: int, max_count: int) -> list[int]:
    """Return at most `max_count` evenly spaced indices below `length`, from the first to the last."""
    count = min(length, max_count)
    return [step * (length - 1) // max(count - 1, 1) for step in range(count)]
