"""Rates on two cores, compared with those on one."""

import filecmp
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from tools.benchmark.inputs import START_FRAME_COUNT, Workload
from tools.benchmark.measurement import measure_facestream
from tools.datasets import read_labels
from tools.tables import print_table

FRAME_COUNTS = {"720p": 1920, "1080p": 960}
PORTRAIT_COUNT, ROUND_COUNT = 100, 2


def measure_seconds(output_option: str, *arguments: object) -> np.ndarray:
    """Return the best seconds on one core, on two, and for each of two simultaneous runs on one core each.

    The three alternate. The outputs of the first two are named cores1 and cores2.
    """

    def measure_run(output_name: str, **options: int) -> float:
        return measure_facestream(*arguments, output_option, output_name, **options).seconds

    rounds = []
    with ThreadPoolExecutor() as executor:
        for _ in range(ROUND_COUNT):
            seconds = [measure_run(f"cores{cores}", cores=cores) for cores in (1, 2)]
            runs = [executor.submit(measure_run, f"cores_separate{index}", first_core=index) for index in range(2)]
            rounds.append([*seconds, np.mean([run.result() for run in runs]) / 2])
    return np.min(rounds, axis=0)


def create_row(name: str, item_count: int, seconds: np.ndarray, output_name: str = "") -> list:
    is_identical = filecmp.cmp(Path("cores1", output_name), Path("cores2", output_name), shallow=False)
    return [name, *np.round(item_count / seconds[:2], 1), *(seconds[0] / seconds[1:]), "yes" if is_identical else "no"]


def run_benchmark(workload: Workload) -> None:
    rows = []
    for size_name, frame_count in FRAME_COUNTS.items():
        frame_count = workload.scale_count(frame_count)
        short_seconds, long_seconds = (
            measure_seconds("--csv", "track", workload.get_clip(size_name, count))
            for count in (START_FRAME_COUNT, START_FRAME_COUNT + frame_count)
        )
        rows.append(create_row(f"`track --csv`, {size_name} frames", frame_count, long_seconds - short_seconds))
    for path in Path().glob("cores*"):
        path.unlink()

    Path("portraits").mkdir()
    photo_count = workload.scale_count(PORTRAIT_COUNT)
    for index, label in enumerate(islice(cycle(read_labels(workload.data, "portraits")), photo_count)):
        shutil.copy(workload.data / label["path"], f"portraits/{index}.jpg")
    seconds = measure_seconds("--out-dir", "skin", "portraits")
    rows.append(create_row(f"`skin`, {photo_count} portraits, with start-up", photo_count, seconds, "skin.jsonl"))
    print_table(["per second", "one core", "two cores", "ratio", "of two separate runs", "same bytes"], rows)
