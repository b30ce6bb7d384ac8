"""The fit, against projections of the mesh at known poses and weights."""

import cv2
import numpy as np
import pytest
from scipy.optimize import lsq_linear

from facestream.geometry import points_to_pairs
from facestream.head_model.camera import Camera, HeadPose, compute_rotation
from facestream.head_model.eyelids import UPPER_EYELID_LANDMARKS
from facestream.head_model.fit import HeadFit, HeadFitter
from facestream.head_model.least_squares import build_normal_equations, solve_bounded
from facestream.head_model.mesh import project_mesh, select_front_edges
from facestream.head_model.model import IDENTITY_COUNT, load_head_model
from facestream.head_model.residuals import compute_turn, linearize_residuals, snap_jaw_to_contour
from tools.evaluate.head_model import CAMERA, create_expression, create_head, project_landmarks

IDENTITY = np.random.default_rng(1).normal(size=IDENTITY_COUNT)


@pytest.mark.parametrize("angles", [(0, 0, 0), (30, -15, 10), (-50, 20, -25), (75, 0, 0), (10, 5, 170)])
def test_cold_start_recovers_pose_and_jaw_of_unknown_person(angles):
    expected = create_head(*angles, identity=IDENTITY, jaw_open=0.5)
    actual = HeadFitter(CAMERA).fit_frame(project_landmarks(expected))
    assert np.degrees(actual.pose[:3]) == pytest.approx(angles, abs=4)
    assert actual.pose[3:] == pytest.approx(expected.pose[3:], rel=0.04, abs=2)
    assert actual.expression @ create_expression(jaw_open=1) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("name", ["jaw_open", "jaw_left", "eye_blink_left", "mouth_smile_right", "brow_outer_up_left"])
def test_strongest_weight_is_the_true_expression(name):
    landmarks = project_landmarks(create_head(20, 10, identity=IDENTITY, **{name: 0.9}))
    expression = HeadFitter(CAMERA, identity=IDENTITY).fit_frame(landmarks).expression
    assert load_head_model().expression_names[expression.argmax()] == name
    assert 0 == expression.min() < 0.45 < expression.max() <= 1


@pytest.mark.parametrize("yaw", [-70, 70])
@pytest.mark.parametrize("blink", [0, 1])
def test_hidden_eye_gets_the_blink_weight_of_the_near_eye(yaw, blink):
    right_blink, left_blink = (blink, 1 - blink)[:: np.sign(yaw)]
    head = create_head(yaw, identity=IDENTITY, eye_blink_right=right_blink, eye_blink_left=left_blink)
    expression = HeadFitter(CAMERA, identity=IDENTITY).fit_frame(project_landmarks(head)).expression
    for name in "eye_blink_right", "eye_blink_left":
        assert expression @ create_expression(**{name: 1}) == pytest.approx(blink, abs=0.15)


def test_turn_is_the_line_of_sight_along_the_head_x_axis():
    pose = np.array([0.5, -0.3, 1.1, 120, -80, 400])
    expected = compute_rotation(*pose[:3])[:, 0] @ pose[3:] / np.linalg.norm(pose[3:])
    assert compute_turn(pose) == pytest.approx(expected)


def test_pose_signs_and_sides_match_the_picture():
    frontal = project_landmarks(create_head())
    assert project_landmarks(create_head(20))[30].real > frontal[30].real + 3
    assert project_landmarks(create_head(0, 20))[30].imag < frontal[30].imag - 3
    assert project_landmarks(create_head(0, 0, 20))[45].imag > frontal[45].imag + 3
    assert abs(project_landmarks(create_head(eye_blink_left=1)) - frontal).argmax() in (43, 44)


def test_identity_converges_over_a_head_turn():
    fitter, model, neutral = HeadFitter(CAMERA), load_head_model(), create_expression()
    fits = [fitter.fit_frame(project_landmarks(create_head(yaw, identity=IDENTITY))) for yaw in range(-40, 41, 2)]
    expected = model.compute_vertices(IDENTITY, neutral)
    mean_error, first_error, last_error = (
        np.linalg.norm(model.compute_vertices(identity, neutral) - expected, axis=1).mean()
        for identity in (0 * IDENTITY, fits[0].identity, fits[-1].identity)
    )
    assert last_error < first_error < mean_error
    assert last_error < mean_error / 2


def test_fit_recovers_after_a_jump():
    fitter = HeadFitter(CAMERA)
    fitter.fit_frame(project_landmarks(create_head(60, 0, 40)))
    assert np.degrees(fitter.fit_frame(project_landmarks(create_head(-60))).pose[:3]) == pytest.approx(
        [-60, 0, 0], abs=2
    )


def test_fit_accounts_for_pixel_aspect():
    camera, expected = Camera.from_picture_size(352, 288, 4 / 3), create_head(25, 0, 30)
    actual = HeadFitter(camera).fit_frame(project_landmarks(expected, camera))
    assert actual.pose[:3] == pytest.approx(expected.pose[:3], abs=0.03)


def test_contour_corrects_displaced_jaw_landmarks():
    landmarks = project_landmarks(create_head())
    displaced = landmarks.copy()
    displaced[1:16] += 0.1 * (landmarks[1:16] - landmarks[30])
    without, with_contour = (HeadFitter(CAMERA).fit_frame(displaced, contour) for contour in (None, landmarks[:17]))
    assert np.linalg.norm(with_contour.identity) < np.linalg.norm(without.identity) / 3


def test_jaw_landmarks_beyond_the_contour_stay():
    landmarks = np.arange(68) + 3j
    snap_jaw_to_contour(landmarks, np.array([1.5, 4, 9.5], complex))
    assert landmarks == pytest.approx(np.arange(68) + 3j * ((np.arange(68) < 2) | (np.arange(68) > 9)))


@pytest.mark.parametrize("value", [5 + 5j, np.nan])
def test_degenerate_landmarks_are_refused(value):
    with pytest.raises(ValueError, match="landmarks must be finite"):
        HeadFitter(CAMERA).fit_frame(np.full(68, value, complex))


def test_jacobian_matches_finite_differences():
    model, head = load_head_model(), create_head(20, -10, 15, identity=IDENTITY, jaw_open=0.3)
    observed, parameters = CAMERA.normalize_points(project_landmarks(head)), np.concatenate(head)
    arrays = len(parameters), model.fitted_points, model.modes, model.outline_candidates
    jacobian = linearize_residuals(observed, parameters, *arrays)[0]
    columns = [column for column in range(34, 136) if column // 2 not in UPPER_EYELID_LANDMARKS]
    for row, step in zip(jacobian, 1e-3 * np.eye(len(parameters)), strict=True):
        before, after = (linearize_residuals(observed, parameters + sign * step, *arrays)[1] for sign in (-1, 1))
        assert ((before - after) / 2e-3)[columns] == pytest.approx(row[columns], abs=0.02, rel=0.01)


def test_bounded_solver_matches_scipy():
    rng = np.random.default_rng(0)
    jacobian, residuals = rng.normal(size=(12, 60)).astype(np.float32), 3 * rng.normal(size=60).astype(np.float32)
    limits = np.r_[np.full(4, np.inf), np.full(8, 0.2)]
    actual = solve_bounded(*build_normal_equations(jacobian, residuals), -limits[4:], limits[4:])
    assert actual == pytest.approx(
        lsq_linear(np.float64(jacobian.T), np.float64(residuals), (-limits, limits)).x, abs=2e-3
    )
    assert (abs(actual) == 0.2).any()


def test_fitted_mesh_covers_the_rendered_head():
    def render_mask(head):
        mask = np.zeros((288, 352), np.uint8)
        for corners in points_to_pairs(project_mesh(head, CAMERA)[load_head_model().triangles]):
            cv2.fillConvexPoly(mask, np.int32(corners.round()), 1)
        return mask > 0

    head = create_head(35, 10, identity=IDENTITY, jaw_open=0.4)
    expected, actual = render_mask(head), render_mask(HeadFitter(CAMERA).fit_frame(project_landmarks(head)))
    assert (expected & actual).sum() > 0.93 * (expected | actual).sum()


def test_front_edges_exclude_a_face_seen_from_behind():
    heads = (HeadFit(HeadPose(yaw, 0, 0, 0, 0, 500), create_expression(), IDENTITY) for yaw in (0.0, np.pi))
    front, back = (len(select_front_edges(project_mesh(head, CAMERA))) for head in heads)
    assert front > 2 * back
