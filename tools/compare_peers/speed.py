"""Wall-clock time per frame of each tracker on one core, from file to results, without start-up."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tools.benchmark.inputs import START_FRAME_COUNT, write_looped_clip
from tools.benchmark.measurement import measure_command
from tools.compare_peers.trackers import TrackerRunner
from tools.tables import print_table

# Faster programs get longer clips, so that the noise of their start-up has no more weight.
LENGTH_FACTORS = {"facestream": 5, "mediapipe": 1, "dlib": 1, "decode": 5}
_NAMES = {"facestream": "facestream", "mediapipe": "MediaPipe", "dlib": "dlib", "decode": "decoding alone"}


class TrackerTimes(NamedTuple):
    frame_ms: float
    start_seconds: float


def measure_trackers(
    runner: TrackerRunner, trackers: Sequence[str], clip: Path, frame_count: int, round_count: int
) -> dict[str, TrackerTimes]:
    """Loop `clip` to a multiple of `frame_count` frames, and return each tracker's best times of `round_count` runs."""
    frame_counts = [LENGTH_FACTORS[tracker] * frame_count for tracker in trackers]
    videos = {count: write_looped_clip(clip, count) for count in {START_FRAME_COUNT, frame_count, *frame_counts}}
    # This also fills the kernel cache.
    if np.mean([bool(faces) for faces in runner.track_faces("facestream", videos[frame_count])]) < 0.9:
        raise SystemExit(f"{clip}: facestream must find a face in at least 90% of the frames")
    commands = [
        runner.build_command(tracker, videos[count])
        for tracker, long_count in zip(trackers, frame_counts, strict=True)
        for count in (START_FRAME_COUNT, long_count)
    ]
    rounds = [[measure_command(*command).seconds for command in commands] for _ in range(round_count)]
    short_seconds, long_seconds = np.min(rounds, axis=0).reshape(-1, 2).T
    milliseconds = 1000 * (long_seconds - short_seconds) / np.subtract(frame_counts, START_FRAME_COUNT)
    return dict(zip(trackers, map(TrackerTimes, milliseconds, short_seconds), strict=True))


def print_frame_times(times_by_clip: dict[str, dict[str, TrackerTimes]]) -> None:
    """Print the milliseconds per frame, and MediaPipe's over facestream's, with and without decoding."""
    rows = []
    for clip_name, times in times_by_clip.items():
        own_ms, peer_ms, decode_ms = (times[tracker].frame_ms for tracker in ("facestream", "mediapipe", "decode"))
        ratios = peer_ms / own_ms, (peer_ms - decode_ms) / (own_ms - decode_ms)
        rows.append([clip_name, *(f"{time.frame_ms:.3f}" for time in times.values()), *ratios])
    print_table(["clip", *map(_NAMES.get, times), "ratio", "ratio less decoding"], rows, decimals=1)
