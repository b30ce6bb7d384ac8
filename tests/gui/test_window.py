"""The real window, under Xvfb, with real key presses."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import cv2
import numpy as np
import pytest

from facestream.gui.help_panel import BACKGROUND_LEVEL
from facestream.gui.panels import RED
from facestream.gui.skin_panel import ADVICE_COLOUR
from facestream.render.likelihood import LIKELIHOOD_COLOUR
from facestream.render.overlay import ANCHOR_COLOUR, PALETTE
from facestream.render.skin import COLOURS
from facestream.video.capture import STALL_TIMEOUT
from tests import clips
from tests.mock_camera import create_mock_camera, requires_mock_camera
from tests.scenes import create_background, create_face_transform, paste_head
from tools.desktop import start_virtual_desktop

pytestmark = pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool")
TIMEOUT = 60  # seconds, enough to compile on a slow machine
GREY = np.full((288, 352, 3), 110, np.uint8)
FACE_ON_THE_LEFT = paste_head(GREY, create_face_transform(100 + 150j))


@pytest.fixture(scope="module")
def desktop():
    with start_virtual_desktop((1000, 700)) as desktop:
        yield desktop


@pytest.fixture(scope="module")
def camera(tmp_path_factory):
    """Two minutes of a face that does not move."""
    return clips.write_clip(
        tmp_path_factory.mktemp("camera") / "camera.mp4", [FACE_ON_THE_LEFT] * 600, timestamps=range(0, 3000, 5)
    )


@contextmanager
def run_in_window(desktop, *arguments, variables=None, stdin=None):
    command = [sys.executable, "-m", "facestream", *map(str, arguments)]
    environment = desktop.environment | (variables or {})
    with subprocess.Popen(command, env=environment, stdin=stdin, stderr=subprocess.PIPE, text=True) as process:
        try:
            process.window = desktop.run_xdotool("search", "--sync", "--onlyvisible", "--pid", process.pid).strip()
            desktop.run_xdotool("mousemove", 500, 350, "windowfocus", "--sync", process.window)
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return outcome


def find_colour_columns(image, colour, tolerance=12):
    return np.nonzero((abs(image.astype(int) - colour[::-1]) <= tolerance).all(2))[1]


def is_colour_visible(desktop, colour, tolerance=12):
    return len(find_colour_columns(desktop.take_screenshot(), colour, tolerance)) > 10


def measure_image_size(desktop):
    return cv2.boundingRect(np.uint8(desktop.take_screenshot().any(2)))[2:]


def quit_with_key(desktop, process, key="q"):
    desktop.run_xdotool("key", key)
    message = process.communicate(timeout=60)[1]
    assert process.returncode == 0, message
    return message


def test_keys_toggle_the_display_and_write_no_file(desktop, camera, working_directory):
    def is_face_on_the_right():
        return find_colour_columns(desktop.take_screenshot(), ANCHOR_COLOUR).mean() > 500

    with run_in_window(desktop, "live", camera) as process:
        wait_until(lambda: is_colour_visible(desktop, ANCHOR_COLOUR))
        assert is_face_on_the_right()
        desktop.run_xdotool("key", "v", "1")
        wait_until(lambda: not is_colour_visible(desktop, PALETTE[0]))
        assert not is_face_on_the_right()
        desktop.run_xdotool("key", "3", "e")
        wait_until(
            lambda: is_colour_visible(desktop, LIKELIHOOD_COLOUR, 45) and not is_colour_visible(desktop, ANCHOR_COLOUR)
        )
        thin = len(find_colour_columns(desktop.take_screenshot(), LIKELIHOOD_COLOUR, 75))
        desktop.run_xdotool("key", "m")
        wait_until(lambda: len(find_colour_columns(desktop.take_screenshot(), LIKELIHOOD_COLOUR, 75)) > 1.2 * thin)
        desktop.run_xdotool("key", "h")
        wait_until(lambda: is_colour_visible(desktop, PALETTE[0]))
        desktop.run_xdotool("key", "Escape")
        wait_until(lambda: not is_colour_visible(desktop, PALETTE[0]))
        assert "352x288 at" in quit_with_key(desktop, process, "Escape")
    assert not list(working_directory.iterdir())


def test_window_opens_without_panels_and_help_leaves_the_face_visible(desktop, camera):
    def count_enabled_toggles():
        screenshot = desktop.take_screenshot()
        help_columns = np.nonzero((screenshot[82] == BACKGROUND_LEVEL).all(1))[0]
        if not len(help_columns):
            return None
        assert find_colour_columns(screenshot, ANCHOR_COLOUR).max() < help_columns.min()
        green_rows = (np.diff(screenshot[:, help_columns.min() :, 1::-1].astype(int)) < -30).any((1, 2))
        return np.count_nonzero(np.diff(green_rows.astype(int)) == 1)

    with run_in_window(desktop, "live", camera) as process:
        wait_until(lambda: is_colour_visible(desktop, ANCHOR_COLOUR))
        assert abs(desktop.take_screenshot()[80:180, 170:500].astype(int) - 110).max() < 5
        desktop.run_xdotool("key", "h")
        wait_until(lambda: count_enabled_toggles() == 4)  # contour, points, anchors and mirror
        desktop.run_xdotool("key", "2", "v", "4", "5", "e")
        wait_until(lambda: count_enabled_toggles() == 5)
        quit_with_key(desktop, process)


def test_skin_key_starts_and_stops_the_analysis(desktop, working_directory):
    frames = [paste_head(np.full((480, 640, 3), 110, np.uint8), create_face_transform(250 + 230j, 100))] * 200
    source = clips.write_clip(working_directory / "near.mp4", frames, timestamps=range(0, 2000, 10))
    with run_in_window(desktop, "live", source, "--layers", "contour") as process:
        wait_until(lambda: is_colour_visible(desktop, PALETTE[0]))
        assert not is_colour_visible(desktop, COLOURS["inflammatory"])
        desktop.run_xdotool("key", "6")
        wait_until(lambda: is_colour_visible(desktop, COLOURS["inflammatory"]))
        desktop.run_xdotool("key", "6")
        wait_until(lambda: not is_colour_visible(desktop, COLOURS["inflammatory"]))
        assert "keyframes, 0 of them too small" in quit_with_key(desktop, process)


def test_tab_chooses_the_face_that_is_shown_analysed_and_recorded(desktop, working_directory):
    def list_visible_ids():
        return [face_id for face_id in (0, 1) if is_colour_visible(desktop, PALETTE[face_id])]

    frames = [paste_head(FACE_ON_THE_LEFT, create_face_transform(260 + 150j))] * 600
    source = clips.write_clip(working_directory / "two.mp4", frames, timestamps=range(0, 3000, 5))
    with run_in_window(desktop, "live", source, "--out-dir", "saved") as process:
        for expected_ids in [0, 1], [0], [1], [0, 1], [0]:
            wait_until(lambda expected_ids=expected_ids: list_visible_ids() == expected_ids)
            desktop.run_xdotool("key", "Tab")
        wait_until(lambda: list_visible_ids() == [1])
        desktop.run_xdotool("key", "6")
        wait_until(lambda: is_colour_visible(desktop, ADVICE_COLOUR))  # the face is too small
        desktop.run_xdotool("key", "r", "Tab")
        wait_until(lambda: is_colour_visible(desktop, RED))
        time.sleep(0.5)
        quit_with_key(desktop, process)
    assert {row["face_id"] for row in clips.read_rows(next(working_directory.glob("saved/*.csv")))} == {"1"}


@requires_mock_camera
def test_cameras_are_switched_and_awaited(desktop, working_directory):
    def wait_for_frame_size(size):
        wait_until(lambda: is_colour_visible(desktop, ANCHOR_COLOUR) and measure_image_size(desktop) == size)

    variables, nodes = create_mock_camera(working_directory), working_directory / "dev"
    (nodes / "video2").touch()
    with run_in_window(desktop, "live", "--csv", "a.csv", variables=variables) as process:
        wait_for_frame_size((900, 506))
        desktop.run_xdotool("key", "c", "r")  # the camera cannot change until the recording stops
        wait_until(lambda: not is_colour_visible(desktop, RED))
        recorded_bytes = (working_directory / "a.csv").read_bytes()
        desktop.run_xdotool("key", "c")
        wait_for_frame_size((675, 506))
        (nodes / "video2").unlink()
        wait_until(lambda: not is_colour_visible(desktop, ANCHOR_COLOUR))
        (nodes / "video2").touch()
        wait_for_frame_size((675, 506))

        (nodes / "video0").write_text("busy")
        desktop.run_xdotool("key", "c")
        openings = [process.stderr.readline() for _ in range(4)]
        assert [line.split(":")[0] for line in openings] == ["Integrated Camera", *["USB Camera"] * 3]
        wait_for_frame_size((675, 506))
        (nodes / "video0").write_text("")
        (nodes / "video2").unlink()
        wait_until(lambda: not is_colour_visible(desktop, ANCHOR_COLOUR))
        desktop.run_xdotool("key", "c")
        wait_for_frame_size((900, 506))

        desktop.run_xdotool("key", "r")
        wait_until(lambda: is_colour_visible(desktop, RED))
        time.sleep(0.3)
        (nodes / "video0").unlink()
        assert process.wait(TIMEOUT) == 1
    assert (working_directory / "a.csv").read_bytes() == recorded_bytes
    assert len(clips.read_video(next(working_directory.glob("facestream-*.mp4")))[0])


def test_window_waits_for_a_stalled_stream(desktop, working_directory):
    frames = clips.write_clip(working_directory / "clip.y4m", codec="rawvideo").read_bytes()
    with run_in_window(desktop, "live", "-", stdin=subprocess.PIPE) as process:
        process.stdin.buffer.write(frames)
        process.stdin.flush()
        wait_until(lambda: is_colour_visible(desktop, ANCHOR_COLOUR))
        time.sleep(STALL_TIMEOUT + 0.5)
        assert process.poll() is None
        quit_with_key(desktop, process)


def test_resized_window_keeps_the_aspect_ratio(desktop, camera):
    with run_in_window(desktop, "live", camera) as process:
        wait_until(lambda: measure_image_size(desktop) == (660, 540))
        desktop.run_xdotool("key", "space", "windowsize", process.window, 800, 360)
        wait_until(lambda: measure_image_size(desktop) == (440, 360))
        quit_with_key(desktop, process)


def test_recordings_and_snapshots_are_unmirrored_and_free_of_timings(desktop, camera, working_directory):
    with run_in_window(desktop, "live", camera, "--layers", "none", "--out-dir", "saved") as process:
        wait_until(lambda: measure_image_size(desktop) == (660, 540))
        desktop.run_xdotool("key", "t")
        wait_until(lambda: is_colour_visible(desktop, PALETTE[0], 40))  # a timing graph
        desktop.run_xdotool("key", "3", "s", "r")
        wait_until(lambda: is_colour_visible(desktop, RED))
        time.sleep(1)
        desktop.run_xdotool("key", "r")
        wait_until(lambda: not is_colour_visible(desktop, RED))
        quit_with_key(desktop, process)
    csv_path, metadata, video, snapshot = sorted((working_directory / "saved").iterdir(), key=lambda path: path.suffix)
    (times, frames), rows = clips.read_video(video), clips.read_rows(csv_path)
    assert [int(row["frame"]) for row in rows] == list(range(len(frames)))
    assert [float(row["time_s"]) for row in rows] == pytest.approx(times, abs=1e-3)
    assert times[0] == 0
    assert abs(frames - FACE_ON_THE_LEFT).max() < 60
    assert float(rows[0]["mouth_x"]) == pytest.approx(96, abs=4)
    assert json.loads(metadata.read_text())["complete"]
    assert find_colour_columns(cv2.imread(str(snapshot)), ANCHOR_COLOUR, 30).mean() == pytest.approx(100, abs=12)


def test_hint_appears_without_a_face(desktop, working_directory):
    source = clips.write_clip(working_directory / "empty.mp4", [GREY] * 600, timestamps=range(0, 3000, 5))
    with run_in_window(desktop, "live", source) as process:
        wait_until(
            lambda: (
                measure_image_size(desktop) == (660, 540) and desktop.take_screenshot()[340:360, 400:600].max() > 240
            )
        )
        quit_with_key(desktop, process)


def test_right_key_steps_through_a_file(desktop, working_directory):
    slides = [np.full_like(GREY, level) for level in (60, 100, 140, 180)] + [create_background()]
    source = clips.write_clip(
        working_directory / "slides.mp4", slides, timestamps=range(0, 15000, 3000)
    )  # two minutes each

    def has_grey_level(level):
        return abs(int(desktop.take_screenshot()[200, 700, 1]) - level) < 5

    with run_in_window(desktop, "track", source, "--show", "--csv", "a.csv") as process:
        wait_until(lambda: has_grey_level(60))
        desktop.run_xdotool("key", "space")
        time.sleep(0.5)
        assert has_grey_level(60)
        for level in (100, 140):
            desktop.run_xdotool("key", "Right")
            wait_until(lambda level=level: has_grey_level(level))
        assert "stopped after 3 frames" in quit_with_key(desktop, process)
    assert len(clips.read_rows(working_directory / "a.csv")) == 3
