"""Embeds a track's data in the HTML template. page.js draws it."""

import base64
from pathlib import Path
from typing import Any

import numpy as np

from facestream.config import DecodeOptions
from facestream.contour.model import CHEEK_HEIGHT_RATIO, PARAMETER_NAMES
from facestream.formats.stats_csv import read_stage_timings
from facestream.formats.track_columns import iterate_column_blocks
from facestream.formats.track_metadata import read_metadata
from facestream.geometry import Floats
from facestream.report.template import render_template
from facestream.report.thumbnails import create_thumbnails
from facestream.results.columns import ANCHOR_COLUMNS, OPENNESS_COLUMNS, POSE_COLUMNS, list_weight_columns

_FACE_COLUMNS = (*ANCHOR_COLUMNS, *PARAMETER_NAMES, "confidence", *POSE_COLUMNS)
_TRACK_KEYS = {"time_s": "time", "face_id": "face", "status": "detected"}  # the columns that page.js renames
_PLOTTED_WEIGHT_COUNT = 6
_MIN_CUT_DISPLACEMENT = 0.5  # eye distances


def render_page(csv_path: Path, stats_path: Path | None, source: str | None, decode_options: DecodeOptions) -> str:
    """Return a self-contained HTML page about a track CSV. Raise `InputError` if an input cannot be read.

    `stats_path` adds the stage timings of a stats CSV, and the video `source` adds thumbnails.
    """
    track, expression_names = _read_track(csv_path)
    metadata = read_metadata(csv_path)
    data = {
        "name": csv_path.name,
        "description": metadata
        and {key: vars(metadata)[key] for key in ("width", "height", "pixel_aspect", "fps", "complete")},
        "source": metadata and Path(metadata.source).name,
        "parameters": PARAMETER_NAMES,
        "pose": POSE_COLUMNS,
        "expressions": expression_names,
        "cheekLine": CHEEK_HEIGHT_RATIO,
        "track": _encode_columns(track),
        "cuts": _find_scene_cuts(track),
        "stats": stats_path and _encode_columns(_read_active_stage_timings(stats_path)),
        "thumbnails": create_thumbnails(csv_path, track, source, decode_options) if source else [],
    }
    return render_template(Path(__file__).parent, data)


def _read_track(csv_path: Path) -> tuple[dict[str, Floats], list[str]]:
    """Return the columns to embed, and the names of the openness columns and most variable weights among them."""
    weight_names = list_weight_columns()
    blocks = [
        {
            _TRACK_KEYS.get(name, name): column.copy()
            for name, column in block.items()
            if name in _FACE_COLUMNS or np.isfinite(column).any()
        }
        for block in iterate_column_blocks(csv_path, [*_FACE_COLUMNS, *OPENNESS_COLUMNS, *weight_names])
    ]
    track = {
        name: np.concatenate([block.get(name, block["frame"] * np.nan) for block in blocks])
        for name in dict.fromkeys(name for block in blocks for name in block)
    }
    present_weights = sorted(filter(track.__contains__, weight_names), key=lambda name: -np.nanstd(track[name]))
    for name in present_weights[_PLOTTED_WEIGHT_COUNT:]:
        del track[name]
    return track, [name for name in (*OPENNESS_COLUMNS, *present_weights) if name in track]


def _encode_columns(columns: dict[str, Any]) -> dict[str, str]:
    """Encode each column as base64 of little-endian float32."""
    return {name: base64.b64encode(np.asarray(values, "<f4").tobytes()).decode() for name, values in columns.items()}


def _find_scene_cuts(track: dict[str, Floats]) -> list[float]:
    """Return the times of frames that have faces, as their predecessor has, but continue none of its tracks."""
    frames, frame_ranks = np.unique(track["frame"], return_inverse=True)
    eye_r, eye_l = (track[f"{eye}_x"] + 1j * track[f"{eye}_y"] for eye in ("eye_r", "eye_l"))
    order = np.lexsort([frame_ranks, track["face"]])
    earlier, later = order[:-1], order[1:]
    is_consecutive = (track["face"][earlier] == track["face"][later]) & (frame_ranks[later] == frame_ranks[earlier] + 1)
    is_displaced = (track["detected"][later] > 0) & (
        abs(eye_r[later] - eye_r[earlier]) > _MIN_CUT_DISPLACEMENT * abs(eye_l - eye_r)[later]
    )
    has_face, has_continued_face, times = (
        np.zeros(len(frames), bool),
        np.zeros(len(frames), bool),
        np.zeros(len(frames)),
    )
    has_face[frame_ranks[track["face"] >= 0]] = True
    has_continued_face[frame_ranks[later[is_consecutive & ~is_displaced]]] = True
    times[frame_ranks] = track["time"]
    return times[1:][has_face[1:] & has_face[:-1] & ~has_continued_face[1:]].tolist()


def _read_active_stage_timings(stats_path: Path) -> dict[str, Floats]:
    """Return the frame times, and the milliseconds of each stage that ran."""
    times, timings = read_stage_timings(stats_path)
    return {"time": times} | {stage: column for stage, column in timings.items() if column.any()}
