"""Reads numeric columns of a track CSV as arrays, for the commands that summarise a long file."""

import os
import pickle
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import islice
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np
from numpy.typing import NDArray

from facestream.config import OutputType
from facestream.contour.model import PARAMETER_NAMES
from facestream.formats.csv_table import CsvTable
from facestream.formats.manifest import compute_output_digest, read_output_record
from facestream.formats.track_csv import (
    END_POINT_TOLERANCE,
    ID_COLUMNS,
    MAX_COORDINATE,
    MIN_MOUTH_DEPTH,
    PIXEL_COLUMNS,
    REQUIRED_COLUMNS,
    are_invalid_landmarks,
    create_table,
    read_rows,
    warn_of_ignored_end_point,
)
from facestream.formats.track_metadata import TrackMetadata, compute_frame_rate, get_metadata_path, read_metadata
from facestream.geometry import Floats, Points
from facestream.results.columns import ANCHOR_COLUMNS, END_POINT_COLUMNS, LANDMARK_COLUMNS, compute_end_points

Block = dict[str, Floats]
_BLOCK_ROW_COUNT = 8192
_MAX_SPOOLED_BYTES = 1 << 25  # in memory; a longer file's blocks go to a temporary file
_STATUS_CODES = {"detected": 1.0, "tracked": 0.0, "none": -1.0}


class FrameCounter:
    """Counts the distinct frames in consecutive blocks of `iterate_column_blocks`."""

    def __init__(self) -> None:
        self.frame_count, self._last_frame, self._first_time, self._last_time = 0, -1.0, 0.0, 0.0

    def add_block(self, block: Block) -> None:
        if not self.frame_count:
            self._first_time = float(block["time_s"][0])
        self.frame_count += int(np.count_nonzero(np.diff(block["frame"], prepend=self._last_frame)))
        self._last_frame, self._last_time = block["frame"][-1], float(block["time_s"][-1])

    def compute_rate(self, metadata: TrackMetadata | None) -> Fraction:
        return compute_frame_rate(self.frame_count, self._last_time - self._first_time, metadata)


def iterate_column_blocks(path: Path, names: Sequence[str]) -> Iterator[Block]:
    """Yield consecutive blocks of rows, in order of frame, as an array for each column. Raises as `read_rows` does.

    The columns are `frame`, `time_s`, `face_id` (-1 without a face), `status` (1 if detected, otherwise 0) and `names`.
    A missing or empty cell is NaN.
    """
    read_metadata(path)  # raises for a newer format version
    names = [*ID_COLUMNS, *names]
    with SpooledTemporaryFile(_MAX_SPOOLED_BYTES) as spool:
        # The whole file is checked before the first block is yielded, since its last row can be out of order.
        if block_count := _spool_regular_file(path, names, spool):
            spool.seek(0)
            for _ in range(block_count):
                block = pickle.load(spool)
                yield dict.fromkeys(names, np.full(len(block["frame"]), np.nan)) | block
            return
    value_names = names[len(ID_COLUMNS) :]
    rows = (
        [row.frame, row.time, row.face_id, row.status == "detected", *map(row.values.get, value_names)]
        for row in read_rows(path)
    )
    while block_rows := list(islice(rows, _BLOCK_ROW_COUNT)):
        yield dict(zip(names, np.array(block_rows, float).T, strict=True))


def _spool_regular_file(path: Path, names: Sequence[str], spool: IO[bytes]) -> int:
    """Pickle the blocks of a regular, valid and sorted file, and return their count. Return 0 for any other file."""
    if not os.path.isfile(path):  # noqa: PTH113, which never raises; a pipe can be read only once
        return 0
    record = read_output_record(get_metadata_path(path), OutputType.CSV)
    is_unchanged = record and record.digest and record.digest == compute_output_digest(OutputType.CSV, path)
    table = (
        CsvTable(path, ID_COLUMNS, names[len(ID_COLUMNS) :], omit_missing=True) if is_unchanged else create_table(path)
    )
    block_count, last_ids, mismatch = 0, (-1.0, -1.0), None
    try:
        for matrix in table.iterate_matrices({"status": _STATUS_CODES.__getitem__}):
            has_face = matrix[:, 3] >= 0
            matrix[~has_face, 2:] = -1, 0, *[np.nan] * (matrix.shape[1] - len(ID_COLUMNS))
            block = dict(zip(table.columns, matrix.T, strict=True))
            if not is_unchanged:
                faces = dict(zip(table.columns, matrix[has_face].T, strict=True))
                if not (_has_valid_ids(block, has_face, last_ids) and _are_valid_faces(faces)):
                    return 0
                if not mismatch and len(rows := np.flatnonzero(has_face)[_find_end_point_mismatches(faces)]):
                    mismatch = table.line_number + int(rows[0]), matrix[rows[0]].tolist()
            pickle.dump({name: block[name] for name in names if name in block}, spool)
            block_count, last_ids = block_count + 1, (block["frame"][-1], block["face_id"][-1])
    except (ValueError, OSError):  # an irregular cell, or no space for the spool
        return 0
    if mismatch:
        table.line_number, values = mismatch
        warn_of_ignored_end_point(table, dict(zip(table.columns, values, strict=True)))
    return block_count


def _has_valid_ids(block: Block, has_face: NDArray[np.bool_], last_ids: tuple[float, float]) -> bool:
    """Whether the times are given, and (frame, face_id) are integers that increase from `last_ids` on."""
    frames, face_ids = block["frame"], block["face_id"]
    indices = np.r_[frames, face_ids[has_face]]
    frame_steps, id_steps = np.diff(frames, prepend=last_ids[0]), np.diff(face_ids, prepend=last_ids[1])
    is_increasing = (frame_steps > 0) | ((frame_steps == 0) & (id_steps > 0))
    return bool((indices == abs(np.rint(indices))).all() and is_increasing.all() and np.isfinite(block["time_s"]).all())


def _are_valid_faces(faces: Block) -> bool:
    """Whether `read_rows` accepts every face."""
    if np.isnan([faces[name] for name in REQUIRED_COLUMNS]).any():
        return False
    eye_r, eye_l, mouth = _get_points(faces, ANCHOR_COLUMNS)
    if (abs(np.array([faces[name] for name in PIXEL_COLUMNS])) > MAX_COORDINATE).any() or (
        abs(eye_l - eye_r) < 1
    ).any():
        return False
    if (((mouth - eye_r) / (eye_l - eye_r)).imag < MIN_MOUTH_DEPTH).any():
        return False
    if not faces.keys() >= set(LANDMARK_COLUMNS):
        return True
    x, y = np.split(np.array([faces[name] for name in LANDMARK_COLUMNS]), 2)
    return not are_invalid_landmarks((x + 1j * y).T).any()


def _find_end_point_mismatches(faces: Block) -> NDArray[np.bool_]:
    """Return whether each face has an end point that disagrees with its anchors and parameters."""
    parameters = np.column_stack([faces[name] for name in PARAMETER_NAMES])
    eye_r, eye_l, mouth = _get_points(faces, ANCHOR_COLUMNS)
    origins, axes = (eye_r + eye_l) / 2, (eye_l - eye_r) / abs(eye_l - eye_r)
    end_points = compute_end_points(origins, axes, ((mouth - origins) / axes).imag, parameters)
    stored_points = _get_points(dict.fromkeys(END_POINT_COLUMNS, origins.real * np.nan) | faces, END_POINT_COLUMNS)
    return np.asarray((abs(stored_points.T - end_points) > END_POINT_TOLERANCE).any(axis=1))


def _get_points(block: Block, xy_names: Sequence[str]) -> Points:
    """Return the points whose x and y columns alternate in `xy_names`, shape (points, rows)."""
    coordinates = np.array([block[name] for name in xy_names])
    return coordinates[::2] + 1j * coordinates[1::2]
