"""Draws the frame number and stage timings in the top left corner."""

from facestream.render.canvas import Canvas, measure_text_width
from facestream.render.overlay import BLACK, WHITE
from facestream.results import FrameResult

_SHOWN_STAGES = ("decode", "detect", "locate", "contour")  # the other stages run after drawing


def draw_hud(canvas: Canvas, result: FrameResult) -> None:
    rows = [(f"frame {result.frame}", f"{result.time:.2f} s")]
    rows += [(stage, f"{result.timings[stage]:.2f} ms") for stage in _SHOWN_STAGES]
    height = max(10, min(canvas.width, canvas.height) // 26)
    margin, width = height // 2, measure_text_width("frame 00000  000.00 ms", height)
    canvas.fill_rectangle(0, 0, width + 2 * margin, height * len(rows) + 2 * margin, BLACK, 0.6)
    for index, (name, value) in enumerate(rows):
        top = margin + index * height
        canvas.draw_text(name, margin, top, height, WHITE)
        canvas.draw_text(value, margin + width - measure_text_width(value, height), top, height, WHITE)
