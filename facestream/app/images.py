"""Runs skin analysis on photos."""

import gc
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facestream.app.photo_directories import expand_directories, is_directory
from facestream.app.worker_pool import WorkerExit, map_in_processes
from facestream.cancellation import CancellationToken
from facestream.config import SkinOptions
from facestream.errors import InputError, OutputError
from facestream.formats import skin_json
from facestream.geometry import Pixels
from facestream.imaging.photo import is_photo, read_image, read_piped_image
from facestream.imaging.photo_metadata import encode_tagged_image, read_photo_metadata
from facestream.output.atomic import (
    STANDARD_OUTPUT,
    AtomicOutput,
    FileState,
    create_directory,
    get_file_state,
    translate_write_errors,
    validate_output_paths,
)
from facestream.output.paths import compute_unique_stems
from facestream.render.skin import draw_skin, render_chromophore_map
from facestream.results.skin import Skin
from facestream.skin.analysis import analyse_photo_faces
from facestream.video.demuxing import get_display_name
from facestream.video.source import VideoSource

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff")
_VIDEO_HINT = "use `facestream track --wrinkles --acne`"
_CHROMOPHORES = ("melanin", "haemoglobin")


@dataclass(frozen=True)
class PhotoOutputOptions:
    """The requested outputs of photo analysis. `maps` adds an image of each chromophore."""

    json_path: Path | None = None
    overlay_path: Path | None = None
    output_directory: Path | None = None
    maps: bool = False
    overwrite: bool = False


@dataclass(frozen=True)
class PhotoTask:
    """A photo, and the resolved paths of its output images."""

    path: str
    overlay_path: Path | None
    map_paths: dict[str, Path]  # by chromophore

    def list_output_paths(self) -> list[Path]:
        return [path for path in (self.overlay_path, *self.map_paths.values()) if path]


class PhotoResult(NamedTuple):
    """A result for each face, or one with the status "no_face"; and the content of the outputs."""

    skins: list[Skin]  # without the chromophore maps
    json_lines: list[str]
    encoded_images: dict[Path, bytes | OutputError]


def plan_photo_tasks(paths: Sequence[str], options: PhotoOutputOptions) -> tuple[list[PhotoTask], Path | None]:
    """Return a task for each photo in `paths` or their directories, and the resolved path of the JSON Lines file.

    `output_directory` alone selects the default outputs, skin.jsonl and NAME.skin.jpg.
    """
    json_path, overlay_path = options.json_path, options.overlay_path
    needs_prefix = len(paths) > 1 or any(map(is_directory, paths))
    if options.output_directory and not (json_path or overlay_path):
        json_path, overlay_path, needs_prefix = Path("skin.jsonl"), Path("skin.jpg"), True
    if overlay_path and overlay_path != STANDARD_OUTPUT and overlay_path.suffix.lower() not in IMAGE_SUFFIXES:
        raise OutputError(f"{overlay_path}: an image's name must end in one of {', '.join(IMAGE_SUFFIXES)}")
    directory, paths, tasks = options.output_directory or Path(), expand_directories(paths), []

    def resolve_path(path: Path | None) -> Path | None:
        return directory / path if path and path != STANDARD_OUTPUT else path

    for path, stem in zip(paths, compute_unique_stems(paths), strict=True):
        overlay = (
            overlay_path.with_name(f"{stem}.{overlay_path.name}") if overlay_path and needs_prefix else overlay_path
        )
        map_paths = {name: directory / f"{stem}.{name}.png" for name in _CHROMOPHORES if options.maps}
        tasks.append(PhotoTask(path, resolve_path(overlay), map_paths))
    return tasks, resolve_path(json_path)


class PhotoJob:
    """Analyses photos in parallel, and writes their outputs in order.

    Without `max_faces`, each photo is a close-up of skin. The constructor raises `OutputError` if an output
    would destroy data.
    """

    def __init__(
        self, paths: Sequence[str], skin_options: SkinOptions, max_faces: int | None, output_options: PhotoOutputOptions
    ) -> None:
        self._skin_options, self._max_faces = skin_options, max_faces
        self.tasks, self.json_path = plan_photo_tasks(paths, output_options)
        output_paths = [
            *filter(None, [self.json_path]),
            *(path for task in self.tasks for path in task.list_output_paths()),
        ]
        self._initial_states = {path: get_file_state(path) for path in output_paths}
        validate_output_paths(output_paths, [task.path for task in self.tasks], output_options.overwrite)
        create_directory(output_options.output_directory)
        self.done_count, self.has_input_error = 0, False
        self.committed_json_path: Path | None = None

    def analyse_photos(
        self,
        cancellation: CancellationToken,
        on_outcome: Callable[[PhotoTask, list[Skin] | InputError], None],
        max_processes: int | None = None,
    ) -> None:
        """Pass each photo's results or error to `on_outcome`. An unreadable photo does not stop the others."""
        json_output = JsonLinesOutput(self.json_path, self._initial_states) if self.json_path else None
        if any(_is_pipe(task.path) for task in self.tasks):
            max_processes = 1  # only this process can read its standard input and inherited descriptors
        run_task = partial(_run_task, skin_options=self._skin_options, max_faces=self._max_faces)
        try:
            with closing(map_in_processes(run_task, self.tasks, max_processes, cancellation)) as results:
                for task, result in zip(self.tasks, results, strict=False):
                    if isinstance(result, WorkerExit):
                        result = InputError(f"{task.path}: its process ended with status {result.exit_status}")
                    if isinstance(result, InputError):
                        self.has_input_error = True
                    else:
                        self._write_result(result, json_output)
                    self.done_count += 1
                    on_outcome(task, result if isinstance(result, InputError) else result.skins)
        except BrokenPipeError as error:
            later_paths = [path for task in self.tasks[self.done_count + 1 :] for path in task.list_output_paths()]
            if later_paths or (json_output and not json_output.is_stream):
                raise OutputError("an output pipe was closed, so the other outputs are incomplete") from error
            raise
        finally:
            if json_output:
                interrupted = self.done_count < len(self.tasks)
                self.committed_json_path = json_output.commit_output(not self.has_input_error, interrupted)

    def _write_result(self, result: PhotoResult, json_output: "JsonLinesOutput | None") -> None:
        for path, data in result.encoded_images.items():
            if isinstance(data, OutputError):
                raise data
            AtomicOutput(path, self._initial_states).write_atomically(data)
        if json_output:
            for line in result.json_lines:
                json_output.write_line(line)


def _run_task(task: PhotoTask, skin_options: SkinOptions, max_faces: int | None) -> PhotoResult | InputError:
    """Analyse one photo, and encode its outputs without writing them. It may run in a worker process."""
    try:
        image = read_photo(task.path)
    except InputError as error:
        return error.with_traceback(None)
    skins = analyse_photo_faces(image, skin_options, max_faces)
    images = {
        path: render_chromophore_map(name, concentrations)
        for name, path in task.map_paths.items()
        if (concentrations := getattr(skins[0], name)) is not None
    }
    if task.overlay_path:
        images[task.overlay_path] = draw_skin(image, skins)
    taken_at = None if _is_pipe(task.path) else read_photo_metadata(task.path).taken_at
    return PhotoResult(
        [replace(skin, melanin=None, haemoglobin=None) for skin in skins],
        [
            skin_json.format_record(
                skin, image=task.path, face_id=index if skin.eye_distance else None, taken_at=taken_at
            )
            for index, skin in enumerate(skins)
        ],
        {path: _encode_image(path, pixels) for path, pixels in images.items()},
    )


def _encode_image(path: Path, image: Pixels) -> bytes | OutputError:
    """Encode in the format of the suffix of `path`, or as PNG if it has none."""
    data = encode_tagged_image(image, path.suffix or ".png")
    return data or OutputError(f"{path}: this format cannot hold an image of {image.shape[1]}x{image.shape[0]}")


def _is_pipe(path: str) -> bool:
    return path == "-" or (os.access(path, os.R_OK) and Path(path).is_fifo())


class JsonLinesOutput:
    """An atomic output that is flushed after each line, so that an interrupted run keeps its complete lines."""

    def __init__(self, path: Path, initial_states: Mapping[Path, FileState]) -> None:
        self._output = AtomicOutput(path, initial_states)
        self._file, self._is_empty, self.is_stream = self._output.open_text(), True, self._output.is_stream

    def write_line(self, line: str) -> None:
        with translate_write_errors(self._output.path):
            self._file.write(line)
            self._file.flush()
        self._is_empty = False

    def commit_output(self, complete: bool, interrupted: bool) -> Path | None:
        """Return the final path, which is a partial name if `interrupted`. Discard an empty file, and return None."""
        with suppress(OSError):  # `write_line` has already raised it
            self._file.close()
        if self._is_empty:
            self._output.discard_output()
            return None
        self._output.truncate_to_last_line()
        self._output.resolve_final_path(complete and not interrupted, force_partial_name=interrupted)
        return self._output.commit_output()


def read_photo(path: str) -> Pixels:
    """Decode `path` as `read_image` does. FFmpeg identifies videos, and decodes the other image formats."""
    if is_photo(path):
        return read_image(path)
    if _is_pipe(path):
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as pipe:
            image = read_piped_image(pipe, get_display_name(path))
        if image is None:
            raise InputError(f"{get_display_name(path)}: is not a photo; for a video, {_VIDEO_HINT}")
        return image
    gc.collect()  # the previous photo's PyAV frame is in a reference cycle, which rarely triggers a collection
    with VideoSource(path) as source:
        frames = iter(source)
        frame = next(frames)
        if not source.is_image_sequence and next(frames, None):  # a phone's JPEG may hold a second, smaller image
            raise InputError(f"{source.name}: is a video; {_VIDEO_HINT}")
        if is_photo(path, is_single_frame=True):
            return read_image(path)
        pixel_format = frame.decoded.format
        if not (pixel_format.has_palette or any(component.is_alpha for component in pixel_format.components)):
            return frame.convert_to_array()
        pixels = frame.convert_to_array("bgra")
        return (pixels[..., :3] * pixels[..., 3:].astype(np.uint16) // 255).astype(np.uint8)
