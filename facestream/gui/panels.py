"""The window's panels: timings, messages and the recording indicator."""

import re
from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from time import perf_counter

import numpy as np

from facestream.errors import escape_control_characters
from facestream.geometry import Pixels
from facestream.render.canvas import Canvas, Colour, measure_text_width
from facestream.render.overlay import BLACK, PALETTE, WHITE
from facestream.results import FrameResult
from facestream.timing import STAGES

GREY: Colour = (185, 190, 195)
RED: Colour = (255, 60, 50)
_HISTORY_LENGTH = 60  # frames
_MIN_LINE_HEIGHT = 11  # pixels


class MessageCanvas(Canvas):
    """Draws rectangles and text on a BGRA image without a kernel, so that it can be used while kernels compile."""

    def __init__(self, image: Pixels) -> None:
        self._image, (self.height, self.width) = image, image.shape[:2]

    def fill_mask(self, coverage: Pixels, left: int, top: int, colour: Colour, opacity: float) -> None:
        coverage = coverage[max(-top, 0) :, max(-left, 0) :]
        area = self._image[max(top, 0) :, max(left, 0) :, :3][: coverage.shape[0], : coverage.shape[1]]
        weights = coverage[: area.shape[0], : area.shape[1], None] * (opacity / 255)
        area[:] = area + (np.array(colour[::-1]) - area) * weights + 0.5


def compute_line_height(canvas: Canvas) -> int:
    return max(_MIN_LINE_HEIGHT, min(canvas.width // 40, canvas.height // 30, 32))


def draw_message(canvas: Canvas, lines: Sequence[str], vertical_position: float) -> None:
    """Draw horizontally centred lines; `vertical_position` is from 0 (top) to 1 (bottom)."""
    height = compute_line_height(canvas) * 5 // 4
    while height > _MIN_LINE_HEIGHT and max(measure_text_width(line, height) for line in lines) > canvas.width - height:
        height -= 1
    lines = [shorten_text(line, height, canvas.width - height) for line in lines]
    widths = [measure_text_width(line, height) for line in lines]
    spacing, margin = height * 5 // 4, height // 4
    box_width, box_height = max(widths) + height, spacing * (len(lines) - 1) + height + 2 * margin
    top = round(vertical_position * (canvas.height - box_height))
    canvas.fill_rectangle((canvas.width - box_width) // 2, top, box_width, box_height, BLACK, 0.72)
    for index, (line, width) in enumerate(zip(lines, widths, strict=True)):
        line_top = top + margin + index * spacing
        canvas.draw_text(line, (canvas.width - width) // 2, line_top, height, GREY if index else WHITE)


@lru_cache(maxsize=16)
def shorten_text(text: str, height: int, max_width: int) -> str:
    """Replace the middle of `text` with an ellipsis, if that is needed to fit `max_width` pixels."""
    shortened, kept_count = text, len(text) // 2
    while kept_count > 1 and measure_text_width(shortened, height) > max_width:
        kept_count -= 1
        shortened = f"{text[:kept_count]}...{text[-kept_count:]}"
    return shortened


def draw_recording_indicator(canvas: Canvas, name: str, seconds: float) -> None:
    """Draw the length of the recording and its file's `name` in the top right corner."""
    height, length = compute_line_height(canvas), f"REC {int(seconds) // 60}:{int(seconds) % 60:02}"
    length_width = measure_text_width(re.sub(r"\d", "0", length), height) + height  # constant while the digits change
    name = shorten_text(escape_control_characters(name), height, canvas.width // 2)
    left = canvas.width - measure_text_width(name, height) - length_width - 5 * height // 2
    canvas.fill_rectangle(left, 0, canvas.width - left, 2 * height, BLACK, 0.7)
    canvas.draw_stroke(np.array([complex(left + height, height)]), 0.4 * height, RED, joined=False)
    canvas.draw_text(length, left + 7 * height // 4, height // 2, height, WHITE)
    canvas.draw_text(name, left + 7 * height // 4 + length_width, height // 2, height, GREY)


class TimingsPanel:
    """Shows the frame rate, delay, dropped frames and stage times over the last _HISTORY_LENGTH frames."""

    def __init__(self) -> None:
        self._display_times: deque[float] = deque(maxlen=_HISTORY_LENGTH)
        self._durations: deque[list[float]] = deque(maxlen=_HISTORY_LENGTH)  # ms for each stage, then the delay

    def add_result(self, result: FrameResult) -> None:
        """Record the timings of `result`. Call this after its last stage has finished."""
        capture_info = result.source.capture_info
        self._display_times.append(perf_counter())
        self._durations.append([*result.timings.values(), 1000 * capture_info.delay if capture_info else 0])

    def reset_frame_rate(self) -> None:
        """Restart the frame rate measurement, for example after a pause."""
        self._display_times.clear()

    def draw_panel(self, canvas: Canvas, heading: str, dropped_count: int | None) -> None:
        times, height = self._display_times, compute_line_height(canvas)
        fps_text = f"{(len(times) - 1) / (times[-1] - times[0]):.1f}" if len(times) > 1 else "-"
        lines = [heading, f"{fps_text} frames/s" + ("" if dropped_count is None else f", {dropped_count} dropped")]
        histories = zip((*STAGES, "delay"), np.reshape(self._durations, (-1, len(STAGES) + 1)).T, strict=True)
        stages = [(name, history) for name, history in histories if history.any()]

        margin, graph_width = height // 2, 4 * height
        width = measure_text_width("contour 000.00 ms", height)
        canvas.fill_rectangle(
            0, 0, width + graph_width + 3 * margin, height * (len(lines) + len(stages) + 1), BLACK, 0.6
        )
        for index, line in enumerate(lines):
            canvas.draw_text(line, margin, margin + index * height, height, WHITE)
        for index, (name, history) in enumerate(stages, len(lines)):
            top, value = margin + index * height, f"{history.mean():.2f} ms"
            canvas.draw_text(name, margin, top, height, GREY)
            canvas.draw_text(value, margin + width - measure_text_width(value, height), top, height, WHITE)
            x = width + 2 * margin + np.arange(len(history)) * graph_width / _HISTORY_LENGTH
            canvas.draw_stroke(x + 1j * (top + height * (0.85 - 0.7 * history / history.max())), 0.5, PALETTE[0])
