"""Shares the first run's compilation with a second process, since numba compiles on one thread."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from facestream.background import count_usable_cores
from facestream.jit.compiler import notify_on_compilation
from facestream.tracking import warm_up


@contextmanager
def compile_on_spare_core() -> Iterator[None]:
    """At the first kernel cache miss, start a process that compiles the kernels which the warm-up reaches last.

    Nothing waits for that process: whatever it has not cached in time is compiled here. It is killed on exit.
    """
    with ExitStack() as stack:

        def start_compiler_if_core_is_spare() -> None:
            if count_usable_cores() > 1:
                with suppress(OSError):
                    stack.callback(_kill_process, _start_compiler())

        with notify_on_compilation(start_compiler_if_core_is_spare):
            yield


def _start_compiler() -> "subprocess.Popen[bytes]":
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command, null = [sys.executable, "-P", "-m", warm_up.__name__], subprocess.DEVNULL  # -P: not the working directory
    return subprocess.Popen(command, stdin=null, stdout=null, stderr=null, env=environment)


def _kill_process(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.wait()
