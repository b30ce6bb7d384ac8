"""The list of keys, which is shown beside the frame so that it covers no face."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from facestream.geometry import Pixels
from facestream.gui.panels import GREY
from facestream.render.canvas import Canvas, measure_text_width
from facestream.render.overlay import PALETTE, WHITE

BACKGROUND_LEVEL = 32
_MAX_WIDTH_FRACTION = 0.36  # of the window
_MAX_LINE_HEIGHT, _MIN_LINE_HEIGHT, _LINE_SPACING = 26, 8, 1.15


class HelpRow(NamedTuple):
    key: str
    text: str
    is_on: bool | None  # None for a key that toggles nothing


@lru_cache(maxsize=1)
def render_help_panel(rows: tuple[HelpRow, ...], window_size: tuple[int, int]) -> Pixels:
    """Return a BGRA image as high as the window, with the largest text that fits."""
    columns = [row.key for row in rows], [row.text for row in rows], ["off"]
    window_width, window_height = window_size
    max_height = min(_MAX_LINE_HEIGHT, int(window_height / (len(rows) + 1) / _LINE_SPACING))
    for height in range(max(max_height, _MIN_LINE_HEIGHT), _MIN_LINE_HEIGHT - 1, -1):
        widths = [max(measure_text_width(cell, height) for cell in column) + height * 2 // 3 for column in columns]
        lefts = np.cumsum([height * 2 // 3, *widths]).tolist()
        if lefts[-1] <= _MAX_WIDTH_FRACTION * window_width:
            break
    image = np.full((window_height, lefts[-1], 4), BACKGROUND_LEVEL, np.uint8)
    canvas, spacing = Canvas.from_image(image), min(window_height / (len(rows) + 1), 1.4 * height)
    for index, row in enumerate(rows):
        top = round((window_height - len(rows) * spacing) / 2 + index * spacing)
        canvas.draw_text(row.key, lefts[0], top, height, WHITE)
        canvas.draw_text(row.text, lefts[1], top, height, GREY if row.is_on is False else WHITE)
        if row.is_on is not None:
            canvas.draw_text("on" if row.is_on else "off", lefts[2], top, height, PALETTE[0] if row.is_on else GREY)
    return image
