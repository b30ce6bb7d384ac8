"""Runs a job on a camera, until it is cancelled."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from threading import Event
from time import perf_counter
from typing import TYPE_CHECKING, TypeVar

import cv2

from facestream.app.job import Job
from facestream.app.summary import RunSummary
from facestream.background import run_in_background
from facestream.config import DecodeOptions, OutputType
from facestream.errors import DamagedInputError, InputError
from facestream.output.atomic import validate_output_paths
from facestream.output.writers import validate_live_video_path
from facestream.render.renderer import OverlayRenderer
from facestream.results import FrameResult
from facestream.video.capture import CaptureThread, LiveSource
from facestream.video.frame import Frame
from facestream.video.live_input import OPEN_TIMEOUT, LiveInput, resolve_live_input
from facestream.video.virtual_camera import VirtualCamera

if TYPE_CHECKING:
    from facestream.gui.viewer import Viewer

Result = TypeVar("Result")
_RECONNECTION_INTERVAL = 0.5  # seconds
_GIL_SWITCH_INTERVAL = 0.0005  # seconds for which the skin worker can make a frame wait; Python's default is 0.005


def run_live(
    job: Job,
    camera: str | None,
    decode_options: DecodeOptions,
    *,
    show: bool,
    overwrite: bool,
    virtual_camera: bool,
    print_message: Callable[[str], None],
) -> RunSummary:
    """Run `job` on `camera`, as `resolve_live_input` interprets it.

    `show` opens a window, and `virtual_camera` publishes the overlay as a camera. `print_message` gets a line
    that describes each opened source. Raise `InputError` or `OutputError` on failure.
    """
    validate_output_paths(job.output_options.list_paths(), [camera] if camera else [], overwrite)
    if video_path := job.output_options.files.get(OutputType.VIDEO):
        validate_live_video_path(video_path)
    live_input = resolve_live_input(camera, decode_options)
    with ExitStack() as exit_stack:
        exit_stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        exit_stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        sys.setswitchinterval(_GIL_SWITCH_INTERVAL)
        cv2.setNumThreads(1)  # or the skin worker would occupy every core
        viewer = None
        if show:
            from facestream.app.window import open_viewer  # deferred: pygame is slow to import

            viewer = exit_stack.enter_context(open_viewer(job, "name an output and use `show=False`"))
        exit_stack.enter_context(closing(LiveSession(job, live_input, viewer, virtual_camera, print_message))).run_job()
    return job.summary


class LiveSession:
    """Feeds a job from one input after another: the user can switch the camera, or unplug and reconnect it."""

    def __init__(
        self,
        job: Job,
        live_input: LiveInput,
        viewer: "Viewer | None",
        virtual_camera: bool,
        print_message: Callable[[str], None],
    ) -> None:
        self._job, self._viewer, self._print_message = job, viewer, print_message
        self._input = self._last_requested_input = live_input  # they differ after a switch that failed
        self._requested_input: LiveInput | None = None
        self._is_disconnected = False
        self._needs_virtual_camera = virtual_camera
        self._virtual_camera: VirtualCamera | None = None
        self._start_time: float | None = None  # by `perf_counter`, of the first frame
        options = job.output_options
        self._renderer = viewer.renderer if viewer else OverlayRenderer(set(options.layers), style=options.style)
        if viewer:
            viewer.request_next_camera = self._request_next_camera

    def run_job(self) -> None:
        with_display = bool(self._viewer) or self._needs_virtual_camera
        with suppress(InterruptedError):
            self._run_with_status("Starting", partial(self._job.warm_up, with_display=with_display))
        while not self._job.cancellation.is_set():
            if self._requested_input:
                self._switch_input(self._requested_input)
            else:
                self._process_input(self._input)
            if not (self._requested_input or self._is_disconnected):
                break

    def close(self) -> None:
        if self._virtual_camera:
            self._virtual_camera.close()
            self._virtual_camera = None

    def _request_next_camera(self) -> bool:
        """A file or a stream is never replaced by a camera, since the user did not ask to be filmed."""
        self._requested_input = self._input.device and self._input.find_other_camera(self._last_requested_input)
        return bool(self._requested_input)

    def _switch_input(self, live_input: LiveInput) -> None:
        """Process `live_input`. If it cannot be opened, return to the previous camera."""
        assert self._viewer
        self._last_requested_input, self._requested_input, self._is_disconnected = live_input, None, False
        self._job.pipeline.select_face(None)
        try:
            self._process_input(live_input)
        except InputError as error:
            self._viewer.screen.set_notice(str(error).replace("`", ""), duration=6)
            self._is_disconnected = True

    def _process_input(self, live_input: LiveInput) -> None:
        """Open `live_input`, and process it until it ends, the run is cancelled or another input is requested."""
        open_source: Callable[[], LiveSource]
        with ExitStack() as exit_stack:
            if self._is_disconnected:
                exit_stack.callback((abort_event := Event()).set)
                open_source = partial(_reopen_camera, live_input, abort_event)
                message, timeout, hint = f"Waiting for {live_input.name}", None, "C next camera   |   Q quit"
            else:
                open_source = live_input.open_source
                message, timeout, hint = f"Opening {live_input.display_name}", OPEN_TIMEOUT, ""
            capture = CaptureThread(open_source, live_input.is_paced, self._should_continue, self._tolerate_stall)
            exit_stack.callback(capture.close)
            if self._viewer:
                self._viewer.screen.clear_result()
            try:
                source = self._run_with_status(message, capture.wait_for_source, timeout, hint)
            except InterruptedError:
                return
            except TimeoutError as error:
                raise live_input.create_timeout_error() from error
            self._input, self._is_disconnected = live_input, False
            self._attach_source(source)
            self._job.process_frames(source, self._iterate_frames(capture), partial(self._publish_result, capture))
            self._job.output_options = replace(self._job.output_options, files={})  # they are recorded only once

    def _attach_source(self, source: LiveSource) -> None:
        size = source.geometry.rounded_square_size
        if self._needs_virtual_camera and not (self._virtual_camera and self._virtual_camera.requested_size == size):
            self.close()
            self._virtual_camera = VirtualCamera(size, float(source.rate))
        offer = f"; offered as {self._virtual_camera.name}" if self._virtual_camera else ""
        self._print_message(f"{source.name}: {source.format_description}{offer}")
        if self._viewer:
            self._viewer.attach_source(source)

    def _iterate_frames(self, capture: CaptureThread) -> Iterator[Frame]:
        """Yield the frames of `capture`, with indices and times that continue from the previous input."""
        now, first_index = perf_counter(), self._job.summary.frame_count
        self._start_time = self._start_time or now
        pts_offset = round((now - self._start_time) / capture.wait_for_source().time_base)
        try:
            for frame in capture:
                yield frame.copy_with_position(first_index + frame.index, frame.pts + pts_offset)
                if self._requested_input or self._job.cancellation.is_set():
                    return
        except DamagedInputError:
            if not (self._input.device and self._can_wait_for_input()):
                raise
            self._is_disconnected = True

    def _can_wait_for_input(self) -> bool:
        return bool(self._viewer) and self._job.recording.duration is None

    def _tolerate_stall(self) -> bool:
        """Keep reading a stream that sends nothing. A camera is opened again instead."""
        if not self._viewer or self._input.device or not self._can_wait_for_input():
            return False
        self._viewer.screen.set_notice(f"Waiting for {self._input.display_name}")
        self._viewer.screen.redraw_window()
        return True

    def _should_continue(self) -> bool:
        if self._viewer:
            self._viewer.handle_keys()
        return not (self._job.cancellation.is_set() or self._requested_input)

    def _run_with_status(
        self, message: str, function: Callable[[], Result], timeout: float | None = None, hint: str = ""
    ) -> Result:
        if self._viewer:
            return self._viewer.run_with_message(message, function, timeout, hint)
        return run_in_background(function, self._should_continue, timeout)

    def _publish_result(self, capture: CaptureThread, result: FrameResult) -> None:
        viewer, virtual_camera, pipeline = self._viewer, self._virtual_camera, self._job.pipeline
        if viewer:
            viewer.screen.show_result(result)
        if capture_info := result.source.capture_info:
            capture_info.delay = perf_counter() - capture_info.time
        if virtual_camera:
            hud = self._job.output_options.hud
            image = self._renderer.render_frame(result, pipeline.tracker, virtual_camera.size, "bgr24", hud=hud)
            virtual_camera.send(image)
        if viewer or virtual_camera:
            pipeline.stopwatch.record_lap("show")
        if viewer and viewer.poll_events():
            capture.discard_pending_frame()
        pipeline.stopwatch.discard_lap()


def _reopen_camera(live_input: LiveInput, abort_event: Event) -> LiveSource:
    """Try to open the camera until that succeeds, or `abort_event` is set."""
    while True:
        try:
            return live_input.find_reconnected_camera().open_source()
        except InputError:
            if abort_event.wait(_RECONNECTION_INTERVAL):
                raise
