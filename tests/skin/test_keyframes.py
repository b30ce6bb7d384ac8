from dataclasses import replace

import cv2
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter

import facestream
from facestream.config import SkinOptions
from facestream.skin.keyframes import KeyframeAnalyser
from tests import clips
from tests.synthetic_skin import convert_to_uint8, create_marked_face


def process_result(analyser, result, confidence):
    face = replace(result.faces[0], confidence=confidence)
    return face, analyser.process_frame(result.source, result.source.extract_luma(VideoReformatter()), [face])


def list_lesions_by_keyframe(image, directory, noise_sigma):
    rng = np.random.default_rng(0)
    frames = [convert_to_uint8(image + noise_sigma * rng.standard_normal(image.shape, np.float32)) for _ in range(20)]
    results = facestream.track(clips.write_clip(directory / "still.mp4", frames))
    analyser = KeyframeAnalyser(SkinOptions(wrinkles=False, keyframe_every=0.16))
    keyframes = [keyframe for result in results for keyframe in process_result(analyser, result, 1)[1]]
    skins = [keyframe.skin for keyframe in keyframes + analyser.finish()]
    assert len(skins) == 5
    assert max(skin.frame_count for skin in skins) == 4
    return [{lesion.id: lesion.kind for lesion in skin.lesions} for skin in skins]


def test_lesions_keep_their_ids_across_keyframes(tmp_path):
    lesions = list_lesions_by_keyframe(create_marked_face(), tmp_path, 3)
    assert sorted(lesions[0].values()) == ["hyperpigmentation", "inflammatory"]
    assert lesions == [lesions[0]] * 5


@pytest.mark.parametrize("noise_sigma", [0, 4])
def test_looped_photo_has_the_same_lesions_throughout(data_directory, tmp_path, noise_sigma):
    lesions = list_lesions_by_keyframe(cv2.imread(str(data_directory / "acne/faces/014.jpg")), tmp_path, noise_sigma)
    assert len(lesions[0]) >= 4
    assert lesions == [lesions[0]] * 5


def test_uncertain_face_gives_no_keyframe_and_gets_no_marks(tmp_path):
    results = list(facestream.track(clips.write_clip(tmp_path / "still.mp4", [create_marked_face()] * 5)))
    analyser, keyframes, has_marks = KeyframeAnalyser(SkinOptions(wrinkles=False, keyframe_every=0.04)), [], []
    for result, confidence in zip(results, (0.49, 0.9, 0.9, 0.49, 0.5), strict=True):
        face, completed = process_result(analyser, result, confidence)
        keyframes += completed
        has_marks.append(bool(face.marks))
    assert [keyframe.frame for keyframe in keyframes + analyser.finish()] == [1, 2, 4]
    assert has_marks == [False, False, True, False, True]
