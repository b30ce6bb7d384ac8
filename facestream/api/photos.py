"""Reads and analyses photo files, as `facestream skin` does."""

import os

from facestream.app.images import read_photo
from facestream.config import DEFAULT_SENSITIVITY, SkinMethod, SkinOptions
from facestream.geometry import Pixels
from facestream.results.skin import Skin
from facestream.skin.analysis import analyse_photo_faces


def read_image(path: str | os.PathLike[str]) -> Pixels:
    """Decode a photo, apply its EXIF orientation, and convert its colours to sRGB.

    Parameters
    ----------
    path : str or path-like
        A JPEG, PNG, WebP, TIFF, BMP, HEIC or AVIF file, or a still image in another format that FFmpeg decodes.

    Returns
    -------
    ndarray of uint8, shape (height, width, 3)
        BGR pixels. Transparent pixels are composited over black.

    Raises
    ------
    InputError
        If the file is missing, damaged, a video, or over the limit of 120 megapixels.

    Examples
    --------
    >>> height, width, _ = read_image("me.heic").shape
    """
    return read_photo(os.fspath(path))


def analyse_photo(
    path: str | os.PathLike[str],
    *,
    max_faces: int = 1,
    close_up: bool = False,
    wrinkles: bool = True,
    acne: bool = True,
    method: SkinMethod = "default",
    sensitivity: float = DEFAULT_SENSITIVITY,
) -> list[Skin]:
    """Find wrinkles and acne in a photo file. The result is a measurement, not a diagnosis.

    Parameters
    ----------
    path : str or path-like
        As for `read_image`.
    max_faces : int
        Analyse up to this many faces, the largest first.
    close_up, wrinkles, acne, method, sensitivity
        As for `analyse_skin`.

    Returns
    -------
    list of Skin
        One for each face. Without a face, the one result is a close-up of the visible skin, or has the
        status "no_face".

    Raises
    ------
    InputError
        As `read_image` does.
    ValueError
        If an option is out of range.

    Examples
    --------
    >>> [len(skin.lesions) for skin in analyse_photo("me.heic")]
    """
    options = SkinOptions(wrinkles, acne, method, sensitivity)
    return analyse_photo_faces(read_image(path), options, None if close_up else max_faces)
