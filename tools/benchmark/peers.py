"""Time per frame on talking heads, start-up and the first run's compilation, compared with MediaPipe."""

import os
from pathlib import Path
from unittest.mock import patch

from tools.benchmark.inputs import LOOP_FRAME_COUNT, START_FRAME_COUNT, Workload, write_looped_clip
from tools.benchmark.measurement import measure_command
from tools.compare_peers.speed import measure_trackers, print_frame_times
from tools.compare_peers.trackers import TrackerRunner
from tools.tables import print_table

CLIP_NAMES = ("akiyo_cif.mp4", "talking_face.mp4")
FRAME_COUNT, ROUND_COUNT = 1000, 3  # for MediaPipe; the faster programs get more frames


def run_benchmark(workload: Workload, peer_python: Path) -> None:
    runner = TrackerRunner(peer_python)
    clips = {name: workload.data / "clips" / name for name in CLIP_NAMES}
    clips[f"{workload.source.name} at CIF"] = workload.get_clip("CIF", LOOP_FRAME_COUNT)
    counts = START_FRAME_COUNT + workload.scale_count(FRAME_COUNT), workload.scale_count(ROUND_COUNT)
    times = {
        name: measure_trackers(runner, ["facestream", "mediapipe", "decode"], clip, *counts)
        for name, clip in clips.items()
    }
    print_frame_times(times)

    own_seconds, peer_seconds = (times[CLIP_NAMES[0]][tracker].start_seconds for tracker in ("facestream", "mediapipe"))
    command = runner.build_command("facestream", write_looped_clip(clips[CLIP_NAMES[0]], START_FRAME_COUNT))
    rows = {"Start-up, with 30 frames": own_seconds}
    for core_count, name in (1, "The first run's compilation"), (2, "The same on two cores"):
        with patch.dict(os.environ, NUMBA_CACHE_DIR=str(Path(f"empty{core_count}").absolute())):
            rows[name] = measure_command(*command, cores=core_count).seconds - own_seconds
    print_table(
        ["", "s", "MediaPipe's start-up, s", "ratio"],
        [[name, seconds, peer_seconds, seconds / peer_seconds] for name, seconds in rows.items()],
    )
