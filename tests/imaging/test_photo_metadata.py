import numpy as np
import pytest

from facestream.imaging.photo import read_image
from facestream.imaging.photo_metadata import encode_tagged_image, read_photo_metadata
from tests.skin_records import save_photo

IMAGE = np.full((16, 24, 3), (40, 120, 200), np.uint8)
DATE = "2026:03:14 08:30:05"


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "heic", "avif"])
def test_date_is_read_from_every_format(tmp_path, suffix):
    save_photo(path := tmp_path / f"photo.{suffix}", IMAGE, DateTimeOriginal=DATE, OffsetTimeOriginal="-05:00")
    taken_at, is_facestream_output = read_photo_metadata(str(path))
    assert (taken_at.isoformat(), is_facestream_output) == ("2026-03-14T08:30:05-05:00", False)


@pytest.mark.parametrize(
    ("tags", "expected_date"),
    [
        ({"DateTimeOriginal": DATE, "OffsetTimeOriginal": "   :  "}, "2026-03-14T08:30:05"),
        ({"DateTimeOriginal": "2026-03-14 08:30:05\0"}, "2026-03-14T08:30:05"),
        ({"DateTimeOriginal": "0000:00:00 00:00:00", "DateTimeDigitized": DATE}, "2026-03-14T08:30:05"),
        ({"DateTimeOriginal": "    :  :     :  :  "}, None),
        ({"DateTime": DATE}, None),
        ({}, None),
    ],
)
def test_unknown_values_are_ignored(tmp_path, tags, expected_date):
    save_photo(tmp_path / "photo.jpg", IMAGE, **tags)
    taken_at = read_photo_metadata(str(tmp_path / "photo.jpg")).taken_at
    assert (taken_at and taken_at.isoformat()) == expected_date


@pytest.mark.parametrize("suffix", [".JPG", ".png", ".webp", ".tif"])
def test_tagged_image_is_recognised_and_keeps_its_colours(tmp_path, suffix):
    (path := tmp_path / f"any name{suffix}").write_bytes(encode_tagged_image(IMAGE, suffix))
    assert read_photo_metadata(str(path)).is_facestream_output
    assert read_image(path) == pytest.approx(IMAGE.astype(int), abs=2)


def test_image_too_wide_for_its_format_is_not_encoded():
    assert encode_tagged_image(np.zeros((1, 17000, 3), np.uint8), ".webp") is None
