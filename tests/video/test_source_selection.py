"""Selection of the video stream and of the decoder."""

import av
import numpy as np
import pytest
from av.stream import Disposition
from PIL import Image

import facestream
from tests import clips
from tests.scenes import compute_face_error


def test_the_default_video_stream_is_tracked(tmp_path):
    with av.open(tmp_path / "two.mkv", "w") as container:
        streams = [container.add_stream("ffv1", rate=25, width=side, height=side) for side in (32, 48)]
        streams[1].disposition = Disposition.default
        for stream, side in zip(streams, (32, 48), strict=True):
            container.mux(stream.encode(av.VideoFrame(side, side)) + stream.encode())
    assert [result.image.shape for result in facestream.track(tmp_path / "two.mkv")] == [(48, 48, 3)]


@pytest.mark.parametrize(("name", "frame_count"), [("0.tif", 1), ("%d.tif", 3)])
def test_jpeg_compressed_tiff(tmp_path, name, frame_count):
    for index in range(3):
        Image.fromarray(clips.render_frames()[index][..., ::-1]).save(tmp_path / f"{index}.tif", compression="jpeg")
    results = list(facestream.track(tmp_path / name))
    assert len(results) == frame_count
    for result, image, transform in zip(results, clips.render_frames(), clips.FRAME_TRANSFORMS, strict=False):
        assert abs(result.image - image.astype(int)).mean() < 4
        assert compute_face_error(result.faces[0], transform) < 4


def test_a_photo_of_odd_size_is_upright_and_exact(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 255, (21, 33, 3), np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6  # orientation: rotate clockwise
    Image.fromarray(pixels).save(tmp_path / "photo.png", exif=exif)
    [result] = facestream.track(tmp_path / "photo.png")
    assert np.array_equal(result.image, np.rot90(pixels, -1)[..., ::-1])
