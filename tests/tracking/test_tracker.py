from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from facestream import Tracker
from facestream.geometry import SimilarityTransform
from tests.scenes import (
    FACE_CENTRE,
    compute_curve_distance,
    compute_face_error,
    create_background,
    create_face_transform,
    load_portrait,
    paste_head,
)
from tools.synthetic_video import CIF, add_noise, compute_sway_transform, warp_image

BACKGROUND = create_background()
OTHER_PERSON = np.uint8(255 * (load_portrait() / 255) ** 2)


def get_ids(faces):
    return [face.id for face in faces]


@pytest.mark.parametrize("fps", [10, 30, 60])
def test_known_motion_is_tracked_without_lag(fps):
    tracker, rng, normalised_parameters = Tracker(), np.random.default_rng(0), []
    for frame in range(2 * fps):
        transform = compute_sway_transform(2 * frame / fps, FACE_CENTRE, 176 + 120j, 0.7, amplitude=1.5)
        (face,) = tracker.update(add_noise(warp_image(load_portrait(), transform, CIF), rng), frame / fps)
        assert (face.id, face.status) == (0, "tracked" if frame else "detected")
        assert compute_face_error(face, transform) < 4
        normalised_parameters.append(face.contour.parameters / face.eye_distance)
    assert abs(np.diff(normalised_parameters, axis=0)).mean() < 0.005


@pytest.mark.parametrize("fps", [10, 60])
def test_static_face_has_low_contour_jitter(fps):
    tracker, rng, image = Tracker(), np.random.default_rng(0), paste_head(BACKGROUND, create_face_transform(176 + 130j))
    faces = [tracker.update(add_noise(image, rng, 4), frame / fps)[0] for frame in range(40)]
    changes = abs(np.diff([face.contour.parameters for face in faces[5:]], axis=0)) / 36
    assert changes.mean(0).max() < 0.003


def test_jaw_opening_is_tracked_in_the_same_frame():
    y, x = np.indices(load_portrait().shape[:2], np.float32)
    open_jaw_image = cv2.remap(
        load_portrait(), x, y - np.interp(y, [145, 185], [0, 10]).astype(np.float32), cv2.INTER_CUBIC
    )
    tracker = Tracker()
    chin_heights = [
        tracker.update(image)[0].contour.points()[:, 1].max() for image in [load_portrait()] * 10 + [open_jaw_image]
    ]
    assert chin_heights[-1] - chin_heights[-2] == pytest.approx(10, abs=1.5)


@pytest.mark.parametrize("method", ["learned", "paper"])
def test_warm_starts_do_not_drift_over_2000_frames(method):
    images = [
        warp_image(load_portrait(), compute_sway_transform(frame / 10, FACE_CENTRE, 176 + 120j, 0.6), CIF)
        for frame in range(40)
    ]
    tracker = Tracker(method=method)
    faces = [tracker.update(images[frame % 40])[0] for frame in range(2040)]
    distances = [
        compute_curve_distance(early.contour.points(), late.contour.points())
        for early, late in zip(faces[40:80], faces[2000:], strict=True)
    ]
    assert np.mean(distances) < 0.3
    assert np.mean([face.status == "tracked" for face in faces]) > 0.95
    assert np.mean([face.evaluations for face in faces[1:] if face.evaluations]) < 0.7 * faces[0].evaluations


def test_scene_cut_moves_the_track_in_the_same_frame_and_keeps_the_id():
    tracker, second_transform = Tracker(), create_face_transform(270 + 150j, 24)
    for _ in range(5):
        tracker.update(paste_head(BACKGROUND, create_face_transform(90 + 120j)))
    (face,) = tracker.update(paste_head(create_background(seed=1), second_transform))
    assert (face.id, face.status) == (0, "detected")
    assert compute_face_error(face, second_transform) < 6
    assert tracker.update(create_background(seed=2)) == []


def test_id_survives_an_occlusion_and_an_absence_of_an_hour():
    tracker, image = Tracker(), paste_head(BACKGROUND, create_face_transform(176 + 130j))
    ids_per_frame = [get_ids(tracker.update(frame)) for frame in [image] * 5 + [BACKGROUND] * 10 + [image, BACKGROUND]]
    assert ids_per_frame == [[0]] * 5 + [[]] * 10 + [[0], []]
    assert get_ids(tracker.update(paste_head(BACKGROUND, create_face_transform(80 + 150j, 28)), time=3600)) == [0]


@pytest.mark.parametrize("fps", [10, 30, 60])
@pytest.mark.parametrize("size", [CIF, (1280, 720)])
def test_second_face_is_detected_within_250_ms(fps, size):
    one_face_image = paste_head(create_background(size), create_face_transform(90 + 120j))
    two_face_image = paste_head(one_face_image, create_face_transform(complex(*size) - (70 + 90j), 18))
    tracker = Tracker(max_faces=2)
    for frame in range(7 + fps // 4 + 1):
        faces = tracker.update(one_face_image if frame < 7 else two_face_image, frame / fps)
    assert get_ids(faces) == [0, 1]


def test_ids_are_preserved_when_faces_cross():
    tracker = Tracker(max_faces=4)
    for frame in range(75):
        rear_transform = create_face_transform(60 + 3 * frame + 125j, 28)
        front_transform = create_face_transform(290 - 3 * frame + 135j, 34)
        faces = tracker.update(paste_head(paste_head(BACKGROUND, rear_transform, OTHER_PERSON), front_transform))
        if frame == 0:
            index_by_id = dict(zip(get_ids(sorted(faces, key=lambda face: face.mouth)), (0, 1), strict=True))
        for face in faces:
            assert compute_face_error(face, (rear_transform, front_transform)[index_by_id[face.id]]) < (
                15 if face.confidence >= 0.5 else 40
            )
        assert len(set(get_ids(faces))) == len(faces) >= 1
    assert get_ids(faces) == [0, 1]


@pytest.mark.parametrize(("newcomer_size", "takes_over"), [(34, False), (46, True)])
def test_largest_face_holds_the_only_slot_with_hysteresis(newcomer_size, takes_over):
    small, large = create_face_transform(45 + 100j, 22), create_face_transform(140 + 120j, 30)
    newcomer = create_face_transform(275 + 130j, newcomer_size)
    tracker, two_face_image = Tracker(max_faces=1), paste_head(paste_head(BACKGROUND, small), large)
    assert compute_face_error(*tracker.update(two_face_image), large) < 8
    for _ in range(8):
        (face,) = tracker.update(paste_head(two_face_image, newcomer))
    assert compute_face_error(face, newcomer if takes_over else large) < 8


def test_every_face_is_tracked_by_default():
    image = BACKGROUND
    for centre in (60 + 70j, 176 + 70j, 290 + 70j, 120 + 200j, 240 + 200j):
        image = paste_head(image, create_face_transform(centre, 26))
    assert get_ids(Tracker().update(image)) == [0, 1, 2, 3, 4]


def test_track_follows_a_full_turn_of_the_image():
    tracker = Tracker()
    for degrees in range(0, 360, 6):
        transform = create_face_transform(176 + 144j, 36, degrees)
        (face,) = tracker.update(paste_head(BACKGROUND, transform))
        assert face.id == 0
        assert compute_face_error(face, transform) < 5


def test_independent_mode_ignores_previous_frames():
    first = paste_head(BACKGROUND, create_face_transform(170 + 130j))
    second = paste_head(BACKGROUND, create_face_transform(172 + 131j))
    tracker = Tracker(independent=True)
    tracker.update(first)
    (face,) = tracker.update(second)
    assert face.status == "detected"
    assert face.contour.parameters.tolist() == Tracker().update(second)[0].contour.parameters.tolist()


def test_confidence_decreases_when_jaw_is_occluded():
    occluded_image = load_portrait().copy()
    occluded_image[158:] = BACKGROUND[158:]
    assert Tracker().update(occluded_image)[0].confidence < Tracker().update(load_portrait())[0].confidence - 0.1


def test_reset_and_backward_seek_restart_detection():
    tracker = Tracker()
    assert [tracker.update(load_portrait(), time)[0].status for time in (5, 5.04, 1)] == [
        "detected",
        "tracked",
        "detected",
    ]
    tracker.reset()
    (face,) = tracker.update(load_portrait(), 1.04)
    assert (face.id, face.status) == (0, "detected")
    assert compute_face_error(face, SimilarityTransform(0, 1)) < 3


@pytest.mark.parametrize(
    ("image", "error"),
    [([[1]], TypeError), (np.zeros((9, 9)), TypeError), (np.zeros((9, 9, 2), np.uint8), ValueError)],
)
def test_invalid_image_raises(image, error):
    with pytest.raises(error, match="image must"):
        Tracker().update(image)


def test_strided_and_read_only_images_are_accepted_and_not_modified():
    strided_buffer = np.repeat(load_portrait()[..., ::-1], 2, axis=1)
    original, strided_buffer.flags.writeable = strided_buffer.copy(), False
    contiguous_tracker, strided_tracker = Tracker(), Tracker()
    for _ in range(3):
        (expected,) = contiguous_tracker.update(load_portrait().copy())
        (face,) = strided_tracker.update(strided_buffer[:, ::2], rgb=True)
        np.testing.assert_allclose(face.contour.parameters, expected.contour.parameters, atol=0.05)
    writeable_image = load_portrait().copy()
    contiguous_tracker.update(writeable_image)
    assert writeable_image.flags.writeable
    assert (strided_buffer == original).all()
    assert (writeable_image == load_portrait()).all()


def test_concurrent_trackers_match_sequential_results():
    def track_parameters(speed):
        tracker = Tracker()
        frames = [
            paste_head(create_background(), create_face_transform(176 + speed * (frame - 15) + 130j))
            for frame in range(30)
        ]
        return [tracker.update(image)[0].contour.parameters.tolist() for image in frames * 3]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(track_parameters, (0.3, -0.2))) == [track_parameters(0.3), track_parameters(-0.2)]
