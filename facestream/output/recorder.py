"""Writes a run's results to its outputs, and commits them together."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import av

from facestream.config import OutputType
from facestream.errors import OutputError
from facestream.formats.digest import compute_digest
from facestream.formats.manifest import build_output_entry, format_manifest, get_manifest_path
from facestream.formats.track_metadata import (
    FORMAT_VERSION,
    TrackMetadata,
    compute_fingerprint,
    compute_frame_fingerprint,
    get_metadata_path,
)
from facestream.output.atomic import AtomicOutput, commit_outputs, create_directory, is_stream, translate_write_errors
from facestream.output.paths import OutputOptions
from facestream.output.sequence import AtomicSequence, is_sequence_pattern
from facestream.output.writer import Writer
from facestream.output.writers import open_writer
from facestream.results import FrameResult
from facestream.results.skin import Keyframe
from facestream.timing import Stopwatch
from facestream.video.frame import Frame
from facestream.video.source import VideoSource

_MAX_SIZE_CHANGES = 10_000
_MAX_PREPARED_PIXELS = 7_000_000
_INITIAL_FINGERPRINT_STRIDE, _MAX_FINGERPRINTS = 8, 32


class Recorder:
    """The open outputs of one source. It must end with `commit_outputs`, `commit_partial_outputs` or `discard_outputs`.

    `metadata_options` go into the track metadata, and `resume_options` into each output's manifest entry.
    A `live` recording counts frames and time from its own start.
    """

    def __init__(
        self,
        options: OutputOptions,
        source: VideoSource,
        metadata_options: dict[str, Any],
        resume_options: Mapping[OutputType, dict[str, Any]],
        live: bool,
    ) -> None:
        self._resume_options, self.output_count = resume_options, len(options.files)
        self._source_digest = "" if live or source.is_stream else compute_digest(Path(source.name))
        self._fingerprints: dict[str, str] = {}
        self._fingerprint_stride = _INITIAL_FINGERPRINT_STRIDE if OutputType.CSV in options.files and not live else 0
        self._options, self._source, self._metadata_options, self._live = options, source, metadata_options, live
        self._outputs: dict[OutputType, AtomicOutput] = {}
        self._writers: dict[OutputType, Writer] = {}
        self._failed_types: set[OutputType] = set()
        self._first_frame: Frame | None = None
        self._geometry, self._size_changes = source.geometry, list[list[int]]()
        self._frame_count, self.duration = 0, 0.0
        self._max_prepared_frames = math.ceil(
            _MAX_PREPARED_PIXELS / max(math.prod(self._geometry.display_size) * options.scale**2, 1)
        )
        create_directory(options.output_directory)
        try:
            for output_type, path in options.files.items():
                is_sequence = output_type == OutputType.FIGURE and is_sequence_pattern(path)
                self._outputs[output_type] = (AtomicSequence if is_sequence else AtomicOutput)(
                    path, options.initial_states
                )
                self._outputs[output_type].has_frames = False
                with translate_write_errors(path):
                    self._writers[output_type] = open_writer(
                        output_type, self._outputs[output_type], source, options, live
                    )
        except BaseException:
            self.discard_outputs()
            raise

    def write_results(self, results: Sequence[FrameResult], stopwatch: Stopwatch) -> None:
        """Write `results` to every output, and add the time that this takes to their timings."""
        for output in self._outputs.values():
            output.has_frames = bool(self._frame_count or results)
        steps = [
            *(writer.prepare_result for writer in self._writers.values() if writer.prepare_result),
            self._write_result,
        ]
        for start in range(0, len(results), self._max_prepared_frames):
            for step in steps:
                for result in results[start : start + self._max_prepared_frames]:
                    stopwatch.resume(result.timings)
                    step(result, stopwatch)

    def _write_result(self, result: FrameResult, stopwatch: Stopwatch) -> None:
        frame = result.source
        if self._live:
            first_frame = self._first_frame = self._first_frame or frame
            frame = frame.copy_with_position(self._frame_count, frame.pts - first_frame.pts)
            result = result.copy_with_source(frame, self._rebase_keyframes(result.keyframes))
        if frame.geometry is not self._geometry:
            if (
                frame.geometry.display_size != self._geometry.display_size
                and len(self._size_changes) < _MAX_SIZE_CHANGES
            ):
                self._size_changes.append([frame.index, *frame.geometry.display_size])
            self._geometry = frame.geometry
        for output_type, writer in self._writers.items():
            try:
                writer.write_result(result, stopwatch)
            except (OSError, av.FFmpegError):
                self._failed_types.add(output_type)
                with translate_write_errors(self._options.files[output_type]):
                    raise
        self._frame_count, self.duration = self._frame_count + 1, result.time
        if self._fingerprint_stride and self._frame_count % self._fingerprint_stride == 0:
            self._sample_fingerprint(frame)

    def _sample_fingerprint(self, frame: Frame) -> None:
        """Keep at most `_MAX_FINGERPRINTS`, evenly spaced, by doubling the stride at that count."""
        self._fingerprints[str(frame.index)] = compute_frame_fingerprint(frame)
        if len(self._fingerprints) == _MAX_FINGERPRINTS:
            self._fingerprints = dict(list(self._fingerprints.items())[1::2])
            self._fingerprint_stride *= 2

    def _rebase_keyframes(self, keyframes: Sequence[Keyframe]) -> list[Keyframe]:
        """Count frames and time from the start of the recording, and drop the keyframes before it."""
        first_index, first_time = (self._first_frame.index, self._first_frame.time) if self._first_frame else (0, 0.0)
        return [
            replace(keyframe, frame=keyframe.frame - first_index, time=keyframe.time - first_time)
            for keyframe in keyframes
            if keyframe.frame >= first_index
        ]

    def commit_outputs(self, complete: bool, last_keyframes: Sequence[Keyframe]) -> list[Path]:
        """Close and commit the outputs, and return their paths. A recording without frames leaves no file."""
        for output_type, writer in self._writers.items():
            if writer.write_keyframes:
                with translate_write_errors(self._options.files[output_type]):
                    writer.write_keyframes(self._rebase_keyframes(last_keyframes))
        self._close_writers()
        # Without track metadata, only its name shows the user which output of a batch is incomplete.
        return self._commit_files(
            complete, use_partial_names=not complete and self._options.resumable and OutputType.CSV not in self._outputs
        )

    def commit_partial_outputs(self) -> list[Path]:
        """After a failure, commit the outputs that are still usable as NAME.partial.EXT."""
        self._close_writers_ignoring_errors()
        for output_type in self._failed_types:
            # A truncated live video stays playable. Any other video can be regenerated.
            if output_type in (OutputType.CSV, OutputType.SKIN, OutputType.STATS):
                self._outputs[output_type].truncate_to_last_line()
            elif not self._live:
                self._outputs.pop(output_type).discard_output()
        try:
            return [path for path in self._commit_files(complete=False, use_partial_names=True) if not is_stream(path)]
        except OutputError:
            return []

    def discard_outputs(self) -> None:
        """Delete the temporary files of all uncommitted outputs."""
        self._close_writers_ignoring_errors()
        for output in self._outputs.values():
            output.discard_output()

    def _close_writers(self) -> None:
        for output_type in list(self._writers):
            was_intact = output_type not in self._failed_types
            self._failed_types.add(output_type)
            with translate_write_errors(self._options.files[output_type]):
                self._writers.pop(output_type).close()
            if was_intact:
                self._failed_types.remove(output_type)

    def _close_writers_ignoring_errors(self) -> None:
        while self._writers:
            with suppress(OutputError, BrokenPipeError):
                self._close_writers()

    def _commit_files(self, complete: bool, use_partial_names: bool) -> list[Path]:
        if not self._frame_count:
            self.discard_outputs()
            return []
        figure = self._outputs.get(OutputType.FIGURE)
        if figure and figure.temporary_path.is_file() and not figure.temporary_path.stat().st_size:
            self._outputs.pop(OutputType.FIGURE).discard_output()  # the run ended before its frame
        files = {output_type: output for output_type, output in self._outputs.items() if not output.is_stream}
        # One run's outputs stay together: either all have partial names or none has.
        use_partial_names = use_partial_names or (not complete and any(file.path.exists() for file in files.values()))
        for file in files.values():
            file.resolve_final_path(complete, use_partial_names)
        output_entries = {
            output_type.value: build_output_entry(output_type, file.temporary_path, self._resume_options[output_type])
            for output_type, file in files.items()
        }
        sidecar = (
            self._write_sidecar(files[OutputType.CSV], complete, output_entries, use_partial_names)
            if OutputType.CSV in files
            else None
        )
        outputs, self._outputs = self._outputs, {}  # so that no failure commits them twice
        commit_outputs(
            [
                outputs[output_type]
                for output_type in sorted(outputs, key=lambda output_type: output_type != OutputType.CSV)
            ],
            sidecar,
        )
        if files and not (sidecar or use_partial_names):
            self._write_manifest(next(iter(files.values())).path, complete, output_entries)
        return [output.path for output in outputs.values()]

    def _write_sidecar(
        self, csv_output: AtomicOutput, complete: bool, output_entries: dict[str, Any], is_optional: bool
    ) -> AtomicOutput | None:
        """Write the track metadata to a temporary file. If `is_optional`, return None on failure."""
        sidecar = AtomicOutput(get_metadata_path(csv_output.path), self._options.initial_states)
        try:
            with translate_write_errors(sidecar.path):
                sidecar.temporary_path.write_bytes(self._build_metadata(complete, output_entries).to_json())
        except OutputError:
            sidecar.discard_output()
            if is_optional:
                return None
            raise
        return sidecar

    def _write_manifest(self, first_output: Path, complete: bool, output_entries: dict[str, Any]) -> None:
        """Write the manifest only if the run is likely to be resumed, so that a plain run leaves no hidden file."""
        path = get_manifest_path(first_output)
        is_needed = self._options.resumable or self._options.output_directory or not complete
        if self._source_digest and OutputType.CODED not in output_entries and (is_needed or os.path.lexists(path)):
            with suppress(OutputError):  # the outputs are intact, and resuming never replaces one without a record
                AtomicOutput(path).write_atomically(format_manifest(self._source_digest, complete, output_entries))

    def _build_metadata(self, complete: bool, output_entries: dict[str, Any]) -> TrackMetadata:
        source, geometry = self._source, self._source.geometry
        return TrackMetadata(
            format_version=FORMAT_VERSION,
            facestream=version("facestream"),
            source=source.name,
            width=geometry.display_size[0],
            height=geometry.display_size[1],
            pixel_aspect=geometry.display_pixel_aspect,
            fps=float(source.rate),
            frames=self._frame_count,
            complete=complete,
            options=self._metadata_options,
            fingerprint="" if self._live else compute_fingerprint(source),
            size_changes=self._size_changes,
            frame_fingerprints=self._fingerprints,
            source_digest=self._source_digest,
            outputs=output_entries,
        )
