"""Where the labelled photos are, and which of them are held out from training."""

import json
import zlib
from pathlib import Path

IBUG_SETS = ("helen", "lfpw", "afw")
JAW_ONLY_SETS = ("fei", "webmorph")  # their inner landmarks follow other conventions
HUMAN_LABELLED_SETS = (*IBUG_SETS, "wflw", "muct", *JAW_ONLY_SETS)
FACE_SETS = (*HUMAN_LABELLED_SETS, "pool")
ANCHOR_NAMES = ("eye_r", "eye_l", "mouth")


def read_labels(data_directory: Path, subdirectory: str) -> list[dict]:
    """Return a directory's labels, each with its `set` and its photo's `path` relative to `data_directory`."""
    labels = json.loads((data_directory / subdirectory / "labels.json").read_text())
    return [label | {"path": f"{subdirectory}/{label['image']}", "set": Path(subdirectory).name} for label in labels]


def is_held_out(path: str) -> bool:
    """Return whether a photo is in the twentieth for model selection. A source photo or person is not split."""
    directory, _, name = path.rpartition("/")
    set_name, parts = Path(directory).name, name.split("_")
    groups = dict.fromkeys(("helen", "afw", "wflw"), parts[0]) | {"muct": name[:4], "fei": name[:-5]}
    if set_name == "pool" and parts[0] != "fairface":
        groups["pool"] = parts[1] if parts[0] == "wider" else parts[1][:8]
    return zlib.crc32(groups.get(set_name, name if set_name in FACE_SETS else path).encode()) % 20 == 0
