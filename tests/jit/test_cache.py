import ast
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import facestream
from facestream.jit import cache, compiler
from facestream.jit.cache import KernelStore

PACKAGE_DIRECTORY = Path(facestream.__file__).parent
EXAMPLE_MODULES = {
    "base.py": "VALUE = 1\n",
    "derived.py": "from . import (\n    base,\n)\n\nVALUE = 10 * base.VALUE\n",
    "unrelated.py": "",
    "kernels.py": f"""
import numpy as np
from {compiler.__name__} import {compiler.jit_kernel.__name__} as jit, {compiler.jit_shared.__name__} as jit_shared
from facestream.example.derived import VALUE

@jit_shared
def get_value():
    return VALUE

@jit
def get_inlined_value():
    return get_value()

@jit
def add_value(values):
    return np.argmax(values) + get_inlined_value()

@jit
def negate_value():
    return -get_inlined_value()
""",
}
SCRIPT = """
import numba, numpy as np
from facestream.example.kernels import add_value, get_value
print(get_value(), add_value(np.arange(3)), len(add_value.stats.cache_hits), int(numba.config.DISABLE_JIT))
"""
# The first process inlines a cached kernel, and the second must still resolve the shared kernel that it calls.
INLINING_SCRIPT = "from facestream.example.kernels import negate_value; print(negate_value())"


def test_kernels_are_recompiled_only_when_stale_or_corrupt(tmp_path):
    shutil.copytree(PACKAGE_DIRECTORY, tmp_path / "facestream", ignore=shutil.ignore_patterns("__pycache__", "*.npz"))
    (example_directory := tmp_path / "facestream/example").mkdir()
    for name, source in EXAMPLE_MODULES.items():
        (example_directory / name).write_text(source)

    def run_script(script=SCRIPT, **variables):
        """Return both kernels' results, the cache hit count, and the host program's DISABLE_JIT."""
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | variables
        return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path, env=environment, text=True)

    assert run_script(NUMBA_DISABLE_JIT="1") == "10 12 0 1\n"
    (example_directory / "unrelated.py").write_text("VALUE = 5\n")
    assert run_script() == "10 12 1 0\n"
    (example_directory / "base.py").write_text("VALUE = 2\n")
    assert run_script() == "20 22 0 0\n"
    entry_paths = list(tmp_path.rglob("*.nbc"))
    assert len(entry_paths) == 4  # stale entries were overwritten
    for path in entry_paths:
        with path.open("r+b") as file:
            file.seek(512)
            file.write(bytes(512))
    assert run_script() == "20 22 0 0\n"
    assert [run_script(INLINING_SCRIPT) for _ in range(2)] == ["-20\n"] * 2


def test_every_corruption_of_an_entry_is_a_cache_miss(tmp_path):
    store = KernelStore(str(tmp_path / "kernel"), source_checksum=0)
    store.save("key", b"machine code")
    (path,) = tmp_path.iterdir()
    entry = path.read_bytes()
    for index, value in enumerate(entry):
        for corrupt_entry in entry[:index], bytes(index), entry[:index] + bytes([value ^ 1]) + entry[index + 1 :]:
            path.write_bytes(corrupt_entry)
            assert store.load("key") is None
    store.save("key", b"machine code")
    assert (store.load("key"), store.load("other key")) == (b"machine code", None)


def list_imported_modules(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def find_module_path(name):
    try:
        return (spec := find_spec(name)) and spec.origin
    except ModuleNotFoundError:  # the name is an attribute of a module
        return None


def test_import_scan_agrees_with_the_parser():
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        names = [name for name in list_imported_modules(path) if name.split(".")[0] == "facestream"]
        assert set(cache._scan_module(str(path))[1]) >= set(map(find_module_path, names)) - {None}, path
