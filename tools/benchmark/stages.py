"""Mean time per frame of each stage of `track --csv`."""

from pathlib import Path

from facestream.formats.stats_csv import read_stage_timings
from tools.benchmark.inputs import Workload
from tools.benchmark.measurement import measure_facestream
from tools.tables import print_table

REPORTED_STAGES = ("decode", "detect", "locate", "contour", "export")
FRAME_COUNTS = {"CIF": 4800, "720p": 960, "1080p": 480}


def run_benchmark(workload: Workload) -> None:
    rows = []
    for size_name, frame_count in FRAME_COUNTS.items():
        clip = workload.get_clip(size_name, workload.scale_count(frame_count))
        measure_facestream("track", clip, "--csv", "a.csv", "--stats", "stats.csv")
        means = {stage: column.mean() for stage, column in read_stage_timings(Path("stats.csv"))[1].items()}
        rows.append([size_name, *map(means.get, REPORTED_STAGES), sum(means.values())])
    print_table(["video", *REPORTED_STAGES, "all"], rows, decimals=3)
