"""Compares an emulated platform's results with the host's. Each check prints and returns whether it passed."""

import json
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from tests.scenes import DEMO_CLIP
from tests.synthetic_skin import create_marked_face
from tools.platforms.emulators import HOST_PYTHON, Interpreter

KERNEL_TESTS = [
    "tests/inference/test_integers.py",
    "tests/inference/test_network.py",
    "tests/imaging/test_luma.py",
    "tests/tracking/test_kernels.py",
    "tests/contour/test_hill_climbing.py",
]
FILE_HANDLING_TESTS = [
    "tests/api",
    "tests/cli/test_batch.py",
    "tests/cli/test_invalid_input.py",
    "tests/cli/test_io_errors.py",
    "tests/cli/test_outputs.py",
    "tests/cli/test_resume.py",
    "tests/cli/test_skin_directories.py",
    "tests/formats",
    "tests/output",
    "--deselect=tests/cli/test_io_errors.py::test_fresh_install",  # compiles every kernel three more times
]
# Floating-point sums are reassociated differently for each vector width, and the tracker feeds back its results.
# On one x86-64 processor, SSE2 and AVX2 kernels differ by up to half of this.
MAX_POSITION_DIFFERENCE = 1.0  # pixels


def compare_networks(emulated: Interpreter) -> bool:
    """Every output of every bundled network must have the same bits."""
    expected, actual = _collect_outputs(
        emulated, ["-m", "tools.platforms.network_outputs"], lambda directory: dict(np.load(directory / "outputs.npz"))
    )
    unequal_count = sum(np.count_nonzero(actual[name] != outputs) for name, outputs in expected.items())
    output_count = sum(outputs.size for outputs in expected.values())
    summary = f"{unequal_count} of {output_count} outputs of {len(expected)} networks differ"
    return _report_result(emulated, summary, unequal_count == 0)


def compare_track(emulated: Interpreter) -> bool:
    """`track` must write the same rows, with nearly the same positions."""
    expected, actual = _collect_outputs(
        emulated,
        ["-m", "facestream", "track", "clip.mp4"],
        lambda directory: pd.read_csv(directory / "clip.tracked.csv"),
        lambda directory: shutil.copy(DEMO_CLIP, directory / "clip.mp4"),
    )
    key_columns = ["frame", "time_s", "face_id", "status"]
    has_same_rows = actual[key_columns].equals(expected[key_columns])
    differences = (actual.filter(regex="_[xy]$") - expected.filter(regex="_[xy]$")).abs().stack()
    summary = f"track wrote {len(actual)} rows, {'the same as' if has_same_rows else 'other than'} the host's; "
    summary += f"positions differ by {differences.mean():.3f} px on average and {differences.max():.3f} px at most"
    return _report_result(emulated, summary, has_same_rows and differences.max() <= MAX_POSITION_DIFFERENCE)


def compare_skin(emulated: Interpreter) -> bool:
    """`skin` must find as many wrinkles and lesions in a portrait with drawn marks."""

    def count_marks(directory: Path) -> dict[str, int]:
        record = json.loads((directory / "skin.jsonl").read_text("utf-8"))
        return {name: len(record[name]) for name in ("wrinkles", "lesions")}

    expected, actual = _collect_outputs(
        emulated,
        ["-m", "facestream", "skin", "portrait.png", "--json", "skin.jsonl"],
        count_marks,
        lambda directory: Image.fromarray(create_marked_face()[..., ::-1]).save(directory / "portrait.png"),
    )
    return _report_result(emulated, f"skin found {actual}, and {expected} on the host", actual == expected)


def run_tests(emulated: Interpreter, pytest_arguments: Sequence[str]) -> bool:
    exit_status = emulated.run_python("-m", "pytest", "-q", "-rs", "-p", "no:cacheprovider", *pytest_arguments)
    return _report_result(emulated, f"pytest ended with status {exit_status}", exit_status == 0)


def _collect_outputs(
    emulated: Interpreter,
    arguments: Sequence[str],
    read_outputs: Callable[[Path], Any],
    write_inputs: Callable[[Path], object] = lambda _: None,
) -> list[Any]:
    """Run Python with `arguments` on the host and then emulated, each in a new directory. Return both outputs."""
    outputs = []
    for interpreter in (HOST_PYTHON, emulated):
        with tempfile.TemporaryDirectory() as directory:
            write_inputs(Path(directory))
            if exit_status := interpreter.run_python(*arguments, working_directory=Path(directory)):
                raise SystemExit(f"{interpreter.name}: python {' '.join(arguments)} ended with status {exit_status}")
            outputs.append(read_outputs(Path(directory)))
    return outputs


def _report_result(emulated: Interpreter, summary: str, has_passed: bool) -> bool:
    print(f"{'PASSED' if has_passed else 'FAILED'} {emulated.name}: {summary}", flush=True)
    return has_passed
