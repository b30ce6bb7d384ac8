"""Tests on real clips and photos. They are skipped if the data directory is absent."""

import json
from itertools import permutations

import cv2
import numpy as np
import pytest

import facestream
from tools.datasets import read_labels
from tools.evaluate import acne, identities, wrinkles
from tools.evaluate.photos import evaluate_stills, find_nearest_face, read_stills
from tools.evaluate.scoring import FAILURE_THRESHOLD, GroundTruth
from tools.evaluate.skin_scoring import analyse_labelled_photos
from tools.evaluate.stills import evaluate_prior_only
from tools.evaluate.tracking import JAW_CLIPS, measure_chin_response, track_first_face
from tools.skin_datasets import read_skin_labels


def compute_reference_errors(data, name, results):
    """Return the error for each labelled face. Each is model-labelled twice; the smaller error is used."""
    labels = json.loads((data / "clips/reference.json").read_text())[name]["faces"]
    return [
        min(
            find_nearest_face(results[label["frame"]], GroundTruth.from_label(label | {"jaw": label[jaw_key]}))[1]
            for jaw_key in ("jaw", "other_jaw")
        )
        for label in labels
    ]


@pytest.mark.parametrize(
    "name", ["akiyo_cif.mp4", "carphone_qcif.mp4", "low_light.mp4", "miss_america_qcif_grey.y4m", "head_turns.mp4"]
)
def test_single_person_is_tracked_with_one_id(data_directory, name):
    results = [result.faces for result in facestream.track(data_directory / "clips" / name)]
    assert np.percentile(compute_reference_errors(data_directory, name, results), 85) < FAILURE_THRESHOLD
    assert {face.id for faces in results for face in faces} == {0}


def test_paper_method_tracks_every_frame_of_akiyo(data_directory):
    results = [result.faces for result in facestream.track(data_directory / "clips/akiyo_cif.mp4", method="paper")]
    assert list(map(len, results)) == [1] * 300
    assert np.mean(compute_reference_errors(data_directory, "akiyo_cif.mp4", results)) < 13


@pytest.mark.parametrize("name", ["face_noface.mov", "noface_face.mov"])
def test_frames_without_a_person_have_no_faces(data_directory, name):
    empty_ranges = json.loads((data_directory / "clips/reference.json").read_text())[name]["empty"]
    face_counts = [len(result.faces) for result in facestream.track(data_directory / "clips" / name, max_faces=4)]
    assert empty_ranges
    assert not any(any(face_counts[first : last + 1]) for first, last in empty_ranges)
    assert max(face_counts) == 1


@pytest.mark.parametrize(
    ("name", "person_count"),
    [
        *((name, 1) for name in ("small_face.mkv", "bowing_qcif.mp4", "hand_on_face.mp4")),
        *((name, 2) for name in ("family_720p.mp4", "two_heads.gif", "mother_daughter_cif.mp4", "paris_cif.mp4")),
    ],
)
def test_id_count_equals_person_count(data_directory, name, person_count):
    results = facestream.track(data_directory / "clips" / name)
    assert {face.id for result in results for face in result.faces} == set(range(person_count))


@pytest.fixture(scope="module")
def people(data_directory):
    return [
        identities.load_person(data_directory / "clips" / name)
        for name in ("akiyo_cif.mp4", "claire_qcif.mp4", "miss_am_qcif.mp4")
    ]


@pytest.mark.parametrize("scene", identities.ONE_PERSON_SCENES)
def test_one_person_keeps_one_id(people, scene):
    assert all(map(identities.ONE_PERSON_SCENES[scene], people))


@pytest.mark.parametrize("scene", identities.TWO_PERSON_SCENES)
def test_another_person_gets_another_id(people, scene):
    assert all(identities.TWO_PERSON_SCENES[scene](*pair) for pair in permutations(people, 2))


def test_turn_to_profile_and_back_keeps_the_id_and_a_steady_face_frame(data_directory):
    """The photos of one person are 15 degrees of yaw apart."""
    labels = [label for label in read_labels(data_directory, "poses") if label["pitch"] == 0]
    photos = {label["yaw"]: label["path"] for label in labels if label["person"] == labels[0]["person"]}
    tracker, yaws = facestream.Tracker(), [*range(0, 90, 15), *range(90, -90, -15), *range(-90, 1, 15)]
    for index, yaw in enumerate(yaws):
        (face,) = tracker.update(cv2.imread(str(data_directory / photos[yaw])), index / 5)
        assert face.id == 0
        assert abs(face.yaw - yaw) < 25
        assert abs(face.roll) < 25
        assert face.eye_distance > 0.35 * face.contour.frame.eye_mouth_distance


@pytest.mark.parametrize("name", JAW_CLIPS)
def test_smoothing_preserves_chin_amplitude_without_lag(data_directory, name):
    amplitude_percent, lag = measure_chin_response(data_directory / "clips" / name)
    assert amplitude_percent > 90
    assert lag < 0.5


def test_contour_is_accurate_and_better_than_prior_alone(data_directory):
    stills = read_stills(data_directory, "wild")
    posterior_errors, prior_errors = (
        [result.error for result in results] for results in (evaluate_stills(stills), evaluate_prior_only(stills))
    )
    assert np.mean(posterior_errors) < min(2.6, 0.9 * np.mean(prior_errors))


def test_bundled_skin_networks_fit_their_training_photos(data_directory):
    """A regression test of the skin pipeline. Training-set scores exceed the cross-validated ones."""
    wrinkle_scores = wrinkles.compute_scores(data_directory, None)
    assert wrinkle_scores["f1"] > 0.78
    assert max(wrinkle_scores["false_smooth"], wrinkle_scores["false_hair"]) < 0.15
    close_ups = read_skin_labels(data_directory, "acne/close-ups")
    assert (
        acne.compute_scores(close_ups, analyse_labelled_photos(data_directory, close_ups, None, wrinkles=False))["f1"]
        > 0.64
    )


def test_clear_skin_in_a_real_clip_has_no_lesions(data_directory):
    skins = [
        keyframe.skin
        for result in facestream.track(data_directory / "clips/portrait_720p.mp4", acne=True)
        for keyframe in result.keyframes
    ]
    assert {skin.acne_status for skin in skins} == {"ok"}
    assert sum(len(skin.lesions) for skin in skins) < len(skins)


def test_lips_follow_speech_in_the_same_frame(data_directory):
    """The lips close twice in this sentence, each time for two or three frames."""
    path = data_directory / "clips" / "grid_lbax4n.mpg"
    tracked, independent = (
        np.array([np.linalg.norm(face.landmarks[62] - face.landmarks[66]) / face.size for face in faces])
        for faces in (track_first_face(path), track_first_face(path, independent=True))
    )
    assert (independent < 0.04).sum() >= 4
    assert tracked[independent < 0.04].max() < 0.1
    assert np.std(tracked - independent) < 0.04
