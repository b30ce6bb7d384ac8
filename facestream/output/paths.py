"""The options and the paths of a source's outputs."""

import itertools
import os
import re
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from facestream.config import DEFAULT_LAYERS, DEFAULT_STYLE, VIDEO_SUFFIXES, EncodeOptions, OutputType, OverlayStyle
from facestream.formats.track_metadata import get_metadata_path
from facestream.output.atomic import STANDARD_OUTPUT, FileState, get_file_state, is_stream
from facestream.output.sequence import list_existing_files
from facestream.video import raw

DEFAULT_SUFFIXES: dict[OutputType, str] = {OutputType.VIDEO: ".mp4", OutputType.CSV: ".csv", OutputType.SKIN: ".jsonl"}
# A mask path with one of these suffixes is meant as a file, and not as a directory.
_FILE_SUFFIXES = f"{VIDEO_SUFFIXES} .apng .avif .bmp .csv .exr .heic .jpeg .jpg .json .npy .npz .nut .pgm .png"
_FILE_SUFFIXES += " .tif .tiff .txt .webp .zip"


@dataclass(frozen=True)
class OutputOptions:
    """The path of each requested output in `files`, and the options of drawing and encoding."""

    files: dict[OutputType, Path] = field(default_factory=dict)
    output_directory: Path | None = None
    layers: Collection[str] = DEFAULT_LAYERS
    hud: bool = False
    scale: float = 1
    encode_options: EncodeOptions = field(default_factory=EncodeOptions)
    style: OverlayStyle = DEFAULT_STYLE
    frames: Sequence[range] = ()  # the frame indices of a figure
    landmarks: bool = False  # whether the CSV has these columns
    expressions: bool = False  # likewise
    resumable: bool = False  # whether the run is a batch or resumes one
    initial_states: dict[Path, FileState] = field(default_factory=dict)  # of the files that the run may replace

    def capture_initial_states(self) -> "OutputOptions":
        """Return a copy that records the present state of each path for which it has none."""
        return replace(
            self, initial_states={path: get_file_state(path) for path in self.list_paths()} | self.initial_states
        )

    def list_paths(self) -> list[Path]:
        csv_path = self.files.get(OutputType.CSV)
        paths = [*self.files.values(), *([get_metadata_path(csv_path)] if csv_path and not is_stream(csv_path) else [])]
        figure_path = self.files.get(OutputType.FIGURE)
        return paths + (list_existing_files(figure_path, self.frames) if figure_path else [])

    def list_directories(self) -> list[Path]:
        """Return those of `list_paths` that are directories."""
        return [mask_path] if (mask_path := self.files.get(OutputType.MASK)) and is_directory_name(mask_path) else []

    def add_files(self, paths: Mapping[OutputType, Path | None]) -> "OutputOptions":
        """Return a copy that also has those of `paths` that are not None, with `files` in the order of writing."""
        merged = {**self.files, **paths}
        return replace(
            self, files={output_type: path for output_type in OutputType if (path := merged.get(output_type))}
        )

    def add_default_files(self, name: str, with_skin: bool) -> "OutputOptions":
        """Return a copy whose files are `name` with each default suffix."""
        return replace(
            self,
            files={
                output_type: Path(name + suffix)
                for output_type, suffix in DEFAULT_SUFFIXES.items()
                if with_skin or output_type != OutputType.SKIN
            },
        )

    def find_unused_path(self, *suffixes: str) -> Path:
        """Return a timestamped base path in `output_directory` that exists with none of `suffixes`."""
        timestamp = time.strftime("facestream-%Y%m%d-%H%M%S")
        candidates = ((self.output_directory or Path()) / f"{timestamp}{-number or ''}" for number in itertools.count())
        return next(name for name in candidates if not any(os.path.lexists(f"{name}{suffix}") for suffix in suffixes))

    def resolve_paths(self, stem: str | None = None) -> "OutputOptions":
        """Return a copy whose files are in `output_directory`, with `stem` prefixed to their names."""
        resolved_files = {
            output_type: (self.output_directory or Path()) / (path.parent / f"{stem}.{path.name}" if stem else path)
            for output_type, path in self.files.items()
            if path != STANDARD_OUTPUT
        }
        return replace(self, files=self.files | resolved_files)


def is_directory_name(mask_path: Path) -> bool:
    """Whether `mask_path` means a directory of PNGs, and not a Y4M file or stream."""
    return mask_path != STANDARD_OUTPUT and mask_path.suffix.lower() != ".y4m"


def is_unsupported_mask_path(mask_path: Path) -> bool:
    """Whether `mask_path` names a file in a format other than Y4M."""
    return is_directory_name(mask_path) and (
        mask_path.suffix.lower() in _FILE_SUFFIXES.split() or raw.is_raw_video(mask_path)
    )


def compute_unique_stems(sources: Sequence[str]) -> list[str]:
    """Return a distinct output stem for each source. Colliding stems get the suffix, and then the directories too."""
    paths = [Path("stdin" if source == "-" else source) for source in sources]
    stems = [path.stem for path in paths]
    for get_longer_stem in (lambda path: path.name, _join_path_parts):
        counts = Counter(stem.casefold() for stem in stems)  # many file systems are case-insensitive
        stems = [
            get_longer_stem(path) if counts[stem.casefold()] > 1 else stem
            for path, stem in zip(paths, stems, strict=True)
        ]
    return stems


def _join_path_parts(path: Path) -> str:
    """Return a file name made of the parts of `path`. A Windows drive or share loses its separators."""
    anchor_names = re.findall(r"[^\\/:?]+", path.anchor)
    return "_".join([*anchor_names, *path.parts[bool(path.anchor) :]]).lstrip("._")
