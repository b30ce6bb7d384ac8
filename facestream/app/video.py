"""Runs a job on a video file."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from facestream.app.job import Job
from facestream.app.summary import RunSummary
from facestream.config import DecodeOptions
from facestream.results import FrameResult


def run_file(
    job: Job, path: str, decode_options: DecodeOptions, show: bool, on_progress: Callable[[int, int | None], None]
) -> RunSummary:
    """Run `job` on the file at `path`. With `show`, play it in a window in real time.

    `on_progress` gets the number of the current frame, from 1, and the frame count if that is known.
    Raise `InputError` or `OutputError` on failure; a damaged input is reported in the summary instead.
    """
    with job.open_source(path, decode_options) as source:
        if not show:
            job.warm_up(with_display=False)
            return job.process_frames(source, source, lambda result: on_progress(result.frame + 1, source.frame_count))

        from facestream.app.window import iterate_in_real_time, open_viewer  # deferred: pygame is slow to import

        with open_viewer(job, "omit `show`") as viewer:
            with suppress(InterruptedError):
                viewer.run_with_message("Starting", partial(job.warm_up, with_display=True))
            viewer.attach_source(source)

            def show_result(result: FrameResult) -> None:
                viewer.screen.show_result(result)
                job.pipeline.stopwatch.record_lap("show")
                on_progress(result.frame + 1, source.frame_count)

            return job.process_frames(source, iterate_in_real_time(job, viewer, source), show_result)
