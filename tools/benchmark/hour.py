"""The time of `parameters` and `report` on an hour of CIF, compared with that of tracking it."""

import json
from itertools import cycle
from pathlib import Path

from facestream.formats.digest import compute_digest
from tools.benchmark.inputs import FRAME_RATE, START_FRAME_COUNT, Workload
from tools.benchmark.measurement import measure_facestream
from tools.tables import print_table

HOUR_FRAME_COUNT, TRACKED_FRAME_COUNT = 3600 * FRAME_RATE, 12_000
COMMANDS = {
    "`parameters`": "parameters hour.csv",
    "`parameters`, edited CSV": "parameters edited.csv",
    "`report`": "report hour.csv",
    "`report`, edited CSV": "report edited.csv",
    "`report --stats --source`": "report hour.csv --stats hour.stats.csv --source {clip}",
}


def repeat_rows(source: str, target: str, frame_count: int) -> None:
    """Repeat a CSV that has one row per frame, with new frame numbers and times."""
    header, *lines = Path(source).read_text().splitlines(keepends=True)
    with Path(target).open("w") as file:
        file.write(header)
        for frame, line in zip(range(frame_count), cycle(lines)):
            file.write(f"{frame},{frame / FRAME_RATE:.6f},{line.split(',', 2)[2]}")


def run_benchmark(workload: Workload) -> None:
    frame_count, tracked_count = workload.scale_count(HOUR_FRAME_COUNT), workload.scale_count(TRACKED_FRAME_COUNT)
    clip = workload.get_clip("CIF", tracked_count)
    start_seconds, seconds = (
        measure_facestream("track", video, "--csv", "a.csv", repeat_count=2).seconds
        for video in (workload.get_clip("CIF", START_FRAME_COUNT), clip)
    )
    track_seconds = start_seconds + (seconds - start_seconds) * frame_count / (tracked_count - START_FRAME_COUNT)

    measure_facestream("track", workload.get_clip("CIF", START_FRAME_COUNT), "--stats", "stats.csv")
    for source, target in ("a.csv", "hour.csv"), ("a.csv", "edited.csv"), ("stats.csv", "hour.stats.csv"):
        repeat_rows(source, target, frame_count)
    metadata = json.loads(Path("a.csv.json").read_text()) | {"frames": frame_count}
    metadata["outputs"]["csv"]["digest"] = compute_digest(Path("hour.csv"), sampled=False)
    for name in "hour.csv.json", "edited.csv.json":
        Path(name).write_text(json.dumps(metadata))
    Path("edited.csv").write_text(Path("edited.csv").read_text(), newline="\r\n")  # as a spreadsheet saves it

    rows, hour_clip = [["`track --csv`", track_seconds, 100.0]], workload.get_clip("CIF", frame_count)
    for name, command in COMMANDS.items():
        seconds = measure_facestream(*command.format(clip=hour_clip).split(), repeat_count=2).seconds
        rows.append([name, seconds, 100 * seconds / track_seconds])
    print_table(["an hour of CIF", "s", "% of tracking"], rows, decimals=1)
