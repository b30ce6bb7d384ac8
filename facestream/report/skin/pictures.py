"""Finds the photo or keyframe of a skin record, and aligns it and its marks to a common view."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from facestream.config import DecodeOptions
from facestream.errors import InputError
from facestream.formats.skin_json import SkinRecord
from facestream.geometry import Floats, Pixels, ShapeTemplate, SimilarityTransform, pairs_to_points, points_to_pairs
from facestream.imaging.photo import is_photo, read_image
from facestream.imaging.photo_metadata import read_photo_metadata
from facestream.report.skin.comparison import MAX_MARK_COUNT, has_alignment
from facestream.report.thumbnails import decode_frames, encode_data_url, extract_thumbnail
from facestream.results.skin import Skin

VIEW_WIDTH, VIEW_HEIGHT = 560, 700
_VIEW_TEMPLATE = ShapeTemplate(np.array([192 + 290j, 368 + 290j, 280 + 480j]))  # right eye, left eye, mouth
_MAX_POLYLINE_POINTS = 200
_MAX_DECODING_THREADS = 4


def compute_view_transform(skin: Skin) -> SimilarityTransform | None:
    """Return the transform from view pixels to image pixels, or None for a result of release 0.1.0."""
    if has_alignment(skin):
        return _VIEW_TEMPLATE.fit_transform(pairs_to_points(skin.alignment_points))
    if skin.image_size is None or len(skin.image_size) != 2 or min(skin.image_size) < 1:
        return None
    scale = max(skin.image_size[0] / VIEW_WIDTH, skin.image_size[1] / VIEW_HEIGHT)
    return SimilarityTransform((complex(*skin.image_size) - scale * complex(VIEW_WIDTH, VIEW_HEIGHT)) / 2, scale)


def convert_marks(skin: Skin, transform: SimilarityTransform) -> dict[str, Any]:
    """Return the marks in view pixels: polylines as [x0, y0, x1, ...], and lesions as [x, y, radius, kind]."""

    def convert_polyline(pairs: Floats) -> list[float]:
        points = pairs_to_points(pairs[:: len(pairs) // _MAX_POLYLINE_POINTS + 1])
        return points_to_pairs(transform.inverse_transform_points(points)).round(1).ravel().tolist()

    lesions = []
    for lesion in skin.lesions[:MAX_MARK_COUNT]:
        centre = complex(lesion.x, lesion.y)
        radius = float(abs(pairs_to_points(lesion.outline) - centre).mean()) / transform.scale
        lesions.append([*convert_polyline(points_to_pairs([centre])), round(radius, 1), lesion.kind])
    return {
        "outlines": list(map(convert_polyline, skin.examined_outlines[:MAX_MARK_COUNT])),
        "wrinkles": [convert_polyline(wrinkle.points) for wrinkle in skin.wrinkles[:MAX_MARK_COUNT]],
        "lesions": lesions,
    }


def list_candidate_paths(image_name: str, json_path: Path, photo_directory: Path | None) -> Iterator[Path]:
    """Yield where the photo may be. `image_name` is relative to the unknown working directory of its analysis."""
    parts = PureWindowsPath(image_name).parts  # accepts both separators
    if photo_directory:
        yield from (photo_directory.joinpath(*parts[start:]) for start in range(len(parts)))
    yield from (directory / image_name for directory in json_path.absolute().parents)
    yield Path(image_name)


def render_photos(records: Sequence[SkinRecord], json_path: Path, photo_directory: Path | None) -> list[str | None]:
    """Return each record's aligned photo as a data URL, or None if no file has its name, EXIF date and size."""
    # Where a name was reused for another undated photo, the file is that of its last record.
    last_eye_distances = {
        (record.image, record.taken_at, record.face_id): record.skin.eye_distance for record in records
    }

    def render_photo(record: SkinRecord) -> str | None:
        is_replaced = record.skin.eye_distance != last_eye_distances[record.image, record.taken_at, record.face_id]
        if record.image is None or record.skin.image_size is None or is_replaced:
            return None
        for path in dict.fromkeys(list_candidate_paths(record.image, json_path, photo_directory)):
            with suppress(InputError, ValueError):
                if (
                    is_photo(path, is_single_frame=True)
                    and read_photo_metadata(str(path)).taken_at == record.taken_at
                    and (data_url := _render_view(read_image(path), record.skin))
                ):
                    return data_url
        return None

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_DECODING_THREADS)) as executor:
        return list(executor.map(render_photo, records))


def render_keyframes(records: Sequence[SkinRecord], source: str, decode_options: DecodeOptions) -> list[str | None]:
    """Return each record's aligned frame as a data URL. Raise `InputError` if `source` has no such frame."""
    times = {record.frame: record.time_s or 0 for record in records if record.frame is not None}
    data_urls: list[str | None] = [None] * len(records)
    for frame in decode_frames(source, decode_options, times):
        for index, record in enumerate(records):
            if record.frame == frame.index and record.skin.image_size:
                data_urls[index] = _render_view(frame.convert_to_array(), record.skin)
                if not data_urls[index]:
                    raise InputError(f"{source}: frame size differs from image_size={record.skin.image_size}")
    if times:
        raise InputError(f"{source}: has no frame {min(times)}, so it is not the analysed video")
    return data_urls


def _render_view(image: Pixels, skin: Skin) -> str | None:
    transform = compute_view_transform(skin)
    if transform is None or image.shape[1::-1] != skin.image_size:
        return None
    return encode_data_url(extract_thumbnail(image, transform, (VIEW_HEIGHT, VIEW_WIDTH)))
