"""Expands the directories among the paths of `facestream skin` to the photos in them."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from facestream.errors import InputError
from facestream.imaging.photo import PHOTO_SUFFIXES
from facestream.imaging.photo_metadata import read_photo_metadata

_INPUT_SUFFIXES = PHOTO_SUFFIXES | {".heif", ".hif"}
# The default output names. They identify the outputs of release 0.1.0, which have no EXIF tag.
_OUTPUT_NAME_SUFFIXES = (".skin.jpg", ".melanin.png", ".haemoglobin.png")


def expand_directories(paths: Iterable[str]) -> list[str]:
    """Replace each directory by its photos. Raise `InputError` if it is unreadable or has none."""
    return [photo for path in paths for photo in (_list_photos(path) if is_directory(path) else [path])]


def is_directory(path: str) -> bool:
    return path != "-" and os.path.isdir(path)  # noqa: PTH112, which never raises


def _list_photos(directory: str) -> list[str]:
    """Return the photos in natural order of their names, without hidden files and facestream's own outputs."""
    try:
        paths = sorted(Path(directory).iterdir(), key=_compute_natural_sort_key)
    except OSError as error:
        raise InputError(f"{directory}: {error.strerror}") from error
    if photos := [str(path) for path in paths if _is_input_photo(path)]:
        return photos
    raise InputError(f"{directory}: has no photos; subdirectories and facestream's own outputs are skipped")


def _is_input_photo(path: Path) -> bool:
    return (
        path.suffix.lower() in _INPUT_SUFFIXES
        and not path.name.startswith(".")
        and not path.name.endswith(_OUTPUT_NAME_SUFFIXES)
        and (os.path.isfile(path) or not os.path.exists(path))  # noqa: PTH110, PTH113 (a broken link is reported)
        and not read_photo_metadata(str(path)).is_facestream_output
    )


def _compute_natural_sort_key(path: Path) -> tuple[list[int | str], str]:
    """Order "week9" before "week10", whatever the locale and the file system."""
    parts = re.split(r"([0-9]+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
