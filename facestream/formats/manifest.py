"""The record of a run's outputs, for resuming. It is part of the track metadata, or else a hidden JSON file."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from facestream.config import OutputType
from facestream.formats.digest import compute_digest


class OutputRecord(NamedTuple):
    """What is stored about one output and the run that wrote it."""

    source_digest: str
    complete: bool
    digest: str
    options: dict[str, Any]


def get_manifest_path(output: Path) -> Path:
    """Return the manifest of a run that has no CSV and whose first output is `output`."""
    return output.parent / f".{output.name}.facestream.json"


def compute_output_digest(output_type: OutputType, path: Path) -> str:
    """Hash all of a file that users edit, and samples of any other."""
    return compute_digest(path, sampled=output_type not in (OutputType.CSV, OutputType.SKIN))


def build_output_entry(output_type: OutputType, path: Path, options: dict[str, Any]) -> dict[str, Any]:
    """Return the value under `outputs[output_type]` for the file at `path`."""
    return {"digest": compute_output_digest(output_type, path), "options": options}


def format_manifest(source_digest: str, complete: bool, output_entries: dict[str, Any]) -> bytes:
    manifest = {"source_digest": source_digest, "complete": complete, "outputs": output_entries}
    return json.dumps(manifest, indent=2).encode()


def read_output_record(path: Path, output_type: OutputType) -> OutputRecord | None:
    """Read a record from a manifest or a track metadata file. Return None if it is missing or malformed."""
    try:
        manifest = json.loads(path.read_bytes())
        entry = manifest["outputs"][output_type]
        return OutputRecord(
            manifest["source_digest"], bool(manifest["complete"]), entry["digest"], dict(entry["options"])
        )
    except (OSError, KeyError, TypeError, ValueError):
        return None
