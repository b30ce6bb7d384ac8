import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facestream.head_model.model import load_head_model
from facestream.head_model.openness import RIGID_LANDMARKS, RIGID_POINTS_MM, measure_openness
from tools.evaluate.head_model import YAWS, create_head, evaluate_open_eyes, project_landmarks, read_labelled_poses


@given(st.floats(-60, 60), st.floats(-20, 25), st.floats(-180, 180), st.floats(0, 1))
def test_jaw_open_is_the_model_weight_at_any_pose(yaw, pitch, roll, weight):
    landmarks = project_landmarks(create_head(yaw, pitch, roll, jaw_open=weight))
    assert measure_openness(landmarks, yaw, pitch)[0] == pytest.approx(weight, abs=0.05 + 0.15 * weight)


@given(st.floats(-45, 45), st.floats(-20, 20), st.floats(-180, 180))
def test_wink_closes_one_eye_at_any_pose(yaw, pitch, roll):
    _, right, left = measure_openness(project_landmarks(create_head(yaw, pitch, roll, eye_blink_left=1)), yaw, pitch)
    assert left == 0
    assert right == pytest.approx(0.6, abs=0.2)


@pytest.mark.parametrize("yaw", [-80, -60, 60, 80])
@pytest.mark.parametrize(("blink", "expected"), [(0, 0.6), (1, 0)])
def test_hidden_eye_follows_the_near_eye(yaw, blink, expected):
    right_blink, left_blink = (blink, 1 - blink)[:: np.sign(yaw)]
    landmarks = project_landmarks(create_head(yaw, eye_blink_right=right_blink, eye_blink_left=left_blink))
    assert measure_openness(landmarks, float(yaw), 0.0)[1:] == pytest.approx((expected, expected), abs=0.1)


def test_labelled_open_eyes_read_alike_at_every_yaw(data_directory):
    faces = read_labelled_poses(data_directory)
    values = np.array([evaluate_open_eyes(faces, [yaw], [0]) for yaw in YAWS])
    assert values[:, :2] == pytest.approx(0.6, abs=0.08)
    assert values[:, 2:4].max() < 0.08
    assert abs(values[:, 4:]).max() < 80


def test_coinciding_landmarks_give_zero():
    assert measure_openness(np.zeros(68, complex), 0.0, 0.0) == (0, 0, 0)


def test_rigid_points_are_those_of_the_model():
    assert abs(load_head_model().fitted_points[RIGID_LANDMARKS] - RIGID_POINTS_MM).max() < 0.1
