from fractions import Fraction

import cv2
import numpy as np
import pytest

import facestream
from facestream.geometry import pairs_to_points
from tests import clips
from tests.scenes import compute_curve_distance


@pytest.fixture(scope="module")
def expected_contours():
    tracker = facestream.Tracker()
    return [
        tracker.update(image, i / clips.FRAME_RATE)[0].contour.points() for i, image in enumerate(clips.render_frames())
    ]


def assert_contours_match(results, expected_contours, scale=1.0):
    assert [result.frame for result in results] == list(range(clips.FRAME_COUNT))
    curves = [(result.faces[0].contour.points() + 0.5) / (scale, 1) - 0.5 for result in results]
    assert np.mean(list(map(compute_curve_distance, curves, expected_contours))) < 0.3


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format", "options"),
    [
        ("clip.mp4", "libx264", "yuv420p", {}),
        ("très 顔 100%d: a.MKV", "libx264", "yuv420p10le", {}),
        ("bare.h264", "libx264", "yuv444p", {}),
        ("grey.mkv", "ffv1", "gray", {}),
        ("rgb.mov", "png", "rgb24", {}),
        ("clip.y4m", "rawvideo", "yuv420p", {}),
        ("CLIP_CIF_25.YUV", "rawvideo", "yuv420p", {}),
        ("nameless.yuv", "rawvideo", "uyvy422", {"size": (352, 288), "fps": 25, "pixel_format": "uyvy422"}),
    ],
)
def test_formats_give_the_same_contours_and_times(tmp_path, expected_contours, name, codec, pixel_format, options):
    results = list(
        facestream.track(clips.write_clip(tmp_path / name, codec=codec, pixel_format=pixel_format), **options)
    )
    assert_contours_match(results, expected_contours)
    assert [result.time for result in results] == pytest.approx(np.arange(clips.FRAME_COUNT) / 25)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_display_matrix_is_applied(tmp_path, expected_contours, turns, mirrored):
    stored_images = [np.rot90(image[:, ::-1] if mirrored else image, -turns) for image in clips.render_frames()]
    path = clips.write_clip(
        tmp_path / "phone.mp4",
        stored_images,
        configure_stream=lambda s: s.set_display_rotation(90 * turns, hflip=mirrored),
    )
    results = list(facestream.track(path))
    assert_contours_match(results, expected_contours)
    assert abs(results[0].image - clips.render_frames()[0].astype(int)).mean() < 3


def test_non_square_pixels_and_padded_rows(tmp_path, expected_contours):
    def set_pixel_aspect(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(352, 234)

    narrow_images = [cv2.resize(image, (234, 288), interpolation=cv2.INTER_AREA) for image in clips.render_frames()]
    results = list(
        facestream.track(clips.write_clip(tmp_path / "wide.mp4", narrow_images, configure_stream=set_pixel_aspect))
    )
    assert_contours_match(results, expected_contours, scale=234 / 352)
    assert pairs_to_points(results[0].faces[0].contour.points()).real.max() < 234


def test_times_are_container_timestamps_from_zero(tmp_path):
    timestamps = [50, 51, 52, 55, 56, 60, 61, 62, 70, 71, 72, 90]
    path = clips.write_clip(tmp_path / "variable.mkv", timestamps=timestamps)
    assert [result.time for result in facestream.track(path)] == pytest.approx((np.array(timestamps) - 50) / 25)
    assert [result.time for result in facestream.track(path, fps=10)] == pytest.approx(np.arange(12) / 10)


def test_non_utf8_metadata_is_tolerated(tmp_path):
    path = clips.write_clip(
        tmp_path / "title.mkv", configure_stream=lambda stream: stream.metadata.update(title="cafe-au-lait")
    )
    path.write_bytes(path.read_bytes().replace(b"cafe-au", b"caf\xe9-au"))
    assert len(list(facestream.track(path))) == clips.FRAME_COUNT


def test_unknown_matroska_segment_size_is_not_truncation(tmp_path):
    content = clips.write_clip(tmp_path / "live.mkv").read_bytes()
    size_offset = content.index(bytes.fromhex("18538067")) + 4
    (tmp_path / "live.mkv").write_bytes(
        content[:size_offset] + bytes.fromhex("01ffffffffffffff") + content[size_offset + 8 :]
    )
    assert len(list(facestream.track(tmp_path / "live.mkv"))) == clips.FRAME_COUNT


def test_missing_file_raises_before_iteration(tmp_path):
    with pytest.raises(facestream.InputError, match=r"absent\.mp4: No such file"):
        facestream.track(tmp_path / "absent.mp4")
