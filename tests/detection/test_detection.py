import cv2
import numpy as np
import pytest

from facestream import Tracker
from facestream.detection import landmarks
from facestream.detection.detector import compute_tiles
from facestream.detection.head_pose import estimate_head_pose, load_pose_weights
from facestream.detection.ibug import MIRROR_INDICES, compute_anchors, compute_key_points, estimate_hidden_eye
from facestream.geometry import SimilarityTransform, pairs_to_points
from facestream.imaging.luma import LumaImage
from tests.scenes import (
    GROUND_TRUTH,
    compute_face_error,
    create_background,
    create_face_transform,
    load_portrait,
    paste_head,
)
from tools.synthetic_video import add_noise


def detect_single_face(image, **options):
    (face,) = Tracker(max_faces=4).update(image, **options)
    return face


def assert_face_matches_truth(face, transform, max_error=5):
    truth = GROUND_TRUTH.apply_transform(transform)
    anchors = pairs_to_points([face.eye_r, face.eye_l, face.mouth])
    assert abs(anchors - truth.anchors).max() < 0.08 * truth.frame.eye_distance
    assert compute_face_error(face, transform) < max_error


@pytest.mark.parametrize("eye_distance", [13, 17, 24, 35, 50, 75])
@pytest.mark.parametrize("degrees", [-38, -10, 20])  # the portrait itself has a roll of 10 degrees
def test_face_is_detected_across_sizes_and_roll_angles(eye_distance, degrees):
    transform = create_face_transform(170 + 130j, eye_distance, degrees)
    face = detect_single_face(paste_head(create_background(), transform))
    assert_face_matches_truth(face, transform, max_error=5 if eye_distance > 20 else 7)
    assert face.roll == pytest.approx(degrees + 9.7, abs=3)


@pytest.mark.parametrize("eye_distance", [20, 45])
@pytest.mark.parametrize("degrees", [-145, -100, -60, 50, 80, 125, 170])
def test_face_is_detected_at_any_roll(eye_distance, degrees):
    transform = create_face_transform(170 + 140j, eye_distance, degrees)
    face = detect_single_face(paste_head(create_background(), transform))
    assert_face_matches_truth(face, transform, max_error=7)
    assert (face.roll - degrees) % 360 == pytest.approx(9.7, abs=3)


@pytest.mark.parametrize(("centre", "eye_distance"), [(1900 + 950j, 620), (3500 + 1900j, 14)])
def test_large_and_small_faces_are_detected_in_4k(centre, eye_distance):
    transform = create_face_transform(centre, eye_distance)
    assert_face_matches_truth(
        detect_single_face(paste_head(create_background((3840, 2160)), transform)), transform, max_error=7
    )


@pytest.mark.parametrize(("gain", "gamma"), [(0.12, 1), (1.25, 0.6), (0.6, 2.5)], ids=["dim", "bright", "dark"])
def test_face_is_detected_across_exposures(gain, gamma):
    image = add_noise(255 * gain * (load_portrait() / 255) ** gamma, np.random.default_rng(0), 1)
    assert_face_matches_truth(detect_single_face(image), SimilarityTransform(0, 1))


def test_grey_and_rgb_inputs_match_bgr():
    expected = detect_single_face(load_portrait()).landmarks
    np.testing.assert_allclose(
        detect_single_face(cv2.cvtColor(load_portrait(), cv2.COLOR_BGR2GRAY)).landmarks, expected
    )
    np.testing.assert_allclose(detect_single_face(load_portrait()[..., ::-1], rgb=True).landmarks, expected)


def test_flipped_image_gives_flipped_landmarks_and_yaw():
    face, mirrored = detect_single_face(load_portrait()), detect_single_face(load_portrait()[:, ::-1])
    np.testing.assert_allclose((351, 0) + mirrored.landmarks[MIRROR_INDICES] * (-1, 1), face.landmarks, atol=1)
    assert (mirrored.yaw, mirrored.pitch) == pytest.approx((-face.yaw, face.pitch), abs=1.5)


@pytest.mark.parametrize(
    "image",
    [
        np.zeros((288, 352), np.uint8),
        np.full((1, 1), 255, np.uint8),
        np.random.default_rng(0).integers(0, 256, (288, 352), np.uint8),
        load_portrait()[205:],
        *(create_background(seed=seed) for seed in range(4)),
    ],
)
def test_images_without_a_face_give_no_detection(image):
    assert Tracker(max_faces=4).update(image) == []


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("name", ["narrow", "wide"])
def test_one_prediction_corrects_an_offset_crop(name, mirror):
    predictor, luma = landmarks.LandmarkPredictor(), LumaImage(load_portrait())
    network = getattr(predictor, name)
    crop_transform = predictor.fit_anchor_transform(GROUND_TRUTH.anchors).compose_with(
        SimilarityTransform(0.15 + 0.12j, 1.1 + 0.1j)
    )
    prediction = network.predict_landmarks(luma, crop_transform, mirror=mirror)
    assert (
        abs(compute_anchors(prediction.landmarks) - GROUND_TRUTH.anchors).max() < 0.08 * GROUND_TRUTH.frame.eye_distance
    )
    np.testing.assert_allclose(prediction.transform, predictor.fit_anchor_transform(GROUND_TRUTH.anchors), atol=4)
    assert prediction.probability > 0.9
    assert 0.005 < prediction.jaw_errors.min() < prediction.jaw_errors.max() < 0.1
    assert network.predict_landmarks(LumaImage(create_background()), crop_transform, mirror=mirror).probability < 0.1


@pytest.mark.parametrize(("nose_offset", "angle_index"), [(0.1, 0), (-0.1j, 1)], ids=["yaw", "pitch"])
def test_pose_follows_the_nose_and_is_invariant_to_similarity_transforms(nose_offset, angle_index):
    transform = SimilarityTransform(50 + 70j, 30 + 20j)
    frontal, rotated = landmarks.load_mean_shape().points, landmarks.load_mean_shape().points.copy()
    rotated[17:] += nose_offset  # a head rotation displaces the inner landmarks relative to the jaw,
    rotated[29:36] += 0.5 * nose_offset  # and the nose most
    frontal_pose, rotated_pose, transformed_pose = (
        estimate_head_pose(points, *landmarks.create_prediction(points, None, 1).transform, load_pose_weights())
        for points in (frontal, rotated, transform.transform_points(rotated))
    )
    assert abs(frontal_pose[0]) < 1
    assert rotated_pose[angle_index] > frontal_pose[angle_index] + 3
    assert transformed_pose == pytest.approx(rotated_pose)


@pytest.mark.parametrize("width", [1, 15, 16, 17, 352, 369, 737, 1080, 1283.5])
def test_tiles_cover_each_level_once_and_stay_within_one_cell_of_it(width):
    for downscale in {tile.downscale for tile in compute_tiles(width, 288)}:
        spans = sorted(
            (tile.left, tile.width)
            for tile in compute_tiles(width, 288)
            if (tile.downscale, tile.top) == (downscale, 0)
        )
        ends = np.cumsum([length for _, length in spans])
        assert [left for left, _ in spans] == [0, *ends[:-1]]
        assert 0 <= ends[-1] - width / downscale < 16


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize("eye_gap", [-0.05, 0, 0.02, 0.3])
def test_hidden_eye_lies_along_the_lateral_axis_and_the_visible_eye_stays(side, eye_gap):
    transform, points = SimilarityTransform(50 + 70j, 30 + 20j), landmarks.load_mean_shape().points.copy()
    points[27:36] += side  # the nose points to this side of the image
    points[36:42], points[42:48] = 0.6 * side - eye_gap / 2 + 0.03j, 0.6 * side + eye_gap / 2 - 0.03j
    points = transform.transform_points(points)
    measured, key_points = compute_key_points(points), compute_key_points(points)
    estimate_hidden_eye(key_points, points, transform.axis)
    assert key_points[1] - key_points[0] == pytest.approx(0.5 * transform.axis)
    assert np.flatnonzero(key_points != measured).tolist() == [1 if side > 0 else 0]


def test_eyes_of_a_frontal_face_are_as_measured():
    points = landmarks.load_mean_shape().points * (30 + 1j)
    key_points = compute_key_points(points)
    estimate_hidden_eye(key_points, points, 30 + 0j)
    np.testing.assert_allclose(key_points, compute_key_points(points))
