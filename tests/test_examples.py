"""Runs each program in examples/."""

import csv
import subprocess
import sys

import cv2
import numpy as np
import pytest

import facestream
from tests import clips
from tests.scenes import REPOSITORY_ROOT, load_portrait


def run_example(name, *arguments):
    command = [sys.executable, REPOSITORY_ROOT / "examples" / name, *arguments]
    return subprocess.check_output(command, text=True, timeout=600).splitlines()


def test_camera_loop(working_directory):
    clips.write_clip(working_directory / "a.mp4", [cv2.resize(load_portrait(), None, fx=2, fy=2)] * 10)
    (line,) = run_example("camera_loop.py", "a.mp4", "--no-show")
    assert ", face 0: " in line
    assert line.endswith(" lesions")


def test_plot_csv(working_directory):
    pytest.importorskip("matplotlib")
    facestream.write_csv(facestream.track(clips.write_clip(working_directory / "a.mp4")), "a.csv")
    run_example("plot_csv.py", "a.csv", "a.png")
    assert np.count_nonzero(np.ptp(cv2.imread("a.png"), axis=2) > 100) > 1000  # the curves are the only colour


def test_process_pool(working_directory):
    clips.write_clip(working_directory / "a.mp4")
    clips.write_clip(working_directory / "b.mp4", [np.zeros_like(load_portrait())])
    first_line, second_line = run_example("process_pool.py", "frames", "a.mp4", "b.mp4")
    frame = clips.render_frames()[int(first_line.removeprefix("a.mp4: frame "))]
    assert 100 < (abs(cv2.imread("frames/a.mp4.png") - frame.astype(int)).max(2) > 50).sum() < 2000
    assert second_line == "b.mp4: no face"


def test_skin_directory(working_directory):
    cv2.imwrite("large.jpg", cv2.resize(load_portrait(), None, fx=2, fy=2))
    cv2.imwrite("small.png", load_portrait())
    (working_directory / "notes.txt").write_text("not a photo")
    rows = csv.DictReader(run_example("skin_directory.py", "."))
    assert [(row["photo"], row["status"]) for row in rows] == [("large.jpg", "ok"), ("small.png", "too_small")]
