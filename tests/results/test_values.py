"""Results behave as ordinary values."""

import copy
import json
import pickle
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest

import facestream
from facestream.geometry import points_to_pairs
from tests import clips
from tests.scenes import DEMO_CLIP, EYE_DISTANCE, GROUND_TRUTH, load_portrait


@pytest.fixture(scope="module")
def results():
    return list(facestream.track(DEMO_CLIP, end=0.1, expressions=True))


@pytest.mark.parametrize("copy_value", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [("a.mp4", "libx264", "yuv420p"), ("a.mkv", "ffv1", "yuv422p10le"), ("a.avi", "rawvideo", "bgr24")],
)
def test_copy_has_equal_faces_and_pixels(tmp_path, copy_value, name, codec, pixel_format):
    def tag_as_bt709(stream):
        stream.codec_context.colorspace = 1

    frames = [frame[:, :350] for frame in clips.render_frames()[:2]]  # rows are padded
    path = clips.write_clip(
        tmp_path / name, frames, codec=codec, pixel_format=pixel_format, configure_stream=tag_as_bt709
    )
    _, result = facestream.track(path)
    pts, duplicate = result.source.decoded.pts, copy_value(result)
    assert duplicate == result
    assert (duplicate.image == result.image).all()
    assert result.source.decoded.pts == pts


def test_equality_compares_every_value(results):
    assert results == list(facestream.track(DEMO_CLIP, end=0.1, expressions=True))
    first, second = results[0].faces[0], results[1].faces[0]
    assert results[0] != results[1]
    assert first != replace(first, contour=second.contour)
    assert first != replace(first, head=second.head)
    assert first != replace(first, _landmarks=None)
    assert first != "face"


def test_dictionaries_hold_the_cells_of_the_csv(results, tmp_path):
    facestream.write_csv(results, tmp_path / "a.csv", landmarks=True)
    documents = json.loads(json.dumps([result.to_dict(landmarks=True) for result in results], allow_nan=False))
    rows = [{"frame": row["frame"], "time_s": row["time_s"], **face} for row in documents for face in row["faces"]]
    pd.testing.assert_frame_equal(pd.DataFrame(rows), pd.read_csv(tmp_path / "a.csv"))
    face = results[0].faces[0]
    assert face.contour.to_dict() | face.head.to_dict() == pytest.approx(
        {key: rows[0][key] for key in (*face.contour.to_dict(), *face.head.to_dict())}, abs=0.06
    )


def test_bounding_box_spans_the_face_with_and_without_landmarks(results):
    face, jaw = results[0].faces[0], points_to_pairs(GROUND_TRUTH.jaw)
    left, top, right, bottom = face.bounding_box
    assert (left, right, bottom) == pytest.approx((jaw[:, 0].min(), *jaw.max(axis=0)), abs=0.15 * EYE_DISTANCE)
    assert np.all((face.landmarks >= (left, top)) & (face.landmarks <= (right, bottom)))
    assert replace(face, _landmarks=None).bounding_box == pytest.approx(face.bounding_box, abs=0.15 * EYE_DISTANCE)


def test_skin_results_are_values(run_track, working_directory):
    clips.write_clip(working_directory / "a.mp4", [cv2.resize(load_portrait(), None, fx=2, fy=2)] * 10)
    results = list(facestream.track("a.mp4", wrinkles=True, acne=True, skin_method="paper", sensitivity=1))
    face, (first, last) = results[-1].faces[0], [keyframe for result in results for keyframe in result.keyframes]
    assert pickle.loads(pickle.dumps(results)) == copy.deepcopy(results) == results
    assert first != last
    for value, other in face.marks[:2], last.skin.wrinkles[:2], (last.skin, replace(last.skin, melanin=None)):
        duplicate = copy.deepcopy(value)
        assert (value == duplicate, value != duplicate, value == other, value != other) == (True, False, False, True)
    assert last.skin.wrinkles[0].to_dict() == last.to_dict()["wrinkles"][0]

    run_track("a.mp4", "--skin-json", "a.jsonl", "--skin-method", "paper", "--sensitivity", 1)
    records = list(map(json.loads, (working_directory / "a.jsonl").read_text().splitlines()))
    assert records == [
        {"format_version": 1} | keyframe for result in results for keyframe in result.to_dict()["keyframes"]
    ]
