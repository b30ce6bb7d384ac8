"""Composes the window's content: the frame with its overlay, and the panels."""

from collections.abc import Callable, Sequence
from time import perf_counter

from facestream.errors import escape_control_characters
from facestream.geometry import Pixels
from facestream.gui import panels
from facestream.gui.callbacks import RunStatus, ViewerCallbacks
from facestream.gui.help_panel import HelpRow, render_help_panel
from facestream.gui.window import Window
from facestream.render.canvas import Canvas
from facestream.render.renderer import OverlayRenderer
from facestream.results import FrameResult

_NOTICE_DURATION, _NO_FACE_HINT_DELAY = 3.0, 0.5  # seconds


class Screen:
    """Draws the latest `result`. `toggles` holds the display settings by name."""

    def __init__(
        self,
        window: Window,
        callbacks: ViewerCallbacks,
        renderer: OverlayRenderer,
        live: bool,
        list_help_rows: Callable[[], Sequence[HelpRow]],
    ) -> None:
        self._window, self._callbacks, self._renderer, self._live = window, callbacks, renderer, live
        self._list_help_rows = list_help_rows
        self.timings_panel = panels.TimingsPanel()
        self.toggles = {"timings": False, "help": False, "mirror": live, "pause": False}
        self.result: FrameResult | None = None
        self._last_face_time = 0.0
        self._notice, self._notice_expiry = "", 0.0
        self._displayed_images: tuple[Pixels, Pixels | None] | None = None  # the frame and the help panel

    def show_result(self, result: FrameResult) -> None:
        if self.result:
            self.timings_panel.add_result(self.result)
        if result.faces or not self.result:
            self._last_face_time = result.time
        self.result = result
        self.redraw_window()

    def clear_result(self) -> None:
        self.result = self._displayed_images = None
        self.timings_panel.reset_frame_rate()

    def set_notice(self, notice: str, duration: float = _NOTICE_DURATION) -> None:
        """Show one line below the frame for `duration` seconds, from the next redraw."""
        self._notice, self._notice_expiry = escape_control_characters(notice), perf_counter() + duration

    def remove_expired_notice(self) -> bool:
        """Return whether a notice was removed."""
        if is_expired := bool(self._notice) and perf_counter() > self._notice_expiry:
            self._notice = ""
        return is_expired

    def show_message(self, lines: Sequence[str]) -> None:
        """Show `lines` over the last frame, or in an empty window. The tracker may be in use on another thread."""
        image, help_panel = self._displayed_images or (self._window.create_blank_image(), None)
        canvas = panels.MessageCanvas(image := image.copy())
        panels.draw_message(canvas, list(map(escape_control_characters, lines)), 0.5)
        self._window.show_image(image, help_panel)

    def redraw_window(self) -> None:
        if not (result := self.result):
            return
        status, toggles = self._callbacks.get_status(), self.toggles
        help_panel = render_help_panel(tuple(self._list_help_rows()), self._window.size) if toggles["help"] else None
        size = self._window.compute_fitting_size(*result.source.geometry.square_size, help_panel)
        image = self._callbacks.render_frame(self._renderer, result, size, "bgra", mirror=toggles["mirror"])
        canvas = Canvas.from_image(image)
        if status.options.skin and "skin" in self._renderer.layers:
            from facestream.gui.skin_panel import draw_skin_panels  # deferred, as skin analysis is

            draw_skin_panels(canvas, result, status.skins, toggles["mirror"], self._live)
        if toggles["timings"]:
            heading = f"{status.options.method}, frame {result.frame}"
            self.timings_panel.draw_panel(canvas, heading, status.dropped_count)
        if self._live and status.recording_seconds is not None:
            panels.draw_recording_indicator(canvas, status.recording_name, status.recording_seconds)
        if result.time - self._last_face_time > _NO_FACE_HINT_DELAY:
            panels.draw_message(canvas, [self._describe_missing_face(status)], 0.5)
        if notice := self._notice or self._describe_mode(status):
            panels.draw_message(canvas, [notice], 0.98)
        self._displayed_images = image, help_panel
        self._window.show_image(image, help_panel)

    def _describe_missing_face(self, status: RunStatus) -> str:
        if status.options.face_id is not None:
            return f"Face #{status.options.face_id} is not in view"
        return "No face in view. Face the camera, in good light." if self._live else "No face in view"

    def _describe_mode(self, status: RunStatus) -> str:
        """Return the line that stays while no notice is shown."""
        if self.toggles["pause"]:
            return "Paused. Space continues."
        if status.options.face_id is not None and not status.options.replay:
            return f"Face #{status.options.face_id} only. Tab selects the next, and then all."
        return ""
