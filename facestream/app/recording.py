"""The recording side of a job: starts and stops a recorder, and decides what a failure leaves on disk."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from facestream.app.resume import collect_output_options
from facestream.app.tracking import TrackingSession
from facestream.cancellation import CancellationToken
from facestream.errors import InputError, OutputError
from facestream.output.atomic import STANDARD_OUTPUT
from facestream.output.paths import OutputOptions
from facestream.output.recorder import Recorder
from facestream.results import FrameResult
from facestream.results.skin import Keyframe
from facestream.video.source import VideoSource


class RecordingSession:
    """Holds at most one open `Recorder`. A live run can start and stop several in turn."""

    def __init__(self, tracking: TrackingSession, cancellation: CancellationToken, live: bool) -> None:
        self._tracking, self._cancellation, self._live = tracking, cancellation, live
        self._recorder: Recorder | None = None
        self.name = ""  # of the first file of the latest recording

    @property
    def duration(self) -> float | None:
        """The length of the open recording in seconds, or None if there is none."""
        return self._recorder.duration if self._recorder else None

    def open_outputs(self, output_options: OutputOptions, source: VideoSource) -> None:
        """Start recording to `output_options.files`."""
        tracking = self._tracking
        decode_options = tracking.restored_decode_options or source.decode_options
        resume_options = {
            output_type: collect_output_options(output_type, decode_options, tracking.pipeline.options, output_options)
            for output_type in output_options.files
        }
        for path in output_options.files.values():
            self._cancellation.register_pipe(1 if path == STANDARD_OUTPUT else path, is_output=True)
        metadata_options = tracking.collect_metadata_options(source)
        self._recorder = Recorder(output_options, source, metadata_options, resume_options, self._live)
        self.name = next(iter(output_options.files.values())).name

    def write_results(self, results: Sequence[FrameResult]) -> None:
        """Write `results`, if a recording is open."""
        if self._recorder:
            self._recorder.write_results(results, self._tracking.pipeline.stopwatch)

    def commit_outputs(self, complete: bool, last_keyframes: Sequence[Keyframe]) -> list[Path]:
        """End the open recording, if any, and return the paths of its outputs."""
        with self.close_on_error():
            paths = self._recorder.commit_outputs(complete, last_keyframes) if self._recorder else []
        self._recorder = None
        return paths

    @contextmanager
    def close_on_error(self) -> Iterator[None]:
        """On an exception, commit the outputs under partial names. On an `InputError`, discard them."""
        try:
            yield
        except BaseException as error:
            recorder, self._recorder = self._recorder, None
            if recorder and isinstance(error, InputError):
                recorder.discard_outputs()
            elif recorder:
                partial_paths = ", ".join(map(str, recorder.commit_partial_outputs()))
                location = partial_paths and f"; the partial results are in {partial_paths}"
                if isinstance(error, BrokenPipeError) and recorder.output_count > 1:
                    raise OutputError(
                        f"an output pipe was closed, so the other outputs are incomplete{location}"
                    ) from error
                if isinstance(error, OutputError) and partial_paths:
                    raise OutputError(f"{error}{location}") from error
            raise
