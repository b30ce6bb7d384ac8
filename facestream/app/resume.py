"""Decides whether a resumed run skips a source, tracks it again, or must not replace its outputs."""

from collections.abc import Sequence
from dataclasses import asdict, astuple
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from facestream.app.tasks import Task
from facestream.config import INPUT_CSV_KEYS, QP_OFFSET_OUTPUT_TYPES, DecodeOptions, OutputType, TrackingOptions
from facestream.errors import InputError, OutputError
from facestream.formats.digest import compute_digest
from facestream.formats.manifest import OutputRecord, compute_output_digest, get_manifest_path, read_output_record
from facestream.formats.replay import restore_decode_options
from facestream.formats.track_csv import read_rows
from facestream.formats.track_metadata import TrackMetadata, get_metadata_path, read_metadata
from facestream.output.atomic import is_stream, translate_write_errors
from facestream.output.paths import OutputOptions
from facestream.video.source import VideoSource

ResumeState = Literal["done", "incomplete"]
_MTIME_TOLERANCE = 2.0  # seconds, which is the resolution of FAT
_MIN_FINGERPRINT_RANGE = 3  # letters; a first frame with less contrast, as in a fade-in, identifies no video


def collect_output_options(
    output_type: OutputType,
    decode_options: DecodeOptions,
    tracking_options: TrackingOptions,
    output_options: OutputOptions,
) -> dict[str, Any]:
    """Return every option that affects the output of `output_type`, as JSON types. Resuming compares exactly these.

    New fields of `TrackingOptions`, `DecodeOptions`, `SkinOptions` and `EncodeOptions` are included
    automatically. A new field of `OutputOptions` needs an entry below. An option that a stored record
    lacks counts as unset there.
    """
    options = tracking_options.to_metadata_options(decode_options)
    options |= {key: compute_digest(path, sampled=False) for key, path in tracking_options.get_input_paths().items()}
    if tracking_options.skin and output_type in (
        OutputType.VIDEO,
        OutputType.FIGURE,
        OutputType.SKIN,
        OutputType.STATS,
    ):
        options |= {
            ("skin_method" if key == "method" else key): value for key, value in asdict(tracking_options.skin).items()
        }
    if output_type == OutputType.CSV:
        options |= {"landmarks": output_options.landmarks, "expressions": output_options.expressions}
    if output_type in (OutputType.VIDEO, OutputType.FIGURE):
        color, line_width = astuple(output_options.style)
        options |= {"color": color and list(color), "line_width": line_width}
        options |= {"frames": [[part.start, part.stop] for part in output_options.frames]}
        options |= {"layers": sorted(output_options.layers), "hud": output_options.hud, "scale": output_options.scale}
    if output_type in QP_OFFSET_OUTPUT_TYPES:
        options |= asdict(output_options.encode_options)
    return options


def get_resume_state(task: Task, decode_options: DecodeOptions, tracking_options: TrackingOptions) -> ResumeState:
    """Return "done" if all outputs are complete, and "incomplete" if those that exist may be replaced.

    Raise `OutputError` if an output exists that this source and these options are not known to have produced.
    """
    files = task.output_options.files
    existing = {output_type: path for output_type, path in files.items() if path.exists() and not is_stream(path)}
    existing = {output_type: path for output_type, path in existing.items() if not path.is_dir() or any(path.iterdir())}
    try:
        metadata = read_metadata(files[OutputType.CSV]) if OutputType.CSV in files else None
    except InputError as error:
        raise _create_resume_error(
            get_metadata_path(files[OutputType.CSV]), "is not readable track metadata"
        ) from error
    if tracking_options.replay:
        decode_options = restore_decode_options(tracking_options.replay, task.source, decode_options)
    source_digest = compute_digest(Path(task.source)) if existing else ""
    is_done = bool(files) and len(existing) == len(files)
    for output_type, path in existing.items():
        if not source_digest:
            raise _create_resume_error(path, f"exists, and source={task.source} cannot be read to compare its content")
        options = collect_output_options(output_type, decode_options, tracking_options, task.output_options)
        if output_type == OutputType.CSV and metadata and not metadata.outputs:
            is_done &= _verify_csv_without_digests(path, metadata, task.source, decode_options, options)
        else:
            is_done &= _verify_output(output_type, path, _read_records(output_type, files), source_digest, options)
    return "done" if is_done else "incomplete"


def check_resumable_tasks(
    tasks: Sequence[Task], decode_options: DecodeOptions, tracking_options: TrackingOptions, overwrite: bool
) -> tuple[set[str], dict[str, OutputError]]:
    """Return the sources that are done, and the error of each whose outputs must not be replaced.

    With `overwrite`, there are no such errors, and those sources are tracked again.
    """
    done_sources, errors = set(), {}
    for task in tasks:
        try:
            with translate_write_errors(next(iter(task.output_options.list_paths()), Path())):
                if get_resume_state(task, decode_options, tracking_options) == "done":
                    done_sources.add(task.source)
        except OutputError as error:
            if not overwrite:
                errors[task.source] = error
    return done_sources, errors


def _read_records(output_type: OutputType, files: dict[OutputType, Path]) -> list[OutputRecord]:
    """Return the records of `output_type` in the track metadata and the manifests that belong to `files`."""
    paths = [get_metadata_path(files[OutputType.CSV])] if OutputType.CSV in files else []
    paths += map(get_manifest_path, files.values())
    return [record for path in paths if (record := read_output_record(path, output_type))]


def _verify_output(
    output_type: OutputType, path: Path, records: list[OutputRecord], source_digest: str, options: dict[str, Any]
) -> bool:
    """Return whether the output at `path` is complete."""
    if not records:
        raise _create_resume_error(path, "exists, and no record says which source and options produced it")
    digest = compute_output_digest(output_type, path)
    if not (record := next((record for record in records if record.digest == digest), None)):
        raise _create_resume_error(path, "has changed since facestream wrote it")
    if record.source_digest != source_digest:
        raise _create_resume_error(path, "was made from a source with different content")
    _compare_options(path, record.options, options)
    return record.complete


def _verify_csv_without_digests(
    csv_path: Path, metadata: TrackMetadata, source_path: str, decode_options: DecodeOptions, options: dict[str, Any]
) -> bool:
    """Return whether a CSV of release 0.1.0 is complete. Its metadata has no digests and no decode options."""
    if metadata.options.keys() & {"replay", "anchors"} or "pixel_format" in metadata.options:
        raise _create_resume_error(csv_path, "has metadata that does not identify its inputs by content")
    unrecorded = {key: options[key] for key in ("size", "fps", "pixel_format")}  # verified against the video below
    _compare_options(csv_path, metadata.options | unrecorded, options)
    letters = metadata.fingerprint.encode() or b"a"
    if max(letters) - min(letters) < _MIN_FINGERPRINT_RANGE:
        raise _create_resume_error(csv_path, "has metadata whose first frame is too uniform to identify the source")
    try:
        with VideoSource(source_path, decode_options) as source:
            mismatch, source_frame_count = metadata.find_mismatch(source), source.frame_count
            fps = float(source.nominal_rate)  # which 0.1.0 recorded, also at a variable rate
        frame_count = sum(1 for _ in groupby(row.frame for row in read_rows(csv_path)))
    except InputError as error:
        raise _create_resume_error(csv_path, f"cannot be verified ({error})") from error
    selection = decode_options.start, decode_options.end, decode_options.every
    has_all_frames = metadata.complete and selection == (0, None, 1)
    is_other_length = has_all_frames and source_frame_count not in (None, metadata.frames)
    if mismatch or is_other_length or Path(metadata.source).name != Path(source_path).name:
        raise _create_resume_error(csv_path, f"was made from a different source, {metadata.source}")
    _compare_options(csv_path, {"fps": round(metadata.fps, 3)}, {"fps": round(fps, 3)})
    is_edited = csv_path.stat().st_mtime > get_metadata_path(csv_path).stat().st_mtime + _MTIME_TOLERANCE
    if frame_count != metadata.frames or (is_edited and not metadata.complete):
        raise _create_resume_error(csv_path, "has changed since facestream wrote it")
    return metadata.complete


def _compare_options(path: Path, stored: dict[str, Any], requested: dict[str, Any]) -> None:
    for key in requested | stored:
        stored_value, requested_value = stored.get(key), requested.get(key)
        if stored_value != requested_value and (stored_value or requested_value or key == "face_id"):
            change = "of different content" if key in INPUT_CSV_KEYS else f"{stored_value}, not {requested_value}"
            raise _create_resume_error(path, f"was made with `{key}` {change}")


def _create_resume_error(path: Path, cause: str) -> OutputError:
    return OutputError(f"{path}: {cause}; use `overwrite` to replace it")
