"""Fuzz tests: a damaged input gives a result or a one-line error, and never a traceback."""

import os

import cv2
import numpy as np
import pytest

from tests import clips
from tests.scenes import create_background, create_face_transform, paste_head
from tests.synthetic_skin import create_marked_face

COPY_COUNT = int(os.environ.get("FACESTREAM_DAMAGED_COPIES", "32"))  # of each of the 16 files
VIDEO_OPTIONS = {
    "a.mp4": {"audio_codec": "aac"},
    "a.mkv": {"audio_codec": "pcm_s16le"},
    "a.ts": {"audio_codec": "aac"},
    "a.avi": {"codec": "mpeg4", "audio_codec": "mp2"},
    "a.webm": {"codec": "libvpx-vp9"},
    "a.h264": {},
    "a.y4m": {"codec": "rawvideo"},
    "a.gif": {"codec": "gif", "pixel_format": "rgb8"},
}


def write_damaged_copies(path):
    original, rng = path.read_bytes(), np.random.default_rng(list(path.name.encode()))
    for copy_index in range(COPY_COUNT):
        content = bytearray(original)
        # Headers are short and matter most, so the offsets are biased towards both ends.
        offsets = (len(content) * rng.beta(0.4, 0.6, rng.integers(1, 9))).astype(int) % len(content)
        match copy_index % 4:
            case 0:
                del content[offsets[0] :]
            case 1:
                del content[offsets[0] : offsets[0] + rng.integers(1, 400)]
            case 2:
                content[offsets[0] : offsets[0] + 60] = rng.choice([0, 255]).item().to_bytes() * 60
            case 3:
                for offset in offsets:
                    content[offset] ^= 1 << rng.integers(8)
        path.write_bytes(content)
        yield copy_index


def assert_result_or_one_line(completed, copy_index):
    assert completed.exit_code == 0 or (completed.exit_code, len(completed.stderr.splitlines())) == (1, 1), (
        copy_index,
        completed.stderr,
    )


def assert_handles_damage(run_command, path, arguments):
    """The command accepts the intact file, and rejects at least one damaged copy."""
    assert run_command(*arguments).exit_code == 0
    failure_count = 0
    for copy_index in write_damaged_copies(path):
        completed = run_command(*arguments, "--overwrite")
        assert_result_or_one_line(completed, copy_index)
        failure_count += completed.exit_code
    assert failure_count


def render_small_frames():
    return [paste_head(create_background((128, 96)), create_face_transform(60 + step + 48j, 22)) for step in range(8)]


@pytest.mark.parametrize("name", VIDEO_OPTIONS)
def test_damaged_video_gives_a_result_or_one_line(run_track, working_directory, name):
    failure_count = 0
    for copy_index in write_damaged_copies(
        clips.write_clip(working_directory / name, render_small_frames(), **VIDEO_OPTIONS[name])
    ):
        completed = run_track(name, "--csv", "b.csv", "-o", "b.mp4")
        assert_result_or_one_line(completed, copy_index)
        assert "cannot be written" not in completed.stderr, copy_index
        if (working_directory / "b.csv").exists():
            assert len(clips.read_rows(working_directory / "b.csv")) == len(
                clips.read_video(working_directory / "b.mp4")[0]
            ), copy_index
        for output in working_directory.glob("b.*"):
            output.unlink()
        failure_count += completed.exit_code
    assert 0 < failure_count < COPY_COUNT


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tiff"])
def test_damaged_photo_gives_a_result_or_one_line(run_command, working_directory, name):
    cv2.imwrite(name, create_marked_face()[330:420, 150:260])
    assert_handles_damage(run_command, working_directory / name, ["skin", name, "--crop", "--json", "b.jsonl"])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("a.csv", ["track", "a.mp4", "--replay", "a.csv", "-o", "b.y4m", "--mask", "m.y4m", "--qp-map", "q.txt"]),
        ("a.csv", ["track", "a.mp4", "--anchors", "a.csv", "--csv", "b.csv"]),
        ("a.csv", ["parameters", "a.csv", "--mpeg4", "b.csv"]),
        ("a.csv.json", ["report", "a.csv", "--source", "a.mp4"]),
    ],
    ids=["replay", "anchors", "parameters", "report"],
)
def test_damaged_csv_gives_a_result_or_one_line(run_command, working_directory, name, arguments):
    run_command("track", clips.write_clip(working_directory / "a.mp4", render_small_frames()), "--csv", "a.csv")
    assert_handles_damage(run_command, working_directory / name, arguments)
