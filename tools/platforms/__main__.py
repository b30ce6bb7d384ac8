"""Check facestream on other platforms, from x86-64 Linux. docs/platforms.md lists what must be installed."""

import argparse
import sys
from pathlib import Path

from tools.platforms import checks, instructions
from tools.platforms.emulators import REPOSITORY_ROOT, create_qemu_python, create_wine_python

parser = argparse.ArgumentParser(prog="python -m tools.platforms", description=__doc__)
parser.add_argument(
    "check",
    choices=["arm", "windows", "instructions"],
    help="run under QEMU, run under Wine, or count the instructions of the inner loops",
)
parser.add_argument(
    "--directory",
    type=Path,
    default=REPOSITORY_ROOT / "build/platforms",
    help="keeps the emulated installations and their compiled kernels between runs; default: build/platforms",
)
arguments = parser.parse_args()
directory = arguments.directory.resolve() / arguments.check
match arguments.check:
    case "arm":
        apple_m1, cortex_a72 = (create_qemu_python(directory, cpu_name) for cpu_name in ("apple-m1", "cortex-a72"))
        results = [
            checks.compare_networks(apple_m1),
            checks.compare_networks(cortex_a72),
            checks.compare_track(apple_m1),
            checks.run_tests(apple_m1, checks.KERNEL_TESTS),
        ]
    case "windows":
        windows = create_wine_python(directory)
        results = [
            checks.compare_networks(windows),
            checks.compare_track(windows),
            checks.compare_skin(windows),
            checks.run_tests(windows, checks.FILE_HANDLING_TESTS),
        ]
    case "instructions":
        instructions.print_instruction_counts()
        results = []
sys.exit(not all(results))
