"""Time per frame where the search for new faces matters most, compared with MediaPipe: no face, and four faces."""

import os
import sys
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import av
import cv2
import numpy as np

from tools.benchmark import baselines
from tools.benchmark.inputs import write_looped_clip
from tools.benchmark.measurement import FACESTREAM, measure_command
from tools.synthetic_video import CIF, add_noise, write_video
from tools.tables import print_table

PHOTO_COUNT, SHOT_FRAME_COUNT, SHORT_FRAME_COUNT = 4, 300, 30
PAN_SPEED = 2  # pixels per frame
TILED_CLIPS = ("akiyo_cif.mp4", "talking_face.mp4", "claire_qcif.mp4", "miss_am_qcif.mp4")
ROUND_COUNT = 3


def generate_faceless_frames(photos: list[Path], pan_speed: int) -> Iterator[np.ndarray]:
    """Yield one shot of each photo, with sensor noise. The camera pans to and fro at `pan_speed`."""
    rng, (width, height) = np.random.default_rng(0), CIF
    for photo in photos:
        image = cv2.resize(cv2.imread(str(photo)), (640, 480), interpolation=cv2.INTER_AREA)
        max_left = image.shape[1] - width
        for index in range(SHOT_FRAME_COUNT):
            left = abs((max_left // 2 + pan_speed * index) % (2 * max_left) - max_left)
            yield add_noise(image[left // 2 : left // 2 + height, left : left + width], rng)


def generate_tiled_frames(clips: list[Path]) -> Iterator[np.ndarray]:
    """Yield a 720p call with one of four clips in each quarter. A short clip is looped."""

    def read_tiles(clip: Path) -> Iterator[np.ndarray]:
        with av.open(clip) as container:
            for frame in islice(cycle(container.decode(video=0)), SHOT_FRAME_COUNT):
                tile = frame.to_ndarray(format="bgr24", width=440, height=360)
                yield np.pad(tile, ((0, 0), (100, 100), (0, 0)))

    for tiles in zip(*map(read_tiles, clips), strict=True):
        yield np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])


def measure_frame_time(clip: Path, frame_count: int, prefix: list[object], *suffix: object) -> float:
    """Return the milliseconds of CPU time per frame of the command `*prefix CLIP *suffix`, less its start-up."""

    def measure_cpu_time(looped_clip: Path) -> float:
        start = os.times()
        measure_command(*prefix, looped_clip, *suffix)
        return os.times().children_user + os.times().children_system - start.children_user - start.children_system

    clips = [write_looped_clip(clip, count) for count in (SHORT_FRAME_COUNT, frame_count)]
    short_time, long_time = np.min([list(map(measure_cpu_time, clips)) for _ in range(ROUND_COUNT)], axis=0)
    return 1000 * (long_time - short_time) / (frame_count - SHORT_FRAME_COUNT)


def run_benchmark(data: Path, peer_python: Path | None) -> None:
    photos = sorted((data / "no_faces").iterdir())
    photos = photos[:: len(photos) // PHOTO_COUNT][:PHOTO_COUNT]
    tiled_frames = generate_tiled_frames([data / "clips" / name for name in TILED_CLIPS])
    cases = {  # the frames, how many are timed, and MediaPipe's number of faces
        "CIF, no face, fixed camera": (generate_faceless_frames(photos, 0), PHOTO_COUNT * SHOT_FRAME_COUNT, 1),
        "CIF, no face, moving camera": (generate_faceless_frames(photos, PAN_SPEED), PHOTO_COUNT * SHOT_FRAME_COUNT, 1),
        "720p, four faces": (tiled_frames, SHOT_FRAME_COUNT, 4),
    }
    rows = []
    for index, (name, (frames, frame_count, face_count)) in enumerate(cases.items()):
        clip = write_video(Path(f"scene{index}.mp4"), frames, crf=23)
        track_ms = measure_frame_time(clip, 4 * frame_count, [*FACESTREAM, "track"], "--csv", "out.csv", "--overwrite")
        decode_ms = measure_frame_time(clip, 4 * frame_count, [sys.executable, baselines.__file__, "decode"])
        peer_command = [peer_python, baselines.__file__, "mediapipe"]
        peer_ms = measure_frame_time(clip, frame_count, peer_command, face_count) if peer_python else np.nan
        rows.append(
            [name, track_ms, peer_ms, decode_ms, peer_ms / track_ms, (peer_ms - decode_ms) / (track_ms - decode_ms)]
        )
    print_table(["video", "`track`", "MediaPipe", "decoding alone", "ratio", "ratio less decoding"], rows)
