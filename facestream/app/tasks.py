"""Expands a command's sources into tasks, and names and validates their outputs."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from facestream.config import VIDEO_SUFFIXES, TrackingOptions
from facestream.errors import InputError
from facestream.formats.track_metadata import get_metadata_path
from facestream.output.atomic import validate_output_paths
from facestream.output.paths import OutputOptions, compute_unique_stems
from facestream.video import raw
from facestream.video.demuxing import list_sequence_files


class Task(NamedTuple):
    """One source, and its outputs with resolved paths."""

    source: str
    output_options: OutputOptions


def is_batch(sources: Sequence[str]) -> bool:
    """Whether `sources` are several, or a directory."""
    return len(sources) > 1 or os.path.isdir(sources[0])  # noqa: PTH112, which never raises


def plan_tasks(
    sources: Sequence[str], output_options: OutputOptions, *, with_skin: bool, show: bool, resume: bool
) -> list[Task]:
    """Return a task for each video among `sources`, which are files or directories.

    Without `show` or any file in `output_options`, each task gets the default outputs: NAME.tracked.mp4,
    NAME.tracked.csv and, `with_skin`, NAME.tracked.jsonl.
    """
    stem = None
    if not (show or output_options.files):
        output_options, stem = output_options.add_default_files("tracked", with_skin), compute_unique_stems(sources)[0]
    output_options = replace(output_options, resumable=is_batch(sources) or resume)
    if is_batch(sources):
        tasks = _plan_batch_tasks(sources, output_options)
    else:
        tasks = [Task(sources[0], output_options.resolve_paths(stem))]
    return [Task(task.source, task.output_options.capture_initial_states()) for task in tasks]


def validate_tasks(
    tasks: Sequence[Task], tracking_options: TrackingOptions, overwrite: bool, extra_outputs: Sequence[Path] = ()
) -> None:
    """Raise `OutputError` if an output of `tasks`, or one of `extra_outputs`, would destroy data."""
    inputs = [path for task in tasks for path in (Path(task.source), *list_sequence_files(task.source).values())]
    for csv_path in tracking_options.get_input_paths().values():
        inputs += [csv_path, get_metadata_path(csv_path)]
    outputs = [path for task in tasks for path in task.output_options.list_paths()]
    directories = {path for task in tasks for path in task.output_options.list_directories()}
    validate_output_paths([*outputs, *extra_outputs], inputs, overwrite, directories)


def _plan_batch_tasks(sources: Sequence[str], output_options: OutputOptions) -> list[Task]:
    """Expand each directory to its videos, except for those that are outputs of this same command."""

    def create_tasks(videos: list[str]) -> list[Task]:
        stems = compute_unique_stems(videos)
        return [Task(video, output_options.resolve_paths(stem)) for video, stem in zip(videos, stems, strict=True)]

    videos = list(dict.fromkeys(video for source in sources for video in _list_videos(source)))
    output_paths = {
        os.path.realpath(path) for task in create_tasks(videos) for path in task.output_options.list_paths()
    }

    def is_output(video: str) -> bool:
        final_path = Path(video).with_stem(re.sub(r"(?<=.)\.(partial|recovered)\d*$", "", Path(video).stem))
        return video not in sources and os.path.realpath(final_path) in output_paths

    return create_tasks([video for video in videos if not is_output(video)])


def _list_videos(source: str) -> list[str]:
    if not os.path.isdir(source):  # noqa: PTH112, which never raises
        return [source]
    try:
        files = sorted(path for path in Path(source).iterdir() if path.is_file() and not path.name.startswith("."))
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}") from error
    videos = [str(path) for path in files if path.suffix.lower() in VIDEO_SUFFIXES.split() or raw.is_raw_video(path)]
    if not videos:
        raise InputError(f"{source}: contains no videos; name an image sequence like {Path(source, 'frame%04d.png')}")
    return videos
