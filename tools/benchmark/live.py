"""Dropped frames, delay, CPU use and memory of `facestream live`.

A 720p clip at 30 frames per second simulates the camera. Needs Xvfb.
"""

import csv
import os
import subprocess
import time
from pathlib import Path

import numpy as np

from tools.benchmark.inputs import FRAME_RATE, LOOP_FRAME_COUNT, SIZES, write_looped_clip, write_scaled_clip
from tools.benchmark.measurement import FACESTREAM
from tools.desktop import start_virtual_desktop
from tools.tables import print_table


def sample_process_usage(pid: int) -> tuple[float, float, float]:
    """Return the monotonic time, and the CPU seconds and resident megabytes of process `pid`."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    cpu_seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return time.monotonic(), cpu_seconds, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def measure_live_run(camera: Path, environment: dict[str, str], *options: str) -> list:
    """Run `facestream live` and return one table row, which compares the first and last fifth of the run."""
    command = [*FACESTREAM, "live", camera, "--stats", "stats.csv", "--overwrite", *options]
    with subprocess.Popen(command, cwd=camera.parent, env=environment, stderr=subprocess.PIPE) as process:
        process.stderr.readline()  # the camera is open
        samples = []
        while process.poll() is None:
            samples.append(sample_process_usage(process.pid))
            time.sleep(0.5)
    with (camera.parent / "stats.csv").open() as file:
        dropped, delays = np.array([(row["dropped"], row["delay_ms"]) for row in csv.DictReader(file)], float).T
    samples = np.array(samples[2:-3])
    seconds, cpu_seconds, _ = samples[-1] - samples[0]

    def format_first_and_last_fifth(values: np.ndarray, percent: float) -> str:
        return " to ".join(f"{np.percentile(part, percent):.1f}" for part in np.array_split(values, 5)[::4])

    dropped_percent = 100 * dropped.sum() / (dropped.sum() + len(dropped))
    statistics = (
        dropped_percent,
        np.percentile(delays, 95),
        format_first_and_last_fifth(delays, 95),
        100 * cpu_seconds / seconds,
    )
    return [len(delays), *statistics, format_first_and_last_fifth(samples[:, 2], 50)]


def run_benchmark(source: Path, seconds: int) -> None:
    clip = write_scaled_clip(source, SIZES["720p"], LOOP_FRAME_COUNT, Path("clip.mp4"))
    long_clip, short_clip = write_looped_clip(clip, seconds * FRAME_RATE), write_looped_clip(clip, 24 * FRAME_RATE)
    runs = {
        "window": (long_clip,),
        "window, recording": (short_clip, "-o", "out.mp4"),
        "window, skin analysis": (short_clip, "--wrinkles", "--acne"),
        "window, every layer and skin": (short_clip, "--layers", "all", "--wrinkles", "--acne"),
        "no window": (short_clip, "--no-show", "--csv", "out.csv"),
        "no window, one face at most": (short_clip, "--no-show", "--max-faces", "1"),
    }
    with start_virtual_desktop() as desktop:
        rows = [
            [name, *measure_live_run(camera, desktop.environment, *options)]
            for name, (camera, *options) in runs.items()
        ]
    print_table(["run", "frames", "dropped %", "delay ms", "early and late", "processor %", "MB, early and late"], rows)
