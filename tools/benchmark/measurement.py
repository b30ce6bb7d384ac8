"""Runs a command on a given number of cores, and measures it."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
from numba.core.registry import cpu_target

FACESTREAM = [sys.executable, "-m", "facestream"]
_CORES = sorted(os.sched_getaffinity(0))
_REPORTED_FEATURES = ("avx2", "avxvnni", "avx512vnni", "dotprod")
# A child inherits its parent's peak memory figure, so a small intermediate process starts the command.
_MEASUREMENT_SCRIPT = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start_time, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)
"""


class Measurement(NamedTuple):
    seconds: float
    megabytes: float
    cpu_seconds: float


def parse_absolute_path(name: str) -> Path:
    """Parse a path argument, so that it stays valid in a temporary working directory."""
    return Path(name).absolute()


@contextmanager
def pin_to_one_core() -> Iterator[None]:
    cv2.setNumThreads(1)
    os.sched_setaffinity(0, _CORES[:1])
    try:
        yield
    finally:
        os.sched_setaffinity(0, _CORES)


def describe_machine() -> str:
    """Return the processor's name and the instructions that the networks use."""
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    _, cpu_name, features = cpu_target.target_context.codegen().magic_tuple()
    extensions = [feature for feature in _REPORTED_FEATURES if f"+{feature}" in features.split(",")]
    processor = f"{name[1] if name else platform.machine()} ({', '.join([cpu_name, *extensions])})"
    return f"{processor}, {len(_CORES)} cores, Python {platform.python_version()}"


def measure_command(*command: object, cores: int = 1, first_core: int = 0, repeat_count: int = 1) -> Measurement:
    """Return the times and the peak memory of the fastest of `repeat_count` runs."""
    core_list = ",".join(map(str, _CORES[first_core % len(_CORES) :][:cores]))
    arguments = ["taskset", "--cpu-list", core_list, sys.executable, "-c", _MEASUREMENT_SCRIPT, *map(str, command)]
    outputs = (subprocess.check_output(arguments) for _ in range(repeat_count))
    return min(Measurement(*map(float, text.split())) for text in outputs)


def measure_facestream(*arguments: object, **options: int) -> Measurement:
    """Measure a command of facestream, which may replace its outputs. `options` are those of `measure_command`."""
    return measure_command(*FACESTREAM, *arguments, "--overwrite", **options)
