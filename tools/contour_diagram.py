"""Draw the contour model and the (W, V) frame as an SVG: python -m tools.contour_diagram docs/contour.svg."""

import argparse
from pathlib import Path

import numpy as np

from facestream.contour.model import FaceFrame
from facestream.geometry import SimilarityTransform, pairs_to_points
from facestream.results import Contour

WIDTH, HEIGHT = 720, 520  # pixels
# A rolled face, so that the face axes differ from the image axes.
FACE_AXES = SimilarityTransform(370 + 125j, np.exp(1j * np.radians(8)))
LOCAL_ANCHORS = np.array([-75, 75, 165j])
PARAMETERS = np.array([0, 285, -122, 175, 122, 175, -158, 158], float)
BLACK, GREY, CHIN_COLOUR, CHEEK_COLOUR = "#1f2328", "#6e7781", "#c4450c", "#0969da"


def format_line(points: list[complex] | np.ndarray, colour: str, width: float = 1.5, dashes: str = "none") -> str:
    coordinates = " ".join(f"{point.real:.1f},{point.imag:.1f}" for point in points)
    style = f'fill="none" stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dashes}"'
    return f'<polyline points="{coordinates}" {style}/>'


def format_text(position: complex, text: str, colour: str = BLACK, alignment: str = "middle") -> str:
    coordinates = f'x="{position.real:.1f}" y="{position.imag + 5:.1f}"'
    return f'<text {coordinates} fill="{colour}" text-anchor="{alignment}">{text}</text>'


def format_marker(position: complex, colour: str = BLACK) -> str:
    return f'<circle cx="{position.real:.1f}" cy="{position.imag:.1f}" r="4.5" fill="{colour}"/>'


def format_axis(start: complex, end: complex, name: str, colour: str) -> list[str]:
    direction = (end - start) / abs(end - start)
    arrowhead = end + direction * np.array([-10 - 4j, 0, -10 + 4j])
    label = format_text(end + 14 * direction, name, colour)
    return [format_line([start, end], colour), format_line(arrowhead, colour), label]


def render_diagram() -> str:
    anchors = FACE_AXES.transform_points(LOCAL_ANCHORS)
    contour = Contour(FaceFrame.from_anchors(anchors), PARAMETERS)
    origin, axis = contour.frame.axes
    curve, (a, b, c, d, e) = pairs_to_points(contour.points()), pairs_to_points(contour.end_points())
    b_index, c_index = (abs(curve - corner).argmin() for corner in (b, c))
    elements = [
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        *format_axis(20 + 20j, 80 + 20j, "x", GREY),
        *format_axis(20 + 20j, 20 + 80j, "y", GREY),
        format_text(30 + 42j, "image", GREY, "start"),
        format_line([anchors[0], origin], GREY, 1, "4 4"),
        format_line([d, e], GREY, 1, "4 4"),
        format_text((d + e) / 2 + axis * (-12 + 22j), "V = 0.15·M", GREY, "end"),
        *format_axis(origin, origin + 230 * axis, "W", BLACK),
        *format_axis(origin, origin + 350j * axis, "V", BLACK),
        format_line(curve[: b_index + 1], CHEEK_COLOUR, 3),
        format_line(curve[b_index : c_index + 1], CHIN_COLOUR, 3),
        format_line(curve[c_index:], CHEEK_COLOUR, 3),
        format_text(curve[b_index // 2] - 14, "right cheek", CHEEK_COLOUR, "end"),
        format_text(curve[-1 - b_index // 2] + 14, "left cheek", CHEEK_COLOUR, "start"),
        format_text(curve[b_index + 7] - 18, "chin", CHIN_COLOUR, "end"),
        *map(format_marker, (a, b, c, d, e)),
        *(format_marker(point, GREY) for point in (*anchors, origin)),
        format_text(anchors[0] - 18j, "eye_r", GREY),
        format_text(anchors[1] - 18j, "eye_l", GREY),
        format_text(origin - 18j, "(0, 0)", GREY),
        format_text(anchors[2] + 12, "mouth, V = M", GREY, "start"),
        format_text(a + 12 + 22j, "a = (a_w, a_v)", alignment="start"),
        format_text(b - 14, "b = (b_w, b_v)", alignment="end"),
        format_text(c + 14, "c = (c_w, c_v)", alignment="start"),
        format_text(d - 14, "d = (d_w, 0.15·M)", alignment="end"),
        format_text(e + 12 + 12j, "e = (e_w, 0.15·M)", alignment="start"),
    ]
    attributes = f'width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {attributes} font-size="15">', *elements, "</svg>\n"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.parse_args().output.write_text(render_diagram(), "utf-8")
