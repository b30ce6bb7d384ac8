import numpy as np
import pytest

from facestream.coding.face_animation import (
    FAP_NAMES,
    NeutralJawEstimator,
    compute_fap_values,
    compute_jaw_fap_values,
    measure_jaw,
)
from facestream.detection.ibug import compute_key_points
from tools.evaluate.head_model import create_head, project_landmarks


def measure_head(yaw, pitch, roll=0, **weights):
    head = create_head(yaw, pitch, roll, **weights)
    landmarks = project_landmarks(head._replace(pose=head.pose._replace(y_mm=0, z_mm=1200)))
    return measure_jaw(compute_key_points(landmarks), landmarks[8], yaw, pitch)


def test_rotation_changes_only_the_head_parameters():
    values = compute_fap_values(create_head(*np.degrees([0.3, 0.2, 0.1]), identity=np.ones(40)))
    assert list(values) == list(FAP_NAMES)
    assert {number: value for number, value in values.items() if value} == {48: -20000, 49: 30000, 50: -10000}


@pytest.mark.parametrize(
    ("expression", "name", "low", "high"),
    [
        ("jaw_open", "open_jaw", 1300, 1500),  # 28 mm, with 20.5 mm from the nose to the mouth
        ("jaw_open", "raise_b_midlip", -1900, -1600),
        ("jaw_right", "shift_jaw", 100, 500),
        ("eye_blink_left", "close_t_l_eyelid", 900, 1100),
        ("eye_blink_left", "close_t_r_eyelid", -20, 20),
        ("mouth_smile_right", "stretch_r_cornerlip", 50, 400),
        ("mouth_smile_left", "raise_l_cornerlip_o", 200, 900),
        ("brow_inner_up_right", "raise_r_i_eyebrow", 50, 400),
        ("brow_down_left", "squeeze_l_eyebrow", 10, 200),
    ],
)
def test_expression_has_the_standard_sign_and_unit(expression, name, low, high):
    values = compute_fap_values(create_head(**{expression: 1}))
    assert low < {FAP_NAMES[number]: value for number, value in values.items()}[name] < high


def test_chosen_neutral_frame_reads_zero():
    head = create_head(10, 20, 30, jaw_open=0.3)
    assert not any(compute_fap_values(head, head).values())


@pytest.mark.parametrize(("yaw", "pitch", "roll"), [(0, 0, 0), (0, -20, 0), (30, 15, 20), (-30, 0, -10)])
@pytest.mark.parametrize("weights", [{}, {"jaw_open": 0.5}, {"jaw_right": 1}])
def test_key_points_give_the_jaw_at_any_pose(yaw, pitch, roll, weights):
    expected = compute_fap_values(create_head(yaw, pitch, roll, **weights))
    actual = compute_jaw_fap_values(measure_head(yaw, pitch, roll, **weights), measure_head(0, 0))
    assert actual[3] == pytest.approx(expected[3], abs=100, rel=0.3)
    assert actual[15] == pytest.approx(expected[15], abs=70)
    assert actual[50] == pytest.approx(expected[50], abs=3000)


def test_neutral_frame_is_frontal_with_a_closed_jaw():
    estimator = NeutralJawEstimator()
    for frame, (pitch, weight) in enumerate([(-30, 0), (0, 0.6), (0, 0), (0, 0.3), (-25, 0)]):
        estimator.add_frame(frame, measure_head(0, pitch, jaw_open=weight), 0, pitch)
    frame, neutral = estimator.estimate_neutral()
    assert frame == 2
    assert compute_jaw_fap_values(measure_head(0, 0), neutral)[3] < 10
