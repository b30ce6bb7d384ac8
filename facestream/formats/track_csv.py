"""Reads and writes the track CSV, which docs/csv.md defines."""

import json
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from facestream.contour.model import CHEEK_HEIGHT_RATIO, PARAMETER_NAMES, FaceFrame
from facestream.detection.ibug import INNER
from facestream.errors import CsvWarning, InputError
from facestream.formats.csv_table import Cells, CsvTable
from facestream.formats.decimal_text import format_decimal_rows
from facestream.formats.track_metadata import read_metadata
from facestream.geometry import Points, pairs_to_points
from facestream.results import Contour, Face, FrameResult, Head, Status
from facestream.results.columns import (
    ANCHOR_COLUMNS,
    COLUMN_GROUPS,
    END_POINT_COLUMNS,
    FACE_COLUMNS,
    FEATURE_COLUMNS,
    HEAD_POSITION_COLUMNS,
    LANDMARK_COLUMNS,
    OPENNESS_COLUMNS,
    POSE_COLUMNS,
    list_column_groups,
    list_weight_columns,
)


class RowFormatter:
    """Formats the header and the rows. `live` adds `dropped`, and `landmarks` and `expressions` their columns.

    Rows are formatted `batch_size` at a time, which is several times faster than one by one. So call `flush_rows`
    after the last result, and do not modify a face until then.
    """

    batch_size = 256

    def __init__(self, live: bool = False, landmarks: bool = False, expressions: bool = False) -> None:
        self._groups = list_column_groups(landmarks, expressions)
        names = [name for group in self._groups for name in group.names]
        self._decimals = [group.decimals for group in self._groups for _ in group.names]
        self._dropped_index = names.index(OPENNESS_COLUMNS[0]) if live else 0  # its position in release 0.1.0
        self._column_count = len(names)
        if live:
            names.insert(self._dropped_index, "dropped")
            self._decimals.insert(self._dropped_index, 0)
        self.header = ",".join(ID_COLUMNS + names) + "\n"
        self._rows: list[tuple[int, float, Face | None, int]] = []  # frame, time, face and dropped count

    def add_result(self, result: FrameResult) -> str:
        """Add a row for each face, or one with empty cells if there is none. Return the batch's lines if it is full."""
        capture_info = self._dropped_index and result.source.capture_info
        dropped_count = capture_info.dropped_count if capture_info else 0
        for face in result.faces or (None,):
            self._rows.append((result.frame, result.time, face, dropped_count))
        return self.flush_rows() if len(self._rows) >= self.batch_size else ""

    def flush_rows(self) -> str:
        """Return the lines of all pending rows. No cell holds a user's text, so none needs quoting."""
        rows, self._rows = self._rows, []
        values = np.full((len(rows), self._column_count), np.nan)
        if faces := [row[2] for row in rows if row[2] is not None]:
            has_face = slice(None) if len(faces) == len(rows) else [row[2] is not None for row in rows]
            values[has_face] = np.concatenate([group.get_values(faces) for group in self._groups], axis=1)
        if self._dropped_index:
            values = np.insert(values, self._dropped_index, [row[3] for row in rows], axis=1)
        return "".join(
            [
                f"{frame},{time:.6f},,none,{cells}\n"
                if face is None
                else f"{frame},{time:.6f},{face.id},{face.status},{cells}\n"
                for (frame, time, face, _), cells in zip(rows, format_decimal_rows(values, self._decimals), strict=True)
            ]
        )

    def format_results(self, results: Iterable[FrameResult]) -> Iterator[str]:
        """Yield the text of a whole file, in parts."""
        yield self.header
        yield from map(self.add_result, results)
        yield self.flush_rows()


ID_COLUMNS = ["frame", "time_s", "face_id", "status"]
REQUIRED_COLUMNS = ID_COLUMNS + [name for group in COLUMN_GROUPS if group.is_required for name in group.names]
_OPTIONAL_COLUMNS = [name for name in FACE_COLUMNS if name not in REQUIRED_COLUMNS]
PIXEL_COLUMNS = [*ANCHOR_COLUMNS, *FEATURE_COLUMNS, *PARAMETER_NAMES]

MAX_COORDINATE = 1e5  # pixels
END_POINT_TOLERANCE = 0.5  # pixels
MIN_MOUTH_DEPTH = 0.05  # below the eyes, in eye distances


class TrackRow(NamedTuple):
    frame: int
    time: float
    face_id: int  # -1 if the row has no face
    status: str
    values: dict[str, float]  # by column, with each optional column whose cell is filled; empty if the row has no face


def read_csv(path: str | os.PathLike[str]) -> Iterator[FrameResult]:
    """Read a track CSV, lazily and in constant memory.

    Parameters
    ----------
    path : str or path-like
        The CSV. A spreadsheet may have saved it again, with its rows in any order.

    Yields
    ------
    FrameResult
        One for each frame that has a row, as `track` gave it, but without `image` and `timings`.
        The landmarks that the CSV does not hold are NaN.

    Raises
    ------
    InputError
        If the file cannot be read, a required column is missing, or a cell is invalid.

    Warns
    -----
    UserWarning
        Once, if an end point disagrees with the contour parameters. The parameters take precedence.

    Examples
    --------
    >>> for result in read_csv("clip.csv"):
    ...     for face in result.faces:
    ...         print(result.time, face.contour.points())
    """
    for frame, row_group in groupby(read_rows(Path(path)), lambda row: row.frame):
        rows = list(row_group)
        faces = sorted((_build_face(row) for row in rows if row.values), key=lambda face: face.id)
        yield FrameResult(frame, rows[0].time, faces, {}, None)


def create_table(path: Path) -> CsvTable:
    """Return a table of `REQUIRED_COLUMNS`, followed by each optional column that the file has."""
    optional = [*_OPTIONAL_COLUMNS, *LANDMARK_COLUMNS, *HEAD_POSITION_COLUMNS, *list_weight_columns()]
    return CsvTable(path, REQUIRED_COLUMNS, optional, omit_missing=True)


def read_rows(path: Path) -> Iterator[TrackRow]:
    """Yield the validated rows in order of frame. Raise `InputError` if there are none."""
    table = create_table(path)
    previous_frame, face_ids, has_warned = -1, set[int](), False
    for cells in table if _is_sorted_by_frame(path) else _sort_by_frame(table):
        frame, status = table.parse_index(cells, 0), cells[3].lower()
        if previous_frame < 0:
            read_metadata(path)  # raises for a newer format version
        if status not in ("detected", "tracked", "none"):
            raise table.create_error(f"status must be detected, tracked or none, got {cells[3][:20]!r}")
        face_id, values = -1, {}
        if status != "none":
            face_id, values = table.parse_index(cells, 2), _parse_face_values(table, cells)
            validate_anchors(table, [values[name] for name in PIXEL_COLUMNS])
            _validate_landmarks(table, values)
            has_warned = has_warned or warn_of_ignored_end_point(table, values)
        if frame != previous_frame:
            previous_frame, face_ids = frame, set()
        if face_id in face_ids:
            raise table.create_error(f"frame {frame} has two rows with face_id={cells[2][:20]!r}")
        face_ids.add(face_id)
        yield TrackRow(frame, table.parse_floats(cells, 1, 2)[0], face_id, status, values)
    if previous_frame < 0:
        raise InputError(f"{path}: has no rows")


def _parse_face_values(table: CsvTable, cells: Cells) -> dict[str, float]:
    first, required_end = len(ID_COLUMNS), len(REQUIRED_COLUMNS)
    end = len(cells) if all(cells[required_end:]) else required_end
    values = dict(zip(table.columns[first:end], table.parse_floats(cells, first, end), strict=True))
    for index in range(end, len(cells)):
        if cells[index]:
            values[table.columns[index]] = table.parse_floats(cells, index, index + 1)[0]
    return values


def _is_sorted_by_frame(path: Path) -> bool:
    """Scan the frame column. Return False for a pipe, which can be read only once."""
    if not os.path.isfile(path):  # noqa: PTH113, which never raises
        return False
    table = CsvTable(path, ID_COLUMNS[:2])
    return all(earlier <= later for earlier, later in pairwise(table.parse_index(cells, 0) for cells in table))


def _sort_by_frame(table: CsvTable) -> Iterator[Cells]:
    """Sort in a temporary on-disk database, in constant memory. `table.line_number` follows the rows."""
    import sqlite3  # deferred, since sorted files do not need it

    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            database.execute("CREATE TABLE rows (frame, line, cells, PRIMARY KEY (frame, line)) WITHOUT ROWID")
            rows = ((table.parse_index(cells, 0), table.line_number, json.dumps(cells)) for cells in table)
            database.executemany("INSERT INTO rows VALUES (?, ?, ?)", rows)
            for line, cells in database.execute("SELECT line, cells FROM rows ORDER BY frame, line"):
                table.line_number = line
                yield json.loads(cells)
    except sqlite3.Error as error:
        raise InputError(f"{table.path}: cannot be sorted by frame in the temporary directory: {error}") from error


def warn_of_ignored_end_point(table: CsvTable, values: dict[str, float]) -> bool:
    """Warn, and return True, if an end point of this row disagrees with its anchors and parameters."""
    # In plain Python, so that reading a CSV compiles no kernel.
    eye_r, eye_l, mouth = _parse_anchors([values[name] for name in ANCHOR_COLUMNS])
    origin, axis = (eye_r + eye_l) / 2, (eye_l - eye_r) / abs(eye_l - eye_r)
    a_w, a_v, b_w, b_v, c_w, c_v, d_w, e_w = (values[name] for name in PARAMETER_NAMES)
    cheek_v = CHEEK_HEIGHT_RATIO * ((mouth - origin) / axis).imag
    points = map(complex, (a_w, b_w, c_w, d_w, e_w), (a_v, b_v, c_v, cheek_v, cheek_v))
    for x_column, y_column, point in zip(END_POINT_COLUMNS[::2], END_POINT_COLUMNS[1::2], points, strict=True):
        if x_column not in values or y_column not in values:
            continue
        distance = abs(complex(values[x_column], values[y_column]) - origin - axis * point)
        if distance > END_POINT_TOLERANCE:
            parameters = " and ".join(name for name in PARAMETER_NAMES if name[0] == x_column[0])
            warnings.warn(
                f"{table.path}: line {table.line_number}: {x_column} and {y_column} lie {distance:.1f} px from the"
                f" point that the anchors and parameters give, and are ignored; to move that point, edit {parameters}",
                CsvWarning,
                stacklevel=2,
            )
            return True
    return False


def validate_anchors(table: CsvTable, coordinates: list[float]) -> None:
    """Raise `InputError` for an impossible face. `coordinates` are in pixels, and start with `ANCHOR_COLUMNS`."""
    if (largest := max(map(abs, coordinates))) > MAX_COORDINATE:
        raise table.create_error(
            f"coordinates must be at most {MAX_COORDINATE:g} px, got {largest:g}; was a decimal point lost?"
        )
    eye_r, eye_l, mouth = _parse_anchors(coordinates)
    if (eye_distance := abs(eye_l - eye_r)) < 1:
        raise table.create_error(f"distance between eye_r and eye_l must be at least 1 px, got {eye_distance:.2g}")
    if ((mouth - eye_r) / (eye_l - eye_r)).imag < MIN_MOUTH_DEPTH:
        raise table.create_error("the mouth is not below the eyes; eye_r is the person's right, on the image's left")


def _validate_landmarks(table: CsvTable, values: dict[str, float]) -> None:
    if (landmarks := _get_landmarks(values)) is not None and are_invalid_landmarks(landmarks):
        raise table.create_error(f"the landmarks must span 1 px or more, and lie within {MAX_COORDINATE:g} px")


def are_invalid_landmarks(landmarks: Points) -> Any:
    """Return whether each set of `landmarks`, shape (..., 68), is too small or too far out. A set with NaN is not."""
    inner = landmarks[..., INNER]
    extents = abs(inner - inner.mean(axis=-1, keepdims=True)).max(axis=-1)
    return (abs(landmarks).max(axis=-1) > 2 * MAX_COORDINATE) | (extents < 1)


def _get_values(values: dict[str, float], names: Sequence[str]) -> tuple[float, ...] | None:
    """Return the cells of `names`, or None unless all are filled."""
    try:
        return itemgetter(*names)(values)
    except KeyError:
        return None


def _get_landmarks(values: dict[str, float]) -> Points | None:
    coordinates = _get_values(values, LANDMARK_COLUMNS)
    return pairs_to_points(np.reshape(coordinates, (2, -1)).T) if coordinates else None


def _parse_anchors(coordinates: list[float]) -> Iterator[complex]:
    return map(complex, coordinates[0:6:2], coordinates[1:6:2])


def _build_face(row: TrackRow) -> Face:
    values = row.values
    key_points = np.array([values[name] for name in ANCHOR_COLUMNS + FEATURE_COLUMNS]).view(complex)
    contour = Contour(FaceFrame.from_anchors(key_points[:3]), np.array([values[name] for name in PARAMETER_NAMES]))
    yaw, pitch, roll = (values[name] for name in POSE_COLUMNS)
    status = cast(Status, row.status)
    position, weights = _get_values(values, HEAD_POSITION_COLUMNS), _get_values(values, list_weight_columns())
    return Face(
        row.face_id,
        status,
        values["confidence"],
        contour,
        yaw,
        pitch,
        roll,
        0,
        key_points,
        _get_landmarks(values),
        head=Head(position, np.array(weights)) if position and weights else None,
        _stored_openness=_get_values(values, OPENNESS_COLUMNS),
    )
