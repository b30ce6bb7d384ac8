"""Several people, uncertain fits and the optional columns, replayed from known faces."""

import re
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

import facestream
from facestream.formats.track_columns import iterate_column_blocks
from facestream.formats.track_csv import RowFormatter
from facestream.render.overlay import get_face_colour
from facestream.report.thumbnails import select_least_confident_rows
from tests import clips
from tests.heads import create_face, write_track

BLANK = np.zeros((288, 352, 3), np.uint8)


@pytest.fixture
def replay(run_track, working_directory):
    """Face 0 is absent in frames 2 and 3; face 1 is upside down, uncertain and present in frames 1 and 2."""
    first, second = create_face(shift=-90, jaw_open=0.5), create_face(0, 0, 180, face_id=1, shift=90, confidence=0.3)
    write_track("in.csv", [[first], [first, second], [second], [], [first]])
    clips.write_clip(working_directory / "clip.mp4", [BLANK] * 5)
    return lambda *options: run_track("clip.mp4", "--replay", "in.csv", *options)


def test_closing_table_gives_frames_and_time_span_of_each_id(replay):
    table = replay("--csv", "a.csv").stderr
    assert re.search(r"\n 0 +3 +0.00 +0.16 *\n 1 +2 +0.04 +0.08", table)


@pytest.mark.parametrize(
    ("options", "expected_ids"),
    [([], [0, 1]), (["--face-id", 0], [0]), (["--face-id", 1], [1]), (["--min-confidence", 0.5], [0])],
)
def test_selection_applies_to_csv_mask_and_map(replay, options, expected_ids):
    replay("--csv", "a.csv", "--mask", "masks", "--qp-map", "qp.txt", *options)
    rows, mask = pd.read_csv("a.csv"), cv2.imread("masks/mask000001.png", 0)
    assert (sorted(set(rows.face_id.dropna())), rows.frame.nunique()) == (expected_ids, 5)
    offsets = np.loadtxt("qp.txt")[1, 1:].reshape(18, 22)
    for face in list(facestream.read_csv("in.csv"))[1].faces:
        x, y = map(round, face.nose)
        assert (mask[y, x] > 0) == (offsets[y // 16, x // 16] == 0) == (face.id in expected_ids)


def test_unknown_face_id_is_an_error(replay):
    assert "has no face with --face-id 7" in replay("--csv", "a.csv", "--face-id", 7).stderr


def test_python_api_omits_faces_below_min_confidence(working_directory):
    source = clips.write_clip(working_directory / "clip.mp4", clips.render_frames()[:1])
    ((face,),) = (result.faces for result in facestream.track(source, expressions=True))
    assert len(face.head.expressions) == 53
    assert not next(facestream.track(source, min_confidence=np.nextafter(face.confidence, 1))).faces


@pytest.mark.parametrize("roll", [0, 100, 180])
def test_uncertain_contour_is_dashed(roll):
    for confidence, expected_count in ((0.5, 1), (0.49, 11)):
        image = facestream.draw(BLANK, [create_face(0, 0, roll, confidence=confidence)], layers=["contour"])
        assert cv2.connectedComponents(np.uint8(image[..., 1] > 100))[0] - 1 == expected_count


def test_several_faces_get_distinct_colours_and_labels():
    assert len({get_face_colour(face_id) for face_id in range(100)}) == 100
    faces = [create_face(shift=-90), create_face(face_id=1, shift=90)]
    bottom = round(faces[0].contour.points()[:, 1].max()) + 4
    assert not facestream.draw(BLANK, faces[:1])[bottom:].any()
    image = facestream.draw(BLANK, faces)
    assert image[bottom:, :176].any()
    assert image[bottom:, 176:].any()


def test_landmarks_and_head_survive_a_replay(replay, run_track):
    replay("--csv", "a.csv", "--landmarks", "--expressions")
    run_track("clip.mp4", "--replay", "a.csv", "--csv", "b.csv", "--expressions")
    run_track("clip.mp4", "--replay", "b.csv", "--csv", "c.csv", "--landmarks", "--expressions")
    full, without_landmarks = pd.read_csv("a.csv"), pd.read_csv("c.csv")
    face, expected = next(facestream.read_csv("a.csv")).faces[0], create_face(shift=-90, jaw_open=0.5)
    np.testing.assert_allclose(face.landmarks, expected.landmarks, atol=1e-3)
    assert (full.x_30[0], full.y_8[0]) == pytest.approx(expected.landmarks[[30, 8], [0, 1]], abs=1e-3)
    assert (full.jaw_open[0], full.jaw_open_weight[0]) == pytest.approx((0.5, 0.5), abs=0.15)
    assert without_landmarks.x_0.isna().all()
    pd.testing.assert_frame_equal(without_landmarks.dropna(axis=1, how="all"), pd.read_csv("b.csv"), atol=0.005)


@pytest.mark.parametrize("layer", ["features", "mesh"])
def test_layer_is_drawn_from_replayed_landmarks(replay, layer):
    replay("-o", "a.png", "--layers", layer)
    y, x = np.nonzero(cv2.imread("a.png", 0) > 30)
    assert (x.mean(), y.mean()) == pytest.approx(create_face(shift=-90).nose, abs=20)


def test_live_keeps_the_released_position_of_dropped():
    assert ",roll_deg,dropped,jaw_open," in RowFormatter(live=True, landmarks=True).header


def test_unchanged_and_edited_files_give_the_same_columns(replay):
    replay("--csv", "a.csv")
    Path("edited.csv").write_text(Path("a.csv").read_text())
    names = ["a_v", "eye_l_open", "x_0"]
    (fast,), (validated,) = (iterate_column_blocks(Path(name), names) for name in ("a.csv", "edited.csv"))
    np.testing.assert_equal(fast, validated)
    assert fast["face_id"].tolist() == [0, 0, 1, 1, -1, 0]


def test_least_confident_rows_come_from_separate_events():
    times = np.arange(1500) / 25
    confidence = 0.9 - 0.8 * np.exp(-(((times - 10) / 3) ** 2)) - 0.3 * np.exp(-((times - 40) ** 2))
    rows = select_least_confident_rows({"time": times, "confidence": confidence, "face": np.zeros(1500)})
    assert times[rows[:2]].tolist() == [10, 40]
