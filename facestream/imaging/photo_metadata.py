"""Reads a photo's EXIF date, and writes and recognises the EXIF tag that identifies facestream's own images."""

import io
import warnings
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image

from facestream.geometry import Pixels
from facestream.imaging.photo_decoding import PHOTO_FORMATS

_SOFTWARE_NAME = "facestream"
# In order of preference. The tag DateTime is not among them, since editors set it to the time of saving.
_DATE_AND_OFFSET_TAGS = (
    (ExifTags.Base.DateTimeOriginal, ExifTags.Base.OffsetTimeOriginal),
    (ExifTags.Base.DateTimeDigitized, ExifTags.Base.OffsetTimeDigitized),
)
_ENCODER_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95},
    "PNG": {"compress_level": 1},
    "TIFF": {"compression": "tiff_lzw"},
    "WEBP": {"lossless": True},
}


class PhotoMetadata(NamedTuple):
    taken_at: datetime | None = None  # local time, with a UTC offset if the camera recorded one
    is_facestream_output: bool = False


def read_photo_metadata(path: str) -> PhotoMetadata:
    """Read the header of the regular file `path`. Return the defaults if it is unreadable, which decoding reports."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=PHOTO_FORMATS) as image:
            exif = Image.Image.getexif(image)  # the PNG plugin's override decodes the pixels
            tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
    except (OSError, ValueError, SyntaxError, RuntimeError, EOFError, Image.DecompressionBombError):
        return PhotoMetadata()
    dates = (_parse_date(tags.get(date_tag), tags.get(offset_tag)) for date_tag, offset_tag in _DATE_AND_OFFSET_TAGS)
    return PhotoMetadata(next(filter(None, dates), None), tags.get(ExifTags.Base.Software) == _SOFTWARE_NAME)


def _parse_date(date: object, utc_offset: object) -> datetime | None:
    """Parse "YYYY:MM:DD HH:MM:SS" and "+HH:MM". A camera writes spaces or zeros for an unknown value."""
    date_text = str(date).strip("\0 ")
    for text in (date_text + str(utc_offset).strip("\0 "), date_text):
        with suppress(ValueError):
            return datetime.fromisoformat(text[:10].replace(":", "-") + text[10:])
    return None


def encode_tagged_image(image: Pixels, suffix: str) -> bytes | None:
    """Encode BGR pixels so that `is_facestream_output` holds. Return None if the format cannot hold their size."""
    image_format, buffer, exif = Image.registered_extensions()[suffix.lower()], io.BytesIO(), Image.Exif()
    exif[ExifTags.Base.Software] = _SOFTWARE_NAME
    rgb_image = Image.frombytes("RGB", image.shape[1::-1], np.ascontiguousarray(image), "raw", "BGR")
    try:
        rgb_image.save(buffer, image_format, exif=exif, **_ENCODER_OPTIONS[image_format])
    except (OSError, ValueError):
        return None
    return buffer.getvalue()
