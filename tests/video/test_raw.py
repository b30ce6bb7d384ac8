from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from facestream.video.raw import parse_file_name, parse_size


@pytest.mark.parametrize(
    ("name", "size", "rate"),
    [
        ("akiyo_cif.yuv", (352, 288), 30),
        ("CARPHONE_QCIF.YUV", (176, 144), 30),
        ("crew_4cif_60.yuv", (704, 576), 60),
        ("clip_352x288_25.yuv", (352, 288), 25),
        ("Johnny_1280X720_29.97fps.yuv", (1280, 720), Fraction("29.97")),
        ("foreman_352x288_420.yuv", (352, 288), 30),
        ("foreman_cif_8bit.yuv", (352, 288), 30),
        ("ducks_720p50.yuv", (1280, 720), 50),
        ("foreman.qcif", (176, 144), 30),
        ("a_352x288_10_bit.yuv", (352, 288), 30),
        ("pacific.yuv", None, 30),
    ],
)
def test_size_and_rate_are_parsed_from_the_file_name(name, size, rate):
    assert parse_file_name(Path(name))[:2] == (size, rate)


@pytest.mark.parametrize(
    ("name", "pixel_format"),
    [
        ("foreman_352x288_420.yuv", "yuv420p"),
        ("Kimono_1920x1080_24_10bit_444.yuv", "yuv444p10le"),
        ("a_1920x1080_50Hz_10b_P420.yuv", "yuv420p10le"),
        ("a_422x420_yuv422p10le.yuv", "yuv422p10le"),
        ("a_444x422.yuv", "yuv420p"),
        ("a_cif_400.yuv", "yuv420p"),
        ("a_cif_P400.yuv", "gray"),
        ("a_cif.uyvy", "uyvy422"),
        ("a-qcif-NV12.yuv", "nv12"),
    ],
)
def test_pixel_format_is_parsed_from_the_file_name(name, pixel_format):
    assert parse_file_name(Path(name)).pixel_format == pixel_format


@given(st.integers(16, 9999), st.integers(16, 9999), st.integers(1, 240), st.sampled_from("xX"))
def test_size_and_rate_round_trip(width, height, rate, separator):
    assert parse_file_name(Path(f"take2_{width}{separator}{height}_{rate}.yuv"))[:2] == ((width, height), rate)
    assert parse_size(f"{width}{separator}{height}") == (width, height)


@pytest.mark.parametrize("text", ["", "352", "0x10", "352x-1", "3.5x2"])
def test_parse_size_rejects_invalid_text(text):
    with pytest.raises(ValueError, match="is not a size"):
        parse_size(text)
