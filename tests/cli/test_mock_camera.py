"""Runs `facestream live` through FFmpeg's real v4l2 code, against the driver that mock_camera.c simulates."""

import json
import os
import subprocess
import sys

import pytest

from tests import clips
from tests.mock_camera import create_mock_camera, requires_mock_camera

pytestmark = requires_mock_camera


@pytest.fixture(scope="module")
def mock_environment(tmp_path_factory):
    return os.environ | create_mock_camera(tmp_path_factory.mktemp("mock_camera"))


def run_live(arguments, environment, directory):
    command = [sys.executable, "-m", "facestream", "live", *arguments.split()]
    return subprocess.run(command, env=environment, cwd=directory, capture_output=True, text=True, timeout=300)


def test_metadata_node_is_not_listed(mock_environment, tmp_path):
    assert (
        run_live("--list", mock_environment, tmp_path).stdout == "0  Integrated Camera: Integrated C  (/dev/video0)\n"
    )


@pytest.mark.parametrize(
    ("has_mjpeg", "expected_mode"),
    [("1", "1280x720 at 30 frames a second, mjpeg"), ("0", "640x480 at 30 frames a second, yuyv422")],
)
def test_disconnecting_the_camera_keeps_the_recording(mock_environment, tmp_path, has_mjpeg, expected_mode):
    environment = mock_environment | {"MOCK_CAMERA_MJPEG": has_mjpeg, "MOCK_CAMERA_FRAME_COUNT": "25"}
    process = run_live("--no-show --wrinkles -o a.mp4 --csv a.csv", environment, tmp_path)
    assert process.returncode == 1, process.stderr
    assert expected_mode in process.stderr
    assert "was unplugged" in process.stderr.splitlines()[-1]
    (times, _), rows = clips.read_video(tmp_path / "a.mp4"), clips.read_rows(tmp_path / "a.csv")
    assert [float(row["time_s"]) for row in rows] == pytest.approx(times, abs=1e-3)
    assert sum(1 + int(row["dropped"]) for row in rows) == 25
    assert rows[-1]["a_v"]
    assert not json.loads((tmp_path / "a.csv.json").read_text())["complete"]


def test_python_reads_the_camera_and_records_it(mock_environment, tmp_path):
    script = """
import itertools, facestream
print(facestream.list_cameras()[0].name)
for size in (640, 480), None:  # the mock has one slot, so the first iterator must have closed the camera
    facestream.write_csv(itertools.islice(facestream.track_camera(0, size=size), 3), "a.csv", overwrite=True)
"""
    output = subprocess.check_output([sys.executable, "-c", script], env=mock_environment, cwd=tmp_path, text=True)
    assert output.startswith("Integrated Camera")
    assert [(row["frame"], row["face_id"]) for row in clips.read_rows(tmp_path / "a.csv")] == [
        (str(frame), "0") for frame in range(3)
    ]
    assert json.loads((tmp_path / "a.csv.json").read_text())["width"] == 1280
