import pytest

import facestream
from tests import clips


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.mkv", "libx264"),
        ("a.avi", "mpeg4"),
        ("a.y4m", "rawvideo"),
        ("a_cif_25.yuv", "rawvideo"),
    ],
)
def test_probe_gives_the_size_rate_and_length(tmp_path, name, codec):
    info = facestream.probe_video(clips.write_clip(tmp_path / name, codec=codec))
    assert info == facestream.VideoInfo(352, 288, 25, 12, 0.48)


def test_missing_file_is_an_input_error(tmp_path):
    with pytest.raises(facestream.InputError, match=r"a\.mp4"):
        facestream.probe_video(tmp_path / "a.mp4")
