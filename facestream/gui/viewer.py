"""Paces the display of results, and maps keys to actions."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event
from time import perf_counter, sleep
from typing import NamedTuple, Self, TypeVar

from facestream.background import run_in_background
from facestream.config import LAYERS
from facestream.errors import OutputError, escape_control_characters
from facestream.gui.callbacks import KernelLoader, ViewerCallbacks
from facestream.gui.help_panel import HelpRow
from facestream.gui.screen import Screen
from facestream.gui.window import CLOSED, Window
from facestream.jit.compiler import notify_on_compilation
from facestream.render.renderer import OverlayRenderer
from facestream.video.source import VideoSource

Result = TypeVar("Result")
COMPILATION_MESSAGE = "Compiling for this processor, once only"
_HINT_DURATION, _POLL_INTERVAL, _MAX_CLOCK_DRIFT = 10.0, 0.01, 0.1  # seconds


class KeyBinding(NamedTuple):
    help_text: str
    action: Callable[[], object]
    is_on: Callable[[], bool | None] = lambda: None  # None for a key that toggles nothing


def format_file_names(paths: Sequence[Path]) -> str:
    """Return a short list of `paths`, in which a later file with the stem of the first is given by its suffix."""
    return ", ".join(
        path.suffix if index and path.stem == paths[0].stem else path.name for index, path in enumerate(paths)
    )


class Viewer:
    """Displays results in a window, and handles its keys.

    A `live` source starts mirrored, and can be recorded; a file can be stepped through. `layers` are the overlay
    layers that start enabled. Without a display, raise `OutputError` with `error_hint` in its message.

    `request_next_camera` is called for the key C. It returns whether there is another camera to switch to.
    """

    def __init__(self, callbacks: ViewerCallbacks, layers: Iterable[str], live: bool, error_hint: str) -> None:
        self._callbacks, self._live = callbacks, live
        self.request_next_camera: Callable[[], bool] = lambda: False
        self.renderer, self._window = OverlayRenderer(set(layers)), Window(error_hint)
        self.screen = Screen(self._window, callbacks, self.renderer, live, self._list_help_rows)
        self._toggles = self.screen.toggles
        self._source: VideoSource | None = None
        self._clock_origin: float | None = None  # the `perf_counter` value at which a file's time 0 is due
        self._is_step_requested = self._has_blocked = False
        self._unhandled_keys: list[str] = []  # pressed during the latest `run_with_message`
        self._deferred_keys: list[str] = []  # those that were pressed while kernels loaded
        self._key_bindings = self._create_key_bindings()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._window.close()

    def _create_key_bindings(self) -> dict[str, KeyBinding]:
        """Return the binding of each key name, in the order of the help panel."""

        def bind_setting(name: str) -> KeyBinding:
            return KeyBinding(name, partial(self._toggle_setting, name), lambda: self._toggles[name])

        def bind_layer(layer: str) -> KeyBinding:
            if layer == "skin":
                return KeyBinding("skin analysis", self._toggle_skin, self._is_skin_shown)
            return KeyBinding(layer, partial(self._toggle_layer, layer), lambda: layer in self.renderer.layers)

        live_bindings = {
            "r": KeyBinding("record", self._toggle_recording, self._is_recording),
            "c": KeyBinding("next camera", self._switch_camera),
        }
        return {
            "space": bind_setting("pause"),
            **(live_bindings if self._live else {"right": KeyBinding("next frame", self._request_step)}),
            "s": KeyBinding("save a snapshot", self._save_snapshot),
            "tab": KeyBinding("choose a face", self._select_next_face),
            **{str(number): bind_layer(layer) for number, layer in enumerate(LAYERS, 1)},
            "e": KeyBinding("likelihood map", self._toggle_likelihood_map, lambda: self.renderer.show_likelihood),
            "m": KeyBinding(
                "paper's method", self._switch_method, lambda: self._callbacks.get_status().options.method == "paper"
            ),
            "t": bind_setting("timings"),
            "v": bind_setting("mirror"),
            "f": KeyBinding("full screen", self._window.toggle_full_screen, lambda: self._window.is_full_screen),
            "h": KeyBinding("close this help", partial(self._toggle_setting, "help")),
            "q": KeyBinding("quit", self._callbacks.cancel_run),
        }

    def _list_help_rows(self) -> list[HelpRow]:
        return [HelpRow(key.title(), text, is_on()) for key, (text, _, is_on) in self._key_bindings.items()]

    def run_with_message(
        self, message: str, function: Callable[[], Result], timeout: float | None = None, hint: str = ""
    ) -> Result:
        """Return `function()`, and show `message` while it runs, or `COMPILATION_MESSAGE` once a kernel compiles.

        With `hint`, which is a second line, the key C can interrupt it. Raises as `run_in_background` does.
        """
        compilation_event, self._unhandled_keys = Event(), []

        def should_continue() -> bool:
            keys = self._window.poll_keys()
            self._unhandled_keys += keys
            if {CLOSED, "q", "escape"} & set(keys):
                self._callbacks.cancel_run()
            elif hint and "c" in keys and self.request_next_camera():
                return False
            first_line = COMPILATION_MESSAGE if compilation_event.is_set() else message
            self.screen.show_message([first_line, hint] if hint else [first_line])
            return not self._callbacks.is_cancelled()

        with notify_on_compilation(compilation_event.set):
            return run_in_background(function, should_continue, timeout)

    def attach_source(self, source: VideoSource) -> None:
        """Title the window after `source`. The first source also sets its size."""
        self._window.set_title(escape_control_characters(source.name))
        if not self._source:
            self._window.fit_to_image(*source.geometry.square_size)
            keys = "6 skin analysis   |   R record" if self._live else "Space pause"
            self.screen.set_notice(f"H help   |   {keys}   |   Q quit", _HINT_DURATION)
        self._source = source

    def wait_until_due(self, frame_time: float) -> None:
        """Handle events until a file's frame at `frame_time` seconds is due, or the user steps to it."""
        while self._clock_origin is not None and not self.poll_events() and not self._callbacks.is_cancelled():
            if (remaining_seconds := self._clock_origin + frame_time - perf_counter()) <= 0:
                break
            sleep(min(remaining_seconds, _POLL_INTERVAL))
        origin = perf_counter() - frame_time
        if self._clock_origin is None or abs(origin - self._clock_origin) > _MAX_CLOCK_DRIFT:
            self._clock_origin = origin  # after a pause or a stall, continue at normal speed

    def poll_events(self) -> bool:
        """Handle pending keys, and block while paused. Return whether playback was paused, or waited for kernels."""
        self.handle_keys()
        has_blocked = self._has_blocked or self._toggles["pause"]
        while self._toggles["pause"] and not (self._is_step_requested or self._callbacks.is_cancelled()):
            sleep(_POLL_INTERVAL)
            self.handle_keys()
        if has_blocked:
            self._is_step_requested = self._has_blocked = False
            self.screen.timings_panel.reset_frame_rate()
        return has_blocked

    def handle_keys(self) -> None:
        """Run the action of each pending key, and redraw if anything changed."""
        keys, self._deferred_keys = self._deferred_keys + self._window.poll_keys(), []
        for key in keys:
            if key == "escape":
                key = "h" if self._toggles["help"] else "f" if self._window.is_full_screen else "q"
            if binding := self._key_bindings.get("q" if key == CLOSED else key):
                self.screen.set_notice("")
                try:
                    binding.action()
                except OutputError as error:  # the run continues
                    self.screen.set_notice(str(error))
        if self.screen.remove_expired_notice() or keys:
            self.screen.redraw_window()

    def _is_recording(self) -> bool:
        return self._callbacks.get_status().recording_seconds is not None

    def _validate_not_recording(self, subject: str) -> None:
        """Raise `OutputError` during a recording, whose metadata holds one set of options."""
        if self._is_recording():
            cause = "during a recording; R stops it" if self._live else "while outputs are written"
            raise OutputError(f"{subject} cannot change {cause}")

    def _load_kernels(self, loader: KernelLoader) -> None:
        self._has_blocked = True
        with suppress(InterruptedError):
            self.run_with_message("Loading", loader)
            self._deferred_keys += self._unhandled_keys

    def _toggle_setting(self, name: str) -> None:
        self._toggles[name] = not self._toggles[name]

    def _toggle_layer(self, layer: str) -> None:
        if layer == "mesh" and not self._callbacks.get_status().options.expressions:
            self._load_kernels(self._callbacks.start_head_fitting())
        self.renderer.layers ^= {layer}
        self.screen.set_notice(f"{layer.title()} {'on' if layer in self.renderer.layers else 'off'}")

    def _is_skin_shown(self) -> bool:
        return bool(self._callbacks.get_status().options.skin) and "skin" in self.renderer.layers

    def _toggle_skin(self) -> None:
        options, was_shown = self._callbacks.get_status().options, self._is_skin_shown()
        if options.skin and (self._is_recording() or not was_shown):
            self.renderer.layers ^= {"skin"}
            self.screen.set_notice("Skin hidden; the analysis continues for the outputs" if was_shown else "Skin shown")
            return
        self._validate_not_recording("Skin analysis")
        if options.replay:
            self.screen.set_notice("A replay has no skin analysis")
        elif was_shown:
            self._callbacks.stop_skin_analysis()
            self.renderer.layers.discard("skin")
            self.screen.set_notice("Skin analysis off")
        else:
            self._load_kernels(self._callbacks.start_skin_analysis())
            self.renderer.layers.add("skin")
            self.screen.set_notice("Skin analysis on: a measurement, not a diagnosis")

    def _toggle_likelihood_map(self) -> None:
        self.renderer.show_likelihood = not self.renderer.show_likelihood

    def _request_step(self) -> None:
        self._is_step_requested, self._toggles["pause"] = self._toggles["pause"], True

    def _switch_method(self) -> None:
        self._validate_not_recording("The method")
        self._load_kernels(self._callbacks.switch_method())
        self.screen.set_notice(f"Method: {self._callbacks.get_status().options.method}")

    def _switch_camera(self) -> None:
        self._validate_not_recording("The camera")
        if self.request_next_camera():
            self._toggles["pause"] = False
        else:
            self.screen.set_notice("There is no other camera")

    def _select_next_face(self) -> None:
        """Select the face with the next higher id, or all faces after the last."""
        self._validate_not_recording("The choice of face")
        status, result = self._callbacks.get_status(), self.screen.result
        selected_id = status.options.face_id
        face_ids = {face.id for face in (*status.unselected_faces, *(result.faces if result else ()))}
        if status.options.replay:
            self.screen.set_notice("In a replay, --face-id chooses the face")
        elif selected_id is None and len(face_ids) < 2:
            self.screen.set_notice("There is no other face to choose")
        else:
            next_ids = [face_id for face_id in face_ids if selected_id is None or face_id > selected_id]
            self._callbacks.select_face(min(next_ids, default=None))
            self.screen.set_notice("" if next_ids else "All faces")

    def _toggle_recording(self) -> None:
        if self._is_recording():
            self.screen.set_notice(f"Saved {format_file_names(self._callbacks.stop_recording()) or 'nothing'}")
        elif self._source:
            self._callbacks.start_recording(self._source)

    def _save_snapshot(self) -> None:
        if result := self.screen.result:
            size = result.source.geometry.rounded_square_size
            image = self._callbacks.render_frame(self.renderer, result, size, "bgr24", mirror=False)
            self.screen.set_notice(f"Saved {self._callbacks.save_snapshot(image).name}")
