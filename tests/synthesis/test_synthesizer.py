import cv2
import numpy as np
import pytest

from facestream.geometry import points_to_pairs
from facestream.synthesis.assignment import FaceAssigner
from facestream.synthesis.rasterizer import rasterize_triangles
from facestream.synthesis.synthesizer import Synthesizer
from tools.evaluate.head_model import create_head, project_landmarks

FACE = project_landmarks(create_head())


def create_planes(width=352, height=288):
    rng = np.random.default_rng(0)
    shapes = (height, width), *[((height + 1) // 2, (width + 1) // 2)] * 2
    return [cv2.blur(rng.integers(0, 256, shape, np.uint8), (5, 5)) for shape in shapes]


def create_mask(points):
    return cv2.fillConvexPoly(np.zeros((288, 352), np.uint8), cv2.convexHull(np.int32(points_to_pairs(points))), 1) > 0


def render_luma(luma, landmarks):
    return Synthesizer([luma], FACE[None]).render_frame(landmarks[None])[0]


@pytest.mark.parametrize("shift", [0, -190, 500])
def test_reference_landmarks_reproduce_the_reference(shift):
    planes, faces = create_planes(351, 287), FACE[None] + shift
    assert all(map(np.array_equal, Synthesizer(planes, faces).render_frame(faces), planes))


def test_two_faces_move_independently_in_every_plane():
    planes, faces, shifts = create_planes(), np.array([FACE - 90, FACE + 90]), np.array([[6 + 4j], [-8j]])
    actual = Synthesizer(planes, faces).render_frame(faces + shifts)
    for landmarks, (shift,) in zip(faces + shifts, shifts, strict=True):
        for plane, output, scale in zip(planes, actual, (1, 2, 2), strict=True):
            expected = np.roll(plane, (int(shift.imag / scale), int(shift.real / scale)), (0, 1))
            assert abs(output.astype(int) - expected)[create_mask(landmarks)[::scale, ::scale]].mean() < 0.5


@pytest.mark.parametrize("landmarks", [FACE + 90, project_landmarks(create_head(15, 10, 25, jaw_open=0.8))])
def test_large_motion_does_not_tear_the_picture(landmarks):
    for ramp in np.uint8(np.indices((288, 352)) * 0.7):
        actual = render_luma(ramp, landmarks).astype(int)
        outside_mouth = ~create_mask(landmarks[48:60])[1:, 1:]
        assert np.maximum(abs(np.diff(actual, axis=0))[:, 1:], abs(np.diff(actual))[1:])[outside_mouth].max() <= 6


def test_opened_mouth_shows_a_cavity():
    landmarks = project_landmarks(create_head(jaw_open=0.7))
    actual = render_luma(np.full((288, 352), 150, np.uint8), landmarks)
    assert actual[create_mask(landmarks[60:68])].min() < 90
    assert (actual[~create_mask(landmarks[48:60])] == 150).all()


def test_closed_eye_hides_the_eyeball():
    luma = np.uint8(200 * create_mask(FACE[36:42] + 0.5 + 0.5j) + 200 * create_mask(FACE[42:48] + 0.5 + 0.5j))
    actual = render_luma(luma, project_landmarks(create_head(eye_blink_left=0.7)))
    assert actual[:, 176:].sum() < 0.4 * luma[:, 176:].sum()
    assert actual[:, :176].sum() > 0.85 * luma[:, :176].sum()


def test_rasterizer_matches_barycentric_interpolation():
    rng, (y, x) = np.random.default_rng(0), np.indices((20, 30))
    for _ in range(30):
        nodes, values = rng.uniform(-10, 40, 6).view(complex), rng.normal(size=(2, 3))
        actual = np.zeros((2, 20, 30), np.float32)
        rasterize_triangles(nodes, values, np.array([[0, 1, 2]]), actual)
        weights = np.linalg.solve([nodes.real, nodes.imag, np.ones(3)], [x.ravel(), y.ravel(), np.ones(x.size)])
        assert actual.reshape(2, -1) == pytest.approx(values @ weights * (weights >= 0).all(axis=0), abs=1e-4)


def test_assigner_holds_lost_faces_follows_new_ids_and_ignores_bystanders():
    assigner = FaceAssigner({0: FACE, 1: FACE + 100})
    for faces, expected_shifts in [
        ({1: 101, 0: 1, 2: 300}, [1, 101]),
        ({}, [1, 101]),
        ({0: 2, 1: 102, 2: 300}, [2, 102]),
        ({0: 3, 2: 300}, [3, 102]),
        ({0: 4, 2: 300, 3: 110}, [4, 110]),
    ]:
        actual = assigner.assign_faces({face_id: FACE + shift for face_id, shift in faces.items()})
        assert (actual - FACE).mean(axis=1) == pytest.approx(expected_shifts)
