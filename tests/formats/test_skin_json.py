import json
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from facestream import InputError
from facestream.formats.skin_json import format_record, read_records
from facestream.results.skin import AnalysisMethod, ImageQuality, Lesion, RegionTotals, Skin, Wrinkle

pytestmark = pytest.mark.usefixtures("working_directory")

TRIANGLE = np.array([[1.25, 2], [9, 2], [5, 8]])
SKIN = Skin(
    "ok",
    "ok",
    120.5,
    [Wrinkle(TRIANGLE, "forehead", 0.5, 0.1)],
    [Lesion(4.5, 3.0, "inflammatory", "chin", 0.002, TRIANGLE, id=7)],
    {"chin": RegionTotals(0.4, None, None, None, 1, 0, 0.002)},
    method=AnalysisMethod(2, "default", 0.5),
    quality=ImageQuality(0.4, 0.7, 0.0, 1.2, yaw=3.0, flags=("blur", "smile")),
    image_size=(640, 480),
    alignment_points=TRIANGLE,
    examined_outlines=[TRIANGLE],
)


def read_text(text):
    Path("skin.jsonl").write_text(text, encoding="utf-8")
    return list(read_records(Path("skin.jsonl")))


def test_record_survives_round_trip_with_byte_order_mark_and_blank_line():
    date = datetime(2026, 3, 1, 9, 30)
    (record,) = read_text("\ufeff" + format_record(SKIN, image="a.jpg", face_id=0, taken_at=date) + "\r\n")
    assert (record.image, record.face_id, record.taken_at, record.frame) == ("a.jpg", 0, date, None)
    assert record.skin.to_dict() == SKIN.to_dict()
    assert (record.skin.method, record.skin.quality, record.skin.lesions[0].id) == (SKIN.method, SKIN.quality, 7)
    np.testing.assert_array_equal(record.skin.wrinkles[0].points, TRIANGLE)


def test_integers_written_as_floats_are_read_as_integers():
    line = format_record(SKIN, frame=8, time_s=0.32, face_id=0)
    (record,) = read_text(json.dumps(json.loads(line, parse_int=float)))
    assert format_record(record.skin, frame=record.frame, time_s=record.time_s, face_id=record.face_id) == line


def test_line_that_is_not_an_object_is_reported():
    with pytest.raises(InputError, match="line 1: is not a skin result: it is not a JSON object"):
        read_text("[1, 2]")


def test_file_of_first_release_opens_whole_and_has_no_method(data_directory):
    path = data_directory / "releases/0.1.0/portrait.jsonl"
    documents = list(map(json.loads, path.read_text().splitlines()))
    for record, document in zip(read_records(path), documents, strict=True):
        assert (record.skin.method, record.skin.quality, record.skin.alignment_points) == (None, None, None)
        assert (record.frame, record.time_s) == (document["frame"], document["time_s"])
        assert record.skin.to_dict()["regions"] == document["regions"]
        assert len(record.skin.wrinkles) == len(document["wrinkles"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 2', "format version 2; upgrade"),
        ('"format_version": 1, ', "", "key 'format_version' is missing"),
        ("120.5", "NaN", "eye_distance has the invalid value 'nan'"),
        ("120.5", '"wide"', "eye_distance has the invalid value 'wide'"),
        ('"kind": "inflammatory"', '"kind": "mole"', "kind has the invalid value 'mole'"),
        ('"acne_status": "ok", ', "", "key 'acne_status' is missing"),
        ('"version": 2, ', "", "key 'version' is missing"),
        ('"format_version": 1', '"format_version": "1"', "format_version has the invalid value '1'"),
        ('"id": 7', '"id": 7.5', "id has the invalid value '7.5'"),
        ('"id": 7', '"id": Infinity', "id has the invalid value 'inf'"),
        ('"points": [[1.25, 2.0]', '"points": [[1.25]', "points has the invalid value"),
        ('"image": "a.jpg"', '"taken_at": 2026', "taken_at has the invalid value '2026'"),
        ("}\n", "", "is not a skin result"),
    ],
)
def test_invalid_line_is_reported_with_its_number(old, new, message):
    line = format_record(SKIN, image="a.jpg")
    with pytest.raises(InputError, match=f"skin.jsonl, line 2: .*{message}"):
        read_text(line + line.replace(old, new))
