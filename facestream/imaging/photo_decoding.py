"""Decodes a photo to upright 8-bit sRGB, with Pillow."""

import io
import struct
import warnings

import av
import numpy as np
import pillow_heif
from av.video.reformatter import ColorPrimaries, ColorTrc
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from facestream.config import MAX_IMAGE_PIXELS
from facestream.errors import InputError
from facestream.geometry import Pixels
from facestream.imaging.tone_mapping import tone_map_frame

# With more threads, malloc's per-thread arenas retain memory from photo to photo.
pillow_heif.register_heif_opener(decode_threads=1)

PHOTO_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "PPM", "AVIF", "HEIF")
_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Red, green and blue in CIE XYZ, adapted to D50, of Display P3 and BT.2020.
_COLORANTS: dict[int, list[tuple[float, float, float]]] = {
    ColorPrimaries.SMPTE432: [(0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)],
    ColorPrimaries.BT2020: [(0.6735, 0.2790, -0.0019), (0.1657, 0.6753, 0.0300), (0.1250, 0.0456, 0.7968)],
}
_STRIP_HEIGHT = 64  # rows
_PIXEL_LIMIT_TEXT = f"the limit of {MAX_IMAGE_PIXELS // 10**6} megapixels"


def decode_photo(path: str, data: bytes | None = None) -> Pixels:
    """Implement `read_image`. If `data` is given it is decoded instead, and `path` only names it in errors."""
    file = path if data is None else io.BytesIO(data)
    try:
        # Pillow warns of malformed metadata, and of sizes below MAX_IMAGE_PIXELS.
        with warnings.catch_warnings(action="ignore"), Image.open(file, formats=PHOTO_FORMATS) as image:
            _validate_header(path, image)
            image.load()
            transpose = _TRANSPOSE_BY_ORIENTATION.get(image.getexif().get(ExifTags.Base.Orientation, 1))
            rgb_image = _convert_to_srgb(image)
            return _copy_to_bgr(rgb_image if transpose is None else rgb_image.transpose(transpose))
    except Image.DecompressionBombError as error:
        raise InputError(f"{path}: is over {_PIXEL_LIMIT_TEXT}") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{path}: is damaged, or is not an image in a supported format") from error
    except (OSError, ValueError, SyntaxError, RuntimeError, EOFError) as error:
        cause = getattr(error, "strerror", None) or f"is damaged ({' '.join(str(error).split())})"
        raise InputError(f"{path}: {cause}") from error


def _copy_to_bgr(image: Image.Image) -> Pixels:
    """Copy in strips, since Pillow's array interface makes two temporary copies of what it exports."""
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    for top in range(0, image.height, _STRIP_HEIGHT):
        strip = pixels[top : top + _STRIP_HEIGHT]
        strip_bytes = image.crop((0, top, image.width, top + len(strip))).tobytes("raw", "BGR")
        strip[:] = np.frombuffer(strip_bytes, np.uint8).reshape(strip.shape)
    return pixels


def _validate_header(path: str, image: Image.Image) -> None:
    if image.width * image.height > MAX_IMAGE_PIXELS:
        raise InputError(f"{path}: {image.width}x{image.height} is over {_PIXEL_LIMIT_TEXT}")
    # DNG, NEF and ARW files are TIFF files whose first image is flagged as a reduced-resolution copy.
    if image.format == "TIFF" and image.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1:
        raise InputError(f"{path}: is a camera raw file, or starts with a thumbnail; export it as JPEG or TIFF")


def _convert_to_srgb(image: Image.Image) -> Image.Image:
    """Return `image` in mode RGB, composited over black."""
    icc_profile, nclx_profile = image.info.get("icc_profile"), image.info.get("nclx_profile")
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    if image.mode.startswith(("I", "F")):
        image = _reduce_bit_depth(image)
    elif image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("L" if image.mode in ("1", "LA") else "RGB")
    if icc_profile:
        image = _apply_icc_profile(image, icc_profile)
    elif nclx_profile:
        image = _apply_nclx_profile(image, nclx_profile["color_primaries"], nclx_profile["transfer_characteristics"])
    if image.mode != "RGB":
        image = image.convert("RGB")
    return image if alpha is None else Image.composite(image, Image.new("RGB", image.size), alpha)


def _reduce_bit_depth(image: Image.Image) -> Image.Image:
    """Scale integer or floating-point grey to mode L. Pillow's own conversion clips at 255."""
    (bit_depth, *_) = getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, (16,))
    white_level = 1 if image.mode == "F" else 2**bit_depth - 1
    samples = np.asarray(image).view(np.uint32) if image.mode == "I" else np.asarray(image)
    return Image.fromarray((samples.astype(np.float32) * (255 / white_level)).round().clip(0, 255).astype(np.uint8))


def _apply_icc_profile(image: Image.Image, icc_profile: bytes) -> Image.Image:
    """Like browsers, ignore a profile that is malformed or is for another colour model."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(icc_profile), ImageCms.createProfile("sRGB"), image.mode, "RGB")
    except ImageCms.PyCMSError:
        return image
    return transform.apply(image, image if image.mode == "RGB" else None)


def _apply_nclx_profile(image: Image.Image, color_primaries: int, transfer: int) -> Image.Image:
    """Convert HDR or a wide gamut that a HEIF file declares by ITU-T H.273 code points, in place of an ICC profile."""
    if transfer in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67):
        frame = av.VideoFrame.from_ndarray(np.asarray(image.convert("RGB")), "rgb24")
        frame.color_primaries, frame.color_trc = color_primaries, transfer
        return Image.fromarray(tone_map_frame(frame).to_ndarray(format="rgb24", threads=1))
    return _apply_icc_profile(image, build_icc_profile(color_primaries)) if color_primaries in _COLORANTS else image


def build_icc_profile(color_primaries: int) -> bytes:
    """Return the sRGB profile with its colorants replaced by those of `color_primaries`."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for tag, colorant in zip((b"rXYZ", b"gXYZ", b"bXYZ"), _COLORANTS[color_primaries], strict=True):
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(value * 2**16) for value in colorant))
    return bytes(profile)
