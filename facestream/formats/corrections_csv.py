"""Reads the CSV of `--corrections`, which docs/track.md defines."""

import math
from collections import defaultdict
from pathlib import Path

import numpy as np

from facestream.errors import InputError
from facestream.formats.csv_table import CsvTable
from facestream.postprocessing.corrections import POINT_NAMES, Correction

_POINT_COLUMNS = [f"{name}_{axis}" for name in POINT_NAMES for axis in "xy"]


def read_corrections(path: Path) -> dict[int, list[Correction]]:
    """Return the corrections by frame index. Raise `InputError` if there are none."""
    table, corrections = CsvTable(path, ["frame"], ["face_id", *_POINT_COLUMNS]), defaultdict(list)
    for cells in table:
        if any(cells[2:]):
            coordinates = [
                table.parse_floats(cells, index, index + 1)[0] if cells[index] else math.nan
                for index in range(2, len(cells))
            ]
            face_id = table.parse_index(cells, 1) if cells[1] else None
            corrections[table.parse_index(cells, 0)].append(Correction(face_id, np.array(coordinates).view(complex)))
    if not corrections:
        raise InputError(f"{path}: has no corrections; fill a column among {', '.join(_POINT_COLUMNS)}")
    return dict(corrections)
