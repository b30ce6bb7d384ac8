"""Reads and writes skin results as JSON Lines. docs/skin.md defines the format."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import MISSING, dataclass, fields
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import numpy as np

from facestream.errors import InputError
from facestream.geometry import Floats
from facestream.results.skin import Keyframe, Skin

FORMAT_VERSION = 1
_MAX_LINE_SIZE = 1 << 24  # bytes
_get_field_types = cache(get_type_hints)


@dataclass(frozen=True)
class SkinRecord:
    """One line of the file: a result, and the photo (`image`) or keyframe (`frame`, `time_s`) that it describes."""

    skin: Skin
    image: str | None = None
    taken_at: datetime | None = None  # the photo's EXIF date
    frame: int | None = None
    time_s: float | None = None
    face_id: int | None = None


def format_record(skin: Skin, *, taken_at: datetime | None = None, **source_keys: Any) -> str:
    """Return one line. `source_keys` are `face_id` and either `image`, or `frame` and `time_s`."""
    date_keys = {"taken_at": taken_at.isoformat()} if taken_at else {}
    return json.dumps({"format_version": FORMAT_VERSION} | source_keys | date_keys | skin.to_dict()) + "\n"


def format_keyframe_records(keyframes: Iterable[Keyframe]) -> str:
    return "".join(json.dumps({"format_version": FORMAT_VERSION} | keyframe.to_dict()) + "\n" for keyframe in keyframes)


def read_records(path: Path) -> Iterator[SkinRecord]:
    """Yield the records of a file of any release. Raise `InputError` at the first invalid line."""
    try:
        with path.open("rb") as file:
            for line_number, line in enumerate(iter(partial(file.readline, _MAX_LINE_SIZE), b""), 1):
                if line.strip():
                    yield _parse_record(line, f"{path}, line {line_number}")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _parse_record(line: bytes, location: str) -> SkinRecord:
    try:
        document = json.loads(line)
        if not isinstance(document, dict):
            raise InputError(f"{location}: is not a skin result: it is not a JSON object")
        if (version := _convert_value(document["format_version"], int, "format_version")) > FORMAT_VERSION:
            raise InputError(f"{location}: has format version {version}; upgrade facestream")
        record: SkinRecord = _convert_value(document | {"skin": document}, SkinRecord, "the record")
    except KeyError as error:
        raise InputError(f"{location}: is not a skin result: key {error} is missing") from error
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"{location}: is not a skin result: {error}") from error
    return record


def _convert_value(value: Any, expected_type: Any, key: str) -> Any:
    """Convert a JSON value to the annotated `expected_type`.

    A dataclass ignores unknown keys, and raises `KeyError` for a missing key that has no default.
    """
    origin, arguments = get_origin(expected_type), get_args(expected_type)
    if type(None) in arguments:
        return None if value is None else _convert_value(value, arguments[0], key)
    if expected_type == Floats:
        with suppress(TypeError, ValueError, OverflowError):
            points = np.array(value, float)
            if points.ndim == 2 and points.shape[1] == 2 and np.isfinite(points).all():
                return points
    elif origin is Literal:
        if value in arguments:
            return value
    elif origin in (list, tuple) and isinstance(value, list):
        return origin(_convert_value(item, arguments[0], key) for item in value)
    elif origin is dict and isinstance(value, dict):
        return {name: _convert_value(item, arguments[1], name) for name, item in value.items()}
    elif hasattr(expected_type, "__dataclass_fields__") and isinstance(value, dict):
        types = _get_field_types(expected_type)
        names = [
            field.name
            for field in fields(expected_type)
            if field.name in value or (field.default is MISSING and field.default_factory is MISSING)
        ]
        return expected_type(**{name: _convert_value(value[name], types[name], name) for name in names})
    elif expected_type is datetime:
        with suppress(TypeError, ValueError):
            return datetime.fromisoformat(value)
    elif expected_type is float and type(value) in (int, float) and math.isfinite(value):
        return float(value)
    elif expected_type is int and type(value) is float and value.is_integer():
        return int(value)  # pandas writes 8.0 in a column that has missing values
    elif expected_type in (int, str) and type(value) is expected_type:
        return value
    raise ValueError(f"{key} has the invalid value {str(value)[:40]!r}")
