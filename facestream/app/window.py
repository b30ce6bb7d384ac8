"""Connects a job to the window. Import it only when a window is needed, since pygame is slow to import."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from facestream.app.job import Job
from facestream.config import METHODS
from facestream.geometry import Pixels
from facestream.gui.callbacks import KernelLoader, RunStatus
from facestream.gui.viewer import Viewer
from facestream.output.atomic import create_directory
from facestream.output.paths import DEFAULT_SUFFIXES
from facestream.output.writers import write_image
from facestream.render.renderer import OverlayRenderer
from facestream.results import FrameResult
from facestream.video.frame import Frame
from facestream.video.source import VideoSource


class JobCallbacks:
    """Implements `ViewerCallbacks` for a job."""

    def __init__(self, job: Job) -> None:
        self._job, self._pipeline, self._tracker = job, job.pipeline, job.pipeline.tracker

    def get_status(self) -> RunStatus:
        pipeline, recording = self._pipeline, self._job.recording
        return RunStatus(
            pipeline.options,
            self._job.summary.dropped_count,
            recording.duration,
            recording.name,
            self._tracker.skins,
            pipeline.unselected_faces,
        )

    def cancel_run(self) -> None:
        self._job.cancellation.set()

    def is_cancelled(self) -> bool:
        return self._job.cancellation.is_set()

    def render_frame(
        self, renderer: OverlayRenderer, result: FrameResult, size: tuple[int, int], pixel_format: str, mirror: bool
    ) -> Pixels:
        return renderer.render_frame(result, self._tracker, size, pixel_format, mirror=mirror)

    def switch_method(self) -> KernelLoader:
        self._tracker.method = METHODS[(METHODS.index(self._tracker.method) + 1) % len(METHODS)]
        return partial(self._tracker.warm_up, with_likelihood_map=True)

    def start_head_fitting(self) -> KernelLoader:
        self._pipeline.start_head_fitting()
        return self._tracker.warm_up_analyses

    def start_skin_analysis(self) -> KernelLoader:
        self._pipeline.set_skin_options(self._pipeline.options.window_skin)
        return self._tracker.warm_up_analyses

    def stop_skin_analysis(self) -> None:
        self._pipeline.set_skin_options(None)

    def select_face(self, face_id: int | None) -> None:
        self._pipeline.select_face(face_id)

    def start_recording(self, source: VideoSource) -> None:
        job = self._job
        base_path = job.output_options.find_unused_path(*DEFAULT_SUFFIXES.values(), ".csv.json")
        with_skin = job.pipeline.options.skin is not None
        job.recording.open_outputs(job.output_options.add_default_files(str(base_path), with_skin), source)

    def stop_recording(self) -> list[Path]:
        return self._job.finish_recording()

    def save_snapshot(self, image: Pixels) -> Path:
        path = Path(f"{self._job.output_options.find_unused_path('.png')}.png")
        create_directory(path.parent)
        write_image(path, image, initial_states={path: None})
        self._job.summary.output_paths.append(path)
        return path


def open_viewer(job: Job, error_hint: str) -> Viewer:
    """Open the window for `job`. Without a display, raise `OutputError` with `error_hint` in its message."""
    viewer = Viewer(JobCallbacks(job), job.output_options.layers, job.live, error_hint)
    viewer.renderer.style = job.output_options.style
    return viewer


def iterate_in_real_time(job: Job, viewer: Viewer, frames: Iterable[Frame]) -> Iterator[Frame]:
    """Yield each of `frames` at its presentation time. The wait is excluded from the stage timings."""
    for count, frame in enumerate(frames):
        job.pipeline.stopwatch.record_lap("decode")
        viewer.wait_until_due(frame.time)
        if count and job.cancellation.is_set():
            return
        job.pipeline.stopwatch.discard_lap()
        yield frame
    viewer.poll_events()
