"""Recognises photos by their signature, and decodes them with Pillow."""

import os
import re
from pathlib import Path
from typing import BinaryIO

from facestream.geometry import Pixels

_HEADER_SIZE = 4096  # bytes
# An animated WebP has the flag 0x02 in its VP8X chunk. A HEIF sequence has another brand, such as msf1 or avis.
_STILL_SIGNATURE = re.compile(
    rb"II[*+]\0|MM\0[*+]|RIFF....WEBP(VP8[ L]|VP8X....(?P<webp_flags>.))|....ftyp(hei[cxms]|mif[12]|avif)", re.DOTALL
)
# JPEG, PNG, BMP and PNM images are also concatenated into video streams, which start with the same signature.
_STREAMABLE_SIGNATURE = re.compile(rb"\xff\xd8\xff|\x89PNG(?!.*\0\0\0\x08acTL)|BM....\0\0\0\0|P[56]\s", re.DOTALL)
PHOTO_SUFFIXES = {".avif", ".bmp", ".heic", ".jfif", ".jpe", ".jpeg", ".jpg", ".mpo", ".png", ".tif", ".tiff", ".webp"}


def is_photo(path: str | os.PathLike[str], *, is_single_frame: bool = False) -> bool:
    """Return whether `path` is a regular file that holds a still image for `read_image`.

    A signature that can also start a video stream needs one of `PHOTO_SUFFIXES`, unless the caller
    knows that the file `is_single_frame`. Pipes are not read, and Pillow is not imported.
    """
    file = Path(path)
    try:
        if os.fspath(path) == "-" or not file.is_file():
            return False
        with file.open("rb") as stream:
            header = stream.read(_HEADER_SIZE)
    except OSError:
        return False
    return _has_photo_signature(header, is_single_frame or file.suffix.lower() in PHOTO_SUFFIXES)


def _has_photo_signature(header: bytes, is_single_frame: bool) -> bool:
    if match := _STILL_SIGNATURE.match(header):
        return not (match["webp_flags"] and ord(match["webp_flags"]) & 0x02)
    return is_single_frame and bool(_STREAMABLE_SIGNATURE.match(header))


def read_image(path: str | os.PathLike[str]) -> Pixels:
    """Decode a photo, apply its EXIF orientation, and convert its colours to sRGB.

    Parameters
    ----------
    path : str or path-like
        A JPEG, PNG, WebP, TIFF, BMP, HEIC or AVIF file.

    Returns
    -------
    ndarray of uint8, shape (height, width, 3)
        BGR pixels. Transparent pixels are composited over black.

    Raises
    ------
    InputError
        The file is missing, damaged, of another format, or over the limit of 120 megapixels.

    Examples
    --------
    >>> height, width, _ = read_image("portrait.heic").shape
    """
    from facestream.imaging.photo_decoding import decode_photo  # imports Pillow, which a video does not need

    return decode_photo(os.fspath(path))


def read_piped_image(pipe: BinaryIO, name: str) -> Pixels | None:
    """Decode the content of `pipe` as `read_image` does. Return None after the header if it is not a photo's."""
    from facestream.imaging.photo_decoding import decode_photo

    header = pipe.read(_HEADER_SIZE)
    return decode_photo(name, header + pipe.read()) if _has_photo_signature(header, is_single_frame=True) else None
