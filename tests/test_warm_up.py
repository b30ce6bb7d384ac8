"""A kernel that is missing from the warm-up stalls a first live run for seconds."""

import subprocess
import sys

import cv2
import pytest
from numba.core import event

from facestream.app import compilation
from tests import clips
from tests.scenes import load_portrait

SCRIPT = """
from pathlib import Path
from facestream.jit.dispatcher import KernelCache
from facestream.output.paths import OutputOptions
from facestream.config import LAYERS, DecodeOptions, OutputType, SkinOptions, TrackingOptions
from facestream.render.renderer import OverlayRenderer
from facestream.app.job import Job
from facestream.cancellation import CancellationToken

names = {"video": "a.mp4", "coded": "b.mp4", "csv": "a.csv", "mask": "a.y4m"}
files = {OutputType(output_type): Path(name) for output_type, name in names.items()}
tracking_options = TrackingOptions(max_faces=2, skin=SkinOptions(True, True))
job = Job(tracking_options, OutputOptions(files, layers=LAYERS, hud=True), CancellationToken())
job.warm_up(with_display=True)
KernelCache.load_overload = lambda cache, *_: print(cache)
renderer = OverlayRenderer(set(LAYERS), show_likelihood=True)
with job.open_source("clip.mp4", DecodeOptions()) as source:
    render_frame = lambda result: renderer.render_frame(result, job.pipeline.tracker, (90, 60), "bgra")
    summary = job.process_frames(source, iter(source), render_frame)
print(summary.face_frame_count, summary.keyframe_count - summary.small_keyframe_count)
"""


def test_no_kernel_is_loaded_after_warm_up(working_directory):
    clips.write_clip(working_directory / "clip.mp4", [cv2.resize(load_portrait(), None, fx=2.5, fy=2.5)] * 9)
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True) == "9 2\n"


@pytest.fixture
def compiler_processes(monkeypatch):
    processes, start_compiler = [], compilation._start_compiler

    def record_process():
        processes.append(start_compiler())
        return processes[-1]

    monkeypatch.setattr(compilation, "_start_compiler", record_process)
    return processes


@pytest.mark.parametrize(("core_count", "miss_count", "process_count"), [(2, 0, 0), (1, 1, 0), (2, 2, 1)])
def test_cache_miss_starts_one_compiler_on_a_spare_core(
    monkeypatch, compiler_processes, core_count, miss_count, process_count
):
    monkeypatch.setattr(compilation, "count_usable_cores", lambda: core_count)
    with compilation.compile_on_spare_core():
        for _ in range(miss_count):
            with event.trigger_event("numba:compile"):
                pass
    assert [process.returncode is not None for process in compiler_processes] == [True] * process_count


def test_compiler_ignores_modules_in_the_working_directory(working_directory):
    (working_directory / "numpy.py").write_text("raise SystemExit(1)")
    assert compilation._start_compiler().wait() == 0
