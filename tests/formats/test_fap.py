import pytest

from facestream.formats.fap import format_fap_lines


def test_file_has_a_mask_and_values_for_each_frame():
    lines = format_fap_lines([{}, {50: -7, 3: 120}, {}], name="my clip", frame_rate=30000 / 1001, frame_count=3)
    mask = "0 0 1" + " 0" * 46 + " 1" + " 0" * 18
    expected = ["2.1 my_clip 29.97 3", "0" + " 0" * 67, "0", mask, "1 120 -7", mask, "2 120 -7"]
    assert list(lines) == [line + "\n" for line in expected]


def test_wrong_frame_count_is_refused():
    with pytest.raises(ValueError, match="shorter"):
        list(format_fap_lines([{3: 1}], name="clip", frame_rate=25, frame_count=2))
