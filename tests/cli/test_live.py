import json
import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest

from facestream.video import camera
from tests import clips

COMMAND = [sys.executable, "-m", "facestream", "live"]
OUTPUTS = ["--no-show", "-o", "a.mp4", "--csv", "a.csv"]


def assert_outputs_match(directory):
    (times, _), rows = clips.read_video(directory / "a.mp4"), clips.read_rows(directory / "a.csv")
    assert [float(row["time_s"]) for row in rows] == pytest.approx(times, abs=1e-3)
    assert [int(row["frame"]) for row in rows] == list(range(len(times)))
    assert rows[-1]["a_v"]
    assert not list(directory.glob("*.part"))
    return rows


def test_recording_keeps_the_capture_timestamps(run_live_command, working_directory):
    stamps = [0, 5, 6, 8, 9, 10, 14, 15, 16, 20, 21, 25]
    completed = run_live_command(
        clips.write_clip(working_directory / "clip.mkv", timestamps=stamps), *OUTPUTS, "--stats", "stats.csv"
    )
    assert completed.exit_code == 0
    rows, stats = assert_outputs_match(working_directory), clips.read_rows(working_directory / "stats.csv")
    taken = np.array(stamps)[np.cumsum([1 + int(row["dropped"]) for row in rows]) - 1]
    assert [float(row["time_s"]) for row in rows] == pytest.approx((taken - taken[0]) / 25)
    assert all(float(row["delay_ms"]) > float(row["locate_ms"]) for row in stats)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_repeated_signal_commits_complete_outputs(working_directory, number, status):
    source = clips.write_clip(working_directory / "clip.mp4", timestamps=[*range(11), 3000])
    with subprocess.Popen([*COMMAND, source, *OUTPUTS], stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        time.sleep(1)
        process.send_signal(number)
        time.sleep(0.005)
        process.send_signal(number)
        process.communicate(timeout=60)
    assert process.returncode in (status, -number)  # the second may come as Python shuts down
    assert_outputs_match(working_directory)
    assert json.loads((working_directory / "a.csv.json").read_text())["complete"]


def test_stalled_input_commits_playable_outputs(working_directory):
    frames = clips.write_clip(working_directory / "clip.y4m", codec="rawvideo").read_bytes()
    with subprocess.Popen([*COMMAND, "-", *OUTPUTS], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(frames)
        process.stdin.flush()
        assert process.wait(60) == 1
        assert b"sent nothing for 3 s" in process.stderr.read().splitlines()[-1]
    assert_outputs_match(working_directory)


def test_a_stream_is_not_paced_by_its_timestamps(working_directory):
    stream = clips.write_clip(working_directory / "clip.nut", timestamps=range(0, 30_000, 2500)).read_bytes()
    subprocess.run([*COMMAND, "-", "--no-show", "--csv", "a.csv"], input=stream, check=True, timeout=100)
    rows = clips.read_rows(working_directory / "a.csv")
    assert sum(1 + int(row["dropped"]) for row in rows) == clips.FRAME_COUNT


def test_a_url_gets_the_ffmpeg_command(run_live_command):
    completed = run_live_command("rtsp://camera.invalid/a?b=1&c=2")
    assert (completed.exit_code, completed.stderr.count("\n")) == (1, 1)
    assert "://camera.invalid/a?b=1&c=2" in completed.stderr
    assert completed.stderr.endswith(" -an -c:v copy -f nut - | facestream live -\n")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_missing_display_prints_one_line(working_directory):
    bare = {name: value for name, value in os.environ.items() if "DISPLAY" not in name and "SDL" not in name}
    completed = subprocess.run(
        [*COMMAND, clips.write_clip(working_directory / "clip.mp4")], env=bare, capture_output=True, text=True
    )
    assert (completed.returncode, completed.stdout) == (1, "")
    assert completed.stderr == "facestream: there is no display for a window; name an output and use --no-show\n"


def test_cameras_are_listed_and_a_missing_camera_is_reported(run_live_command, monkeypatch):
    webcam = SimpleNamespace(name="address", description="Webcam", media_types=["video"])
    monkeypatch.setattr(camera.av, "enumerate_input_devices", lambda _: [webcam])
    assert run_live_command("--list").stdout == "0  Webcam  (address)\n"
    monkeypatch.setattr(camera.av, "enumerate_input_devices", lambda _: [])
    completed = run_live_command()
    assert (completed.exit_code, completed.stderr) == (1, f"facestream: {camera.NO_CAMERA_MESSAGE}\n")


def test_unsupported_live_outputs_are_rejected(run_live_command):
    assert run_live_command("--no-show").exit_code == 2
    assert "true speed" in run_live_command("--no-show", "-o", "a.y4m").stderr


@pytest.mark.parametrize("hud", [False, True])
def test_the_virtual_camera_gets_unmirrored_frames(run_live_command, working_directory, monkeypatch, hud):
    sent, closed = [], []
    driver = SimpleNamespace(device="loopback", send=sent.append, close=lambda: closed.append(True))
    module = SimpleNamespace(Camera=lambda *_, fmt: driver, PixelFormat=SimpleNamespace(BGR=0))
    monkeypatch.setitem(sys.modules, "pyvirtualcam", module)
    completed = run_live_command(
        clips.write_clip(working_directory / "clip.mp4"), "--no-show", "--virtual-camera", *["--hud"] * hud
    )
    assert "offered as loopback" in completed.stderr
    changed = abs(sent[-1] - clips.render_frames()[-1].astype(int)).max(2) > 50
    assert 100 < changed[70:].sum() < 2000
    assert (changed[:40, :60].sum() > 100) == hud
    assert closed


def test_missing_virtual_camera_names_the_package_to_install(run_live_command, working_directory, monkeypatch):
    def raise_missing_driver(*_, fmt):
        raise RuntimeError("no device\nnor another")

    source = clips.write_clip(working_directory / "clip.mp4")
    for module in None, SimpleNamespace(Camera=raise_missing_driver, PixelFormat=SimpleNamespace(BGR=0)):
        monkeypatch.setitem(sys.modules, "pyvirtualcam", module)
        completed = run_live_command(source, "--no-show", "--virtual-camera")
        assert (completed.exit_code, completed.stderr.count("\n"), completed.stderr.count("install ")) == (1, 1, 1)
