"""Connects tracking, recording and the summary for one source, which is a file or a camera."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import numpy as np

from facestream.app.compilation import compile_on_spare_core
from facestream.app.recording import RecordingSession
from facestream.app.summary import RunSummary
from facestream.app.tracking import TrackingSession
from facestream.cancellation import CancellationToken
from facestream.config import QP_OFFSET_OUTPUT_TYPES, VIDEO_OUTPUT_TYPES, DecodeOptions, OutputType, TrackingOptions
from facestream.errors import DamagedInputError, InputError
from facestream.output.paths import OutputOptions
from facestream.results import FrameResult
from facestream.video.frame import Frame
from facestream.video.source import VideoSource


class Job:
    """One run from a source to its outputs.

    Parameters
    ----------
    tracking_options : TrackingOptions
    output_options : OutputOptions
        With resolved paths. If `files` is empty, nothing is recorded.
    cancellation : CancellationToken
        Setting it ends the run after the current batch of frames.
    live : bool
        Whether the source is a camera, for which cancellation is the normal end.

    Examples
    --------
    >>> job = Job(TrackingOptions(), OutputOptions({OutputType.CSV: Path("clip.csv")}), CancellationToken())
    >>> with job.open_source("clip.mp4", DecodeOptions()) as source:
    ...     summary = job.process_frames(source, source, on_result=print)
    """

    def __init__(
        self,
        tracking_options: TrackingOptions,
        output_options: OutputOptions,
        cancellation: CancellationToken,
        live: bool = False,
    ) -> None:
        self.output_options, self.cancellation, self.live = output_options.capture_initial_states(), cancellation, live
        if output_options.expressions or "mesh" in output_options.layers:
            tracking_options = replace(tracking_options, expressions=True)
        self.tracking = TrackingSession(tracking_options, live)
        self.pipeline = self.tracking.pipeline
        self.recording = RecordingSession(self.tracking, cancellation, live)
        self.summary = RunSummary()

    def open_source(self, path: str, decode_options: DecodeOptions) -> VideoSource:
        """Open a video file, with its audio if an output is a video."""
        self.cancellation.register_pipe(0 if path == "-" else path, is_output=False)
        keep_audio = not VIDEO_OUTPUT_TYPES.isdisjoint(self.output_options.files)
        return self.tracking.open_source(path, decode_options, keep_audio)

    def warm_up(self, with_display: bool) -> None:
        """Load or compile the kernels that the run needs, so that no frame waits for them."""
        with compile_on_spare_core():
            faces = self.pipeline.warm_up(with_likelihood_map=with_display)
        if with_display or OutputType.VIDEO in self.output_options.files:
            from facestream.render.overlay import draw  # deferred, so that a run to a CSV starts sooner

            draw(np.zeros((16, 16, 3), np.uint8), faces)
        if not QP_OFFSET_OUTPUT_TYPES.isdisjoint(self.output_options.files):
            from facestream.coding.importance import compute_qp_offsets

            compute_qp_offsets(faces, (16, 16), self.output_options.encode_options)

    def process_frames(
        self, source: VideoSource, frames: Iterable[Frame], on_result: Callable[[FrameResult], None]
    ) -> RunSummary:
        """Track and record `frames`, which come from `source`. `on_result` gets each result before it is recorded."""
        summary, cancellation = self.summary, self.cancellation
        if self.output_options.files:
            self.recording.open_outputs(self.output_options, source)
        unmatched_ranges, start_time = list(self.output_options.frames), perf_counter()
        has_only_figure = list(self.output_options.files) == [OutputType.FIGURE]
        end_frame = max((part.stop for part in unmatched_ranges), default=math.inf) if has_only_figure else math.inf
        with self.recording.close_on_error():
            try:
                for results in self.pipeline.iterate_batches(source, frames, cancellation):
                    for result in results:
                        on_result(result)
                    self.recording.write_results(results)
                    for result in results:
                        summary.add_result(result)
                        if unmatched_ranges:
                            unmatched_ranges = [part for part in unmatched_ranges if result.frame not in part]
                    if results and results[-1].frame + 1 >= end_frame:
                        break
                    del results  # so that the decoder reuses their buffers
                if unmatched_ranges and not cancellation.is_set():
                    raise InputError(
                        f"{source.name}: frame {unmatched_ranges[0].start} of `frames` is not among the tracked frames"
                    )
            except DamagedInputError as error:
                if not cancellation.is_overdue:  # otherwise the watchdog detached the input pipe within a frame
                    summary.input_error = error
        summary.cancelled = cancellation.is_set() and not self.live
        self.finish_recording(complete=not (summary.cancelled or summary.input_error))
        summary.elapsed_seconds += perf_counter() - start_time
        return summary

    def finish_recording(self, complete: bool = True) -> list[Path]:
        """Flush the pending keyframes, commit the outputs, and return their paths."""
        last_keyframes = self.pipeline.tracker.flush_keyframes()
        for keyframe in last_keyframes:
            self.summary.add_keyframe(keyframe)
        paths = self.recording.commit_outputs(complete, last_keyframes)
        self.summary.output_paths += paths
        return paths
