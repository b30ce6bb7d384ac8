import os
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from av.video.reformatter import ColorPrimaries
from PIL import ExifTags, Image

from facestream.errors import InputError
from facestream.imaging.photo import is_photo, read_image
from facestream.imaging.photo_decoding import build_icc_profile
from tests import clips

pillow_heif.register_heif_opener()

P3_PROFILE = build_icc_profile(ColorPrimaries.SMPTE432)
P3_RED, SRGB_RED = (200, 100, 80), (215, 93, 73)  # one colour, by CSS Color 4's conversion


def create_gradient(width=192, height=128):
    y, x = np.mgrid[:height, :width]
    return np.dstack([40 + x * 170 // width, 40 + y * 170 // height, np.full_like(x, 90)]).astype(np.uint8)


def compute_pixel_error(path, expected_rgb):
    image = read_image(path)
    assert (image.dtype, image.shape) == (np.uint8, expected_rgb.shape)
    return np.abs(image[..., ::-1].astype(int) - expected_rgb).mean()


@pytest.mark.parametrize(
    ("name", "mode", "save_options"),
    [
        ("jpeg.tif", "RGB", {"compression": "jpeg"}),
        ("ycbcr.tif", "YCbCr", {"compression": "jpeg"}),
        ("lzw.tif", "RGB", {"compression": "tiff_lzw"}),
        ("lab.tif", "LAB", {}),
        ("cmyk.tif", "CMYK", {}),
        ("cmyk.jpg", "CMYK", {}),
        ("progressive.jpg", "RGB", {"progressive": True}),
        ("invalid_profile.jpg", "RGB", {"icc_profile": b"not a profile"}),
        ("invalid_exif.jpg", "RGB", {"exif": b"Exif\0\0II*\0\xff\xff"}),
        ("opaque.png", "RGBA", {}),
        ("plain.bmp", "RGB", {}),
        ("plain.webp", "RGB", {}),
        ("plain.avif", "RGB", {}),
        ("tiled.heic", "RGB", {"tile_size": 64, "quality": 90}),
    ],
)
def test_formats_decode_to_the_same_pixels(tmp_path, name, mode, save_options):
    Image.fromarray(create_gradient()).convert(mode).save(tmp_path / name, **save_options)
    assert name != "tiled.heic" or b"grid" in (tmp_path / name).read_bytes()
    assert is_photo(tmp_path / name)
    assert compute_pixel_error(tmp_path / name, create_gradient()) < 2


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "heic"])
def test_exif_orientation_is_applied_once(tmp_path, suffix):
    upright = create_gradient()
    stored_images = [upright, upright[:, ::-1], upright[::-1, ::-1], upright[::-1]]
    stored_images += [image.swapaxes(0, 1) for image in stored_images]
    for orientation, stored_image in enumerate(stored_images, 1):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        Image.fromarray(stored_image).save(tmp_path / f"a.{suffix}", exif=exif.tobytes())
        assert compute_pixel_error(tmp_path / f"a.{suffix}", upright) < 3, orientation


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic", "avif"])
def test_icc_profile_is_converted_to_srgb(tmp_path, suffix):
    Image.new("RGB", (64, 64), P3_RED).save(tmp_path / f"a.{suffix}", icc_profile=P3_PROFILE, quality=95)
    assert read_image(tmp_path / f"a.{suffix}")[32, 32, ::-1].tolist() == pytest.approx(SRGB_RED, abs=2)


@pytest.mark.parametrize(
    ("color_primaries", "transfer", "stored_rgb", "expected_rgb"),
    [
        (12, 13, P3_RED, SRGB_RED),
        (9, 13, (182, 107, 80), SRGB_RED),  # BT.2020
        (9, 16, (113, 113, 113), (143, 143, 143)),  # PQ: 51 cd/m2 is a quarter of reference white
    ],
)
def test_nclx_profile_is_converted_to_srgb(tmp_path, color_primaries, transfer, stored_rgb, expected_rgb):
    code_points = {"color_primaries": color_primaries, "transfer_characteristics": transfer, "matrix_coefficients": 6}
    Image.new("RGB", (64, 64), stored_rgb).save(tmp_path / "a.heic", quality=95, **code_points)
    assert read_image(tmp_path / "a.heic")[32, 32, ::-1].tolist() == pytest.approx(expected_rgb, abs=3)


@pytest.mark.parametrize(
    ("name", "scale"), [("a.png", np.uint16(257)), ("a.tif", np.uint16(257)), ("a.tif", np.float32(1 / 255))]
)
def test_high_bit_depth_grey_is_scaled(tmp_path, name, scale):
    grey = create_gradient()[..., 0]
    Image.fromarray(grey * scale).save(tmp_path / name)
    assert compute_pixel_error(tmp_path / name, np.dstack([grey] * 3)) == 0


def test_transparency_is_composited_over_black(tmp_path):
    pixels = np.array([[[200, 100, 50, 255], [200, 100, 50, 128], [200, 100, 50, 0]]], np.uint8)
    Image.fromarray(pixels).save(tmp_path / "alpha.png")
    Image.fromarray(pixels).quantize(3).save(tmp_path / "palette.png")
    cv2.imwrite(tmp_path / "16bit.png", pixels[..., [2, 1, 0, 3]] * np.uint16(257))
    for path in tmp_path.iterdir():
        assert read_image(path).tolist() == [[[50, 100, 200], [25, 50, 100], [0, 0, 0]]], path.name


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_pixel_limit_is_checked_before_decoding(tmp_path, side):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    data = bytearray((tmp_path / "a.png").read_bytes())
    struct.pack_into(">II", data, 16, side, side)
    struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(InputError, match="over the limit of 120 megapixels"):
        read_image(tmp_path / "a.png")


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic", "avif", "bmp"])
def test_truncated_photo_raises_a_one_line_error(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)).save(path)
    os.truncate(path, path.stat().st_size * 2 // 3)
    with pytest.raises(InputError, match=r"is damaged[^\n]*\Z"):
        read_image(path)


def test_thumbnail_of_a_camera_raw_file_is_rejected(tmp_path):
    Image.new("RGB", (16, 12)).save(tmp_path / "a.dng", "TIFF", tiffinfo={ExifTags.Base.NewSubfileType: 1})
    with pytest.raises(InputError, match="camera raw"):
        read_image(tmp_path / "a.dng")


def test_videos_and_pipes_are_not_photos(tmp_path):
    first, second = Image.new("RGB", (16, 16)), Image.new("RGB", (16, 16), "red")
    for name in ("animation.png", "animation.webp", "animation.avif", "animation.gif"):
        first.save(tmp_path / name, save_all=True, append_images=[second])
    first.save(tmp_path / "stream.mjpeg", "JPEG")
    clips.write_clip(tmp_path / "clip.mp4")
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe.jpg")
    assert not [path for path in (*tmp_path.iterdir(), tmp_path, tmp_path / "missing.jpg", "-") if is_photo(path)]


def test_is_photo_does_not_import_pillow():
    script = (
        "import sys, facestream.imaging.photo as photo; photo.is_photo('README.md'); sys.exit('PIL' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
