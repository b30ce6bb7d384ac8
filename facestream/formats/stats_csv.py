"""Reads and writes the stats CSV: milliseconds per stage, one row for each frame. docs/csv.md defines it."""

import os
from array import array
from contextlib import suppress
from pathlib import Path

import numpy as np

from facestream.errors import InputError
from facestream.formats.csv_table import CsvTable
from facestream.geometry import Floats
from facestream.results import FrameResult
from facestream.timing import STAGES

_STAGE_COLUMNS = [f"{stage}_ms" for stage in STAGES]
_COLUMNS = ["frame", "time_s", "faces", "evaluations", *_STAGE_COLUMNS, "total_ms"]
_ROW_FORMAT = "%d,%.6f,%d,%d" + ",%.4f" * (len(STAGES) + 1)


def format_header(live: bool) -> str:
    return ",".join(_COLUMNS) + (",dropped,delay_ms\n" if live else "\n")


def format_row(result: FrameResult) -> str:
    evaluation_count, timings = sum(face.evaluations for face in result.faces), result.timings.values()
    row = _ROW_FORMAT % (result.frame, result.time, len(result.faces), evaluation_count, *timings, sum(timings))
    capture_info = result.source.capture_info
    return f"{row},{capture_info.dropped_count},{1000 * capture_info.delay:.3f}\n" if capture_info else f"{row}\n"


def read_stage_timings(path: Path) -> tuple[Floats, dict[str, Floats]]:
    """Return each frame's time in seconds, and its milliseconds in each of `STAGES`, as arrays of shape (n,)."""
    table = CsvTable(path, ["time_s", *_STAGE_COLUMNS])
    if os.path.isfile(path):  # noqa: PTH113, which never raises; a pipe can be read only once
        with suppress(ValueError):
            if np.isfinite(matrix := np.concatenate(list(table.iterate_matrices()))).all():
                return _split_columns(matrix)
    values = array("d")
    for cells in table:
        values.extend(table.parse_floats(cells, 0, len(cells)))
    if not values:
        raise InputError(f"{path}: has no rows")
    return _split_columns(np.reshape(values, (-1, len(STAGES) + 1)))


def _split_columns(matrix: Floats) -> tuple[Floats, dict[str, Floats]]:
    times, *timings = matrix.T
    return times, dict(zip(STAGES, timings, strict=True))
