"""Draws the overlay as SVG vectors over an embedded image."""

import base64
from collections.abc import Sequence
from html import escape

import cv2

from facestream.geometry import Pixels, Points
from facestream.render.canvas import Canvas, Colour

_MAX_COLUMN_COUNT, _GAP = 4, 4  # the gap between panels is in pixels


class SvgCanvas(Canvas):
    """Collects SVG elements. `image` is BGR, and is stretched to `size` (width, height) without resampling."""

    def __init__(self, image: Pixels, size: tuple[int, int]) -> None:
        self.width, self.height = size
        data = base64.b64encode(cv2.imencode(".png", image)[1].tobytes()).decode()
        self.elements = [
            f'<image width="{self.width}" height="{self.height}" preserveAspectRatio="none"'
            f' xlink:href="data:image/png;base64,{data}"/>'
        ]

    def draw_stroke(
        self, points: Points, radius: float, colour: Colour, opacity: float = 1, *, joined: bool = True
    ) -> None:
        if joined and len(points) > 1:
            self._add_path("M" + _format_points(points), 2 * radius, colour, opacity)
            return
        self.elements += (
            f'<circle cx="{point.real + 0.5:.2f}" cy="{point.imag + 0.5:.2f}" r="{radius:.2f}"'
            f' fill="{_format_colour(colour)}" opacity="{opacity:g}"/>'
            for point in points.tolist()
        )

    def draw_segments(self, segments: Points, colour: Colour, opacity: float) -> None:
        self._add_path("".join(f"M{_format_points(segment)}" for segment in segments), 0.5, colour, opacity)

    def fill_rectangle(self, left: int, top: int, width: int, height: int, colour: Colour, opacity: float) -> None:
        self.elements.append(
            f'<rect x="{left}" y="{top}" width="{width}" height="{height}" fill="{_format_colour(colour)}"'
            f' opacity="{opacity:g}"/>'
        )

    def draw_text(self, text: str, left: int, top: int, height: int, colour: Colour) -> None:
        self.elements.append(
            f'<text x="{left}" y="{top + 0.78 * height:.1f}" font-size="{0.85 * height:.1f}"'
            f' fill="{_format_colour(colour)}">{escape(text)}</text>'
        )

    def _add_path(self, commands: str, width: float, colour: Colour, opacity: float) -> None:
        self.elements.append(
            f'<path d="{commands}" fill="none" stroke="{_format_colour(colour)}" stroke-width="{width:.2f}"'
            f' opacity="{opacity:g}"/>'
        )


def format_document(canvases: Sequence[SvgCanvas]) -> str:
    """Return an SVG document with a panel for each of `canvases`, in rows."""
    column_count = min(len(canvases), _MAX_COLUMN_COUNT)
    width, height = max(canvas.width for canvas in canvases) + _GAP, max(canvas.height for canvas in canvases) + _GAP
    total_width, total_height = width * column_count - _GAP, height * -(-len(canvases) // column_count) - _GAP
    lines = [
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
        f' width="{total_width}" height="{total_height}" viewBox="0 0 {total_width} {total_height}"'
        ' stroke-linecap="round" stroke-linejoin="round" font-family="sans-serif">'
    ]
    for index, canvas in enumerate(canvases):
        row, column = divmod(index, column_count)
        lines.append(f'<svg x="{column * width}" y="{row * height}" width="{canvas.width}" height="{canvas.height}">')
        lines += [*canvas.elements, "</svg>"]
    return "\n".join([*lines, "</svg>\n"])


def _format_points(points: Points) -> str:
    """SVG has (0, 0) at the corner of the top-left pixel, and not at its centre."""
    return " ".join(f"{point.real + 0.5:.2f},{point.imag + 0.5:.2f}" for point in points.tolist())


def _format_colour(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"
