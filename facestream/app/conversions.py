"""Summarises a track CSV as bit costs or as a report, and skin results as a report."""

from collections import defaultdict
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import numpy as np

from facestream.coding.cost import CostAccumulator
from facestream.config import DecodeOptions
from facestream.contour.model import PARAMETER_NAMES
from facestream.errors import InputError, OutputError
from facestream.formats.track_columns import FrameCounter, iterate_column_blocks
from facestream.formats.track_metadata import get_metadata_path, read_metadata
from facestream.imaging.photo import is_photo
from facestream.output.atomic import AtomicOutput, validate_output_paths
from facestream.report.page import render_page
from facestream.results.columns import ANCHOR_COLUMNS

MAX_SEPARATE_FACE_ID = 19  # higher ids share one accumulator, since `independent` creates an id for each row
_SNIFF_LENGTH = 256  # characters


def measure_parameter_costs(csv_path: Path, face_id: int | None = None) -> tuple[dict[int, CostAccumulator], Fraction]:
    """Return the costs by face id, or those of `face_id` alone, and the CSV's frame rate."""
    names, accumulators = [*ANCHOR_COLUMNS, *PARAMETER_NAMES], defaultdict[int, CostAccumulator](CostAccumulator)
    counter = FrameCounter()
    for block in iterate_column_blocks(csv_path, names):
        counter.add_block(block)
        order = np.argsort(block["face_id"], kind="stable")
        ids, values = block["face_id"][order], np.column_stack([block[name] for name in names])[order]
        keys = np.minimum(ids, MAX_SEPARATE_FACE_ID + 1) if face_id is None else np.where(ids == face_id, ids, -1)
        for key in np.unique(keys[keys >= 0]):
            accumulators[int(key)].add_rows(values[keys == key], ids[keys == key])
    if face_id is not None and not accumulators:
        raise InputError(f"{csv_path}: has no face with `face_id` {face_id}")
    return dict(accumulators), counter.compute_rate(read_metadata(csv_path))


def export_report(
    input_path: Path,
    output_path: Path | None,
    stats_path: Path | None,
    source: str | None,
    decode_options: DecodeOptions,
    overwrite: bool,
) -> Path:
    """Write the report of a track CSV or of skin results to `output_path`, by default NAME.html, and return that."""
    output_path = output_path or Path(f"{input_path.stem}.html")
    inputs = filter(None, [input_path, get_metadata_path(input_path), stats_path, source])
    validate_output_paths([output_path], inputs, overwrite)
    with AtomicOutput(output_path).open_transaction() as file:
        if not _is_json_lines(input_path):
            file.write(render_page(input_path, stats_path, source, decode_options))
        elif stats_path:
            raise InputError(f"{input_path}: holds skin results, and `stats_path` requires a track CSV")
        elif is_photo(output_path):
            raise OutputError(f"{output_path}: is a photo, and is never overwritten")
        else:
            from facestream.report.skin.page import render_skin_page  # deferred, since it imports Pillow

            file.write(render_skin_page(input_path, source, decode_options))
    return output_path


def _is_json_lines(path: Path) -> bool:
    """Decide by the suffix, or else by the first character. A pipe is not read."""
    if path.suffix.lower() == ".jsonl":
        return True
    with suppress(OSError):
        if path.is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(_SNIFF_LENGTH).lstrip().startswith("{")
    return False
