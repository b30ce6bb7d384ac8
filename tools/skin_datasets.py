"""The labelled skin photos, and the cross-validation fold of each."""

from pathlib import Path

from tools.datasets import read_labels

FOLD_COUNT = 4


def parse_portrait_number(label: dict) -> int:
    return int(Path(label["image"]).stem.split("_")[1])


def read_skin_labels(data: Path, directory: str) -> list[dict]:
    """Return a set's labels, each with the `fold` in which it is held out. Adjacent photos may show one person."""
    labels = read_labels(data, directory)
    if directory == "wrinkles":  # stratified by kind
        for rank, label in enumerate(sorted(labels, key=lambda label: label["kind"])):
            label["fold"] = rank % FOLD_COUNT
    elif directory == "portraits":
        for rank, label in enumerate(
            sorted(labels, key=lambda label: ("child" in label, parse_portrait_number(label)))
        ):
            label["fold"] = (rank + 2) // 4 % FOLD_COUNT
    else:
        for rank, label in enumerate(labels):
            label["fold"] = rank // 7 % FOLD_COUNT
    return labels
