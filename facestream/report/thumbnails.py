"""Thumbnails of the least confident faces."""

import base64
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from facestream.config import DecodeOptions
from facestream.contour.model import PARAMETER_NAMES, FaceFrame
from facestream.errors import InputError
from facestream.formats.replay import TrackReplay, restore_decode_options
from facestream.geometry import Floats, Pixels, SimilarityTransform, pairs_to_points
from facestream.render.canvas import Canvas
from facestream.render.overlay import PALETTE
from facestream.results import Contour
from facestream.skin.patches import extract_patch
from facestream.video.frame import Frame
from facestream.video.source import VideoSource

THUMBNAIL_COUNT, THUMBNAIL_SIZE = 12, 200
_JPEG_OPTIONS = cv2.IMWRITE_JPEG_QUALITY, 88
_RECOVERY_RATIO, _EVENT_MARGIN = 0.75, 0.5  # of the way to the median; seconds on each side


def create_thumbnails(
    csv_path: Path, track: dict[str, Floats], source: str, decode_options: DecodeOptions
) -> list[dict[str, Any]]:
    """Return the row index and image of each thumbnail, in order of rising confidence.

    Each is from a separate event.
    """
    times, rows = track["time"], select_least_confident_rows(track)
    data_urls, replay = {}, TrackReplay(csv_path)
    decode_options = replace(restore_decode_options(csv_path, source, decode_options), start=0, end=None, every=1)
    frame_times = {int(track["frame"][row]): float(times[row]) for row in rows}
    # The first frame does not identify a video that fades in, so one fingerprint from the middle is verified too.
    if replay.metadata and (indices := list(map(int, replay.metadata.frame_fingerprints))):
        middle_index = indices[len(indices) // 2]
        if len(middle_times := times[track["frame"] == middle_index]):
            frame_times[middle_index] = float(middle_times[0])
    for frame in decode_frames(source, decode_options, frame_times, replay.validate_source):
        replay.verify_frame(frame)
        for row in rows:
            if track["frame"][row] == frame.index:
                data_urls[row] = _render_thumbnail(frame, {name: column[row] for name, column in track.items()})
    if frame_times:
        raise InputError(f"{replay.path}: does not belong to {source}, which has no frame {min(frame_times)}")
    return [{"row": row, "picture": data_urls[row]} for row in rows]


def select_least_confident_rows(track: dict[str, Floats]) -> list[int]:
    """Return the least confident row of each of the worst events.

    An event is a run of one person's rows that lasts until the confidence has nearly recovered to their median.
    """
    times, confidence = track["time"], track["confidence"]
    candidates, rows = np.nan_to_num(confidence, nan=np.inf), list[int]()
    while len(rows) < THUMBNAIL_COUNT and np.isfinite(candidates.min()):
        rows.append(row := int(candidates.argmin()))
        is_same_face = track["face"] == track["face"][row]
        threshold = confidence[row] + _RECOVERY_RATIO * (np.median(confidence[is_same_face]) - confidence[row])
        recovered_times = times[is_same_face & (confidence > threshold)]
        start = recovered_times[recovered_times < times[row]].max(initial=-np.inf) - _EVENT_MARGIN
        end = recovered_times[recovered_times > times[row]].min(initial=np.inf) + _EVENT_MARGIN
        candidates[is_same_face & (start <= times) & (times <= end)] = np.inf
    return rows


def decode_frames(
    path: str,
    decode_options: DecodeOptions,
    frame_times: dict[int, float],
    validate_source: Callable[[VideoSource], None] = lambda _: None,
) -> Iterator[Frame]:
    """Yield the frames in `frame_times` (index to seconds) by seeking, or else by decoding from the start.

    Each yielded frame is removed from `frame_times`, so the frames that the video lacks remain in it.
    """
    with VideoSource(path, decode_options) as source:
        validate_source(source)
        for index in sorted(frame_times):
            if not (frame := source.seek(index, frame_times[index])):
                break
            del frame_times[index]
            yield frame
    if frame_times:
        with VideoSource(path, decode_options) as source:
            for frame in source:
                if frame_times.pop(frame.index, None) is not None:
                    yield frame
                if not frame_times:
                    return


def _render_thumbnail(frame: Frame, row: dict[str, float]) -> str:
    """Return the face of `row`, with its contour and anchors, as a JPEG data URL."""
    anchors = pairs_to_points([(row[f"{name}_x"], row[f"{name}_y"]) for name in ("eye_r", "eye_l", "mouth")])
    contour = Contour(FaceFrame.from_anchors(anchors), np.array([row[name] for name in PARAMETER_NAMES]))
    spacing = 3.6 * max(contour.frame.eye_distance, contour.frame.eye_mouth_distance) / THUMBNAIL_SIZE
    patch = SimilarityTransform(anchors.mean() - spacing * THUMBNAIL_SIZE * (0.5 + 0.5j), spacing)
    image = extract_thumbnail(frame.convert_to_array(), patch, (THUMBNAIL_SIZE, THUMBNAIL_SIZE))
    canvas = Canvas.from_image(image)
    canvas.draw_stroke(patch.inverse_transform_points(pairs_to_points(contour.points())), 0.7, PALETTE[0])
    canvas.draw_stroke(patch.inverse_transform_points(anchors), 1.6, PALETTE[0], joined=False)
    return encode_data_url(image)


def extract_thumbnail(image: Pixels, transform: SimilarityTransform, shape: tuple[int, int]) -> Pixels:
    """Return `extract_patch`'s result, with black outside `image`."""
    valid_mask = extract_patch(np.ones(image.shape[:2], np.uint8), transform, shape, smooth=False)
    return extract_patch(image, transform, shape) * valid_mask[..., None]


def encode_data_url(image: Pixels) -> str:
    return (
        "data:image/jpeg;base64," + base64.b64encode(cv2.imencode(".jpg", image, _JPEG_OPTIONS)[1].tobytes()).decode()
    )
