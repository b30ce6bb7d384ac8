"""An output that is a sequence of numbered files, named by a pattern such as `frame%04d.png`."""

import re
from collections.abc import Sequence
from pathlib import Path

from facestream.config import FRAME_NUMBER_PATTERN
from facestream.output.atomic import AtomicOutput, get_file_state
from facestream.output.pending import PENDING_OUTPUTS


def is_sequence_pattern(path: Path) -> bool:
    return bool(FRAME_NUMBER_PATTERN.search(path.name))


def format_sequence_path(pattern: Path, frame_index: int) -> Path:
    return pattern.with_name(FRAME_NUMBER_PATTERN.sub(lambda match: match[0] % frame_index, pattern.name))


def list_existing_files(pattern: Path, frames: Sequence[range]) -> list[Path]:
    """Return the existing files that `pattern` names for `frames`, or for any frame if that is empty."""
    if not (match := FRAME_NUMBER_PATTERN.search(pattern.name)):
        return []
    name_pattern = re.compile(
        rf"{re.escape(pattern.name[: match.start()])}(\d+){re.escape(pattern.name[match.end() :])}", re.I
    )
    indices = {int(found[1]) for path in pattern.parent.glob("*") if (found := name_pattern.fullmatch(path.name))}
    selected = [index for index in sorted(indices) if not frames or any(index in part for part in frames)]
    return [path for index in selected if get_file_state(path := format_sequence_path(pattern, index))]


class AtomicSequence(AtomicOutput):
    """Collects the files in the directory `temporary_path`, and moves them beside `path` when it is committed."""

    def get_temporary_file(self, frame_index: int) -> Path:
        return self.temporary_path / str(frame_index)

    def find_conflict(self) -> str | None:
        for file in self.temporary_path.iterdir():
            target = format_sequence_path(self.path, int(file.name))
            if get_file_state(target) not in (None, self._initial_states.get(target)):
                return f"{target}: another run or program wrote it during this run"
        return None

    def move_to_target(self) -> None:
        for file in list(self.temporary_path.iterdir()):
            file.replace(format_sequence_path(self.path, int(file.name)))
        self.temporary_path.rmdir()
        PENDING_OUTPUTS.discard(self)

    def _is_name_used(self, path: Path) -> bool:
        return bool(list_existing_files(path, ()))
