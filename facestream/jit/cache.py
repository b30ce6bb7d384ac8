"""Stores compiled kernels on disk, and detects entries that are corrupt or stale."""

import os
import pickle
import re
import uuid
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.serialize import dumps

_PACKAGE_NAME = __name__.partition(".")[0]
_IMPORT_ROOT = Path(__file__).parents[__name__.count(".")]  # the directory that contains the package
# A regular expression, since parsing every module with `ast` would slow each start.
_IMPORT = re.compile(r"\n *(?:from (\.*)([\w.]*) )?import (\([^)]*|.*)")
_DOTTED_NAME = re.compile(r"[\w.]+")
_CRC_SIZE = 4  # bytes


@cache
def compute_source_checksum(module_path: str) -> int:
    """Return a checksum of a module's source, and of every module of this package that it imports, transitively.

    A kernel can embed constants, types and other kernels from any of them. numba itself checks only the
    file that defines the kernel.
    """
    checksums: dict[str, int] = {}
    pending_paths = [module_path]
    while pending_paths:
        if (path := pending_paths.pop()) not in checksums:
            checksums[path], imported_paths = _scan_module(path)
            pending_paths += imported_paths
    return zlib.crc32(repr((numba.__version__, llvmlite.__version__, sorted(checksums.values()))).encode())


@cache
def _scan_module(path: str) -> tuple[int, list[str]]:
    """Return the checksum of one source file, and the paths of the package's modules that it imports."""
    source = Path(path).read_text("utf-8")
    module_names: list[str] = []
    for dots, parent_name, imported_names in _IMPORT.findall(f"\n{source}"):
        if dots:
            package = Path(path).parents[len(dots) - 1].relative_to(_IMPORT_ROOT)
            parent_name = ".".join([*package.parts, parent_name]).rstrip(".")
        names = _DOTTED_NAME.findall(imported_names)
        module_names += [parent_name, *(f"{parent_name}.{name}" for name in names)] if parent_name else names
    module_paths = _list_package_modules()
    return zlib.crc32(source.encode()), [module_paths[name] for name in module_names if name in module_paths]


@cache
def _list_package_modules() -> dict[str, str]:
    """Map the dotted name of each module of this package to its path."""
    module_paths = {}
    for directory, subdirectories, file_names in os.walk(_IMPORT_ROOT / _PACKAGE_NAME):
        subdirectories[:] = set(subdirectories) - {"__pycache__"}
        package_name = ".".join(Path(directory).relative_to(_IMPORT_ROOT).parts)
        for file_name in file_names:
            if file_name.endswith(".py"):
                module_name = f"{package_name}.{file_name[:-3]}".removesuffix(".__init__")
                module_paths[module_name] = f"{directory}{os.sep}{file_name}"
    return module_paths


class KernelStore:
    """Holds the compiled signatures of one kernel, in place of numba's `IndexDataCacheFile`.

    Each signature has one file, so there is no index for two processes to race on. The file starts with a CRC
    that is seeded with `source_checksum`. A corrupt entry and a stale one therefore both fail the check, before
    anything is unpickled or passed to LLVM, and are overwritten after the next compilation.
    """

    def __init__(self, path_prefix: str, source_checksum: int) -> None:
        self._path_prefix, self._source_checksum = path_prefix, source_checksum

    def load(self, key: object) -> Any:
        """Return the data that was saved under `key`, or None if there is no valid entry."""
        with suppress(OSError):
            entry = memoryview(self._get_path(key).read_bytes())
            if entry[_CRC_SIZE:] and entry[:_CRC_SIZE] == self._compute_crc(entry[_CRC_SIZE:]):
                saved_key, data = pickle.loads(entry[_CRC_SIZE:])
                return data if saved_key == key else None
        return None

    def save(self, key: object, data: object) -> None:
        """Write the entry atomically. Raises `OSError` if the disk is full or read-only."""
        path, payload = self._get_path(key), dumps((key, data))
        temporary_path = path.with_suffix(f".{uuid.uuid4().hex[:16]}")
        try:
            temporary_path.write_bytes(self._compute_crc(payload) + payload)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)

    def _get_path(self, key: object) -> Path:
        return Path(f"{self._path_prefix}.{zlib.crc32(repr(key).encode()):08x}.nbc")

    def _compute_crc(self, payload: bytes | memoryview) -> bytes:
        return zlib.crc32(payload, self._source_checksum).to_bytes(_CRC_SIZE)
