from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests import clips
from tests.heads import create_face, write_track

FRAME_COUNT = 60


@pytest.fixture
def correct(run_track, working_directory):
    """Return a function that replays `faces` in each frame with the corrections `text`."""
    clips.write_clip(working_directory / "clip.mp4", [np.zeros((288, 352, 3), np.uint8)] * FRAME_COUNT)

    def run_corrections(text, faces=None):
        write_track("in.csv", [faces or [create_face()]] * FRAME_COUNT)
        Path("fix.csv").write_text(text)
        return run_track("clip.mp4", "--replay", "in.csv", "--corrections", "fix.csv", "--csv", "a.csv", "--landmarks")

    return run_corrections


def read_changes():
    return pd.read_csv("a.csv").drop(columns="status") - pd.read_csv("in.csv").drop(columns="status")


@pytest.mark.parametrize(("yaw", "roll"), [(0, 0), (0, 180), (60, -70)])
def test_correction_is_exact_and_fades_on_both_sides(correct, yaw, roll):
    face = create_face(yaw, 0, roll)
    x, y = face.contour.end_points()[0]
    assert correct(f"frame,a_x,a_y,b_x\n30,{x + 2},{y + 5},\n", [face]).exit_code == 0
    changes, weights = read_changes(), np.maximum(1 - abs(np.arange(FRAME_COUNT) - 30) / 10, 0)
    np.testing.assert_allclose(changes[["a_x", "a_y", "y_8"]], np.outer(weights, [2, 5, 5]), atol=0.01)
    np.testing.assert_allclose(changes[["b_x", "b_y", "eye_r_x", "mouth_y"]], 0, atol=0.01)


def test_near_corrections_are_interpolated_for_each_point(correct):
    (_, chin_y), (eye_x, _) = create_face().contour.end_points()[0], create_face().eye_r
    correct(f"frame,a_y,eye_r_x\n59,{chin_y + 6},\n50,,{eye_x - 3}\n41,{chin_y + 2},\n")
    changes = read_changes()
    np.testing.assert_allclose(changes.a_y[41:], np.linspace(2, 6, 19), atol=0.01)
    np.testing.assert_allclose(changes.eye_r_x[[40, 45, 50]], [0, -1.5, -3], atol=0.01)
    np.testing.assert_allclose(changes.a_x, 0, atol=0.01)


def test_correction_moves_only_the_nearest_face(correct):
    faces = [create_face(shift=-90), create_face(face_id=1, shift=90)]
    correct(f"frame,mouth_x\n0,{faces[1].mouth[0] + 4}\n", faces)
    np.testing.assert_allclose(read_changes().mouth_x[:4], [0, 4, 0, 3.6], atol=0.01)


@pytest.mark.parametrize(
    ("text", "exit_code", "message"),
    [
        ("frame,a_v\n3,50\n", 1, "has no corrections"),
        ("frame,a_y\n3,low\n", 1, "line 2: a_y is 'low', not a number"),
        ("frame,a_y\n60,200\n", 1, "has a frame 60, and the video ends after 60 frames"),
        ("frame,mouth_y\n3,100\n", 1, "mouth is not below"),
        ("frame,a_y\n3,2000\n", 0, "frame 3 has no face near the correction"),
    ],
)
def test_unusable_correction_is_reported(correct, text, exit_code, message):
    completed = correct(text)
    assert (completed.exit_code, Path("a.csv").exists()) == (exit_code, not exit_code)
    assert message in completed.stderr
