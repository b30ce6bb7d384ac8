"""The counts of wrinkles and lesions beside each face, or the reason why there are none."""

from collections.abc import Mapping

import numpy as np

from facestream.config import MIN_RELIABLE_CONFIDENCE, MIN_SKIN_EYE_DISTANCE
from facestream.gui.panels import compute_line_height
from facestream.render.canvas import Canvas, Colour, measure_text_width
from facestream.render.overlay import BLACK, WHITE
from facestream.render.skin import COLOURS
from facestream.results import Face, FrameResult
from facestream.results.skin import Skin
from facestream.skin.marks import MAX_POSE_DIFFERENCE
from facestream.skin.regions import fit_face_transform

ADVICE_COLOUR: Colour = (255, 170, 40)
# Each obstacle to the analysis, as it is described for a file and as advice in front of a camera.
_OBSTACLE_TEXTS = {
    "small": ("Face too small", "Move closer"),
    "turned": ("Face turned", "Face the camera"),
    "dark": ("Too dark", "More light"),
    "uncertain": ("Face unclear", "Face the camera, in good light"),
    "grey": ("Acne needs colour", "Acne needs colour"),
}


def draw_skin_panels(canvas: Canvas, result: FrameResult, skins: Mapping[int, Skin], mirror: bool, live: bool) -> None:
    geometry = result.source.geometry
    width, height = geometry.display_size
    scale = (-canvas.width if mirror else canvas.width) / width, canvas.height / height
    for face in result.faces:
        lines = list_skin_lines(face, fit_face_transform(face, geometry).scale, skins.get(face.id), live)
        corners = canvas.transform_points(np.reshape(face.bounding_box, (2, 2)), scale)
        _draw_beside_face(canvas, lines, corners.real.min(), corners.real.max(), corners[0].imag)


def list_skin_lines(face: Face, eye_distance: float, skin: Skin | None, live: bool) -> list[tuple[str, Colour]]:
    """Return the text and colour of each line. `skin` is the face's latest result; `eye_distance` its present size."""
    lines = []
    if skin and skin.wrinkle_status == "ok":
        lines.append((f"Wrinkles: {len(skin.wrinkles)}", COLOURS["wrinkle"]))
    if skin and skin.acne_status == "ok":
        kinds = [lesion.kind for lesion in skin.lesions]
        lines.append((f"Inflamed: {kinds.count('inflammatory')}", COLOURS["inflammatory"]))
        lines.append((f"Pigmented: {kinds.count('hyperpigmentation')}", COLOURS["hyperpigmentation"]))
    conditions = {
        "small": eye_distance < MIN_SKIN_EYE_DISTANCE,
        "turned": abs(complex(face.yaw, face.pitch)) > MAX_POSE_DIFFERENCE,
        "dark": skin and skin.quality and "underexposed" in skin.quality.flags,
        "uncertain": face.confidence < MIN_RELIABLE_CONFIDENCE,
        "grey": skin and skin.acne_status == "no_colour",
    }
    if obstacle := next((name for name, applies in conditions.items() if applies), None):
        lines.append((_OBSTACLE_TEXTS[obstacle][live], ADVICE_COLOUR))
    return lines or [("Analysing skin", WHITE)]


def _draw_beside_face(
    canvas: Canvas, lines: list[tuple[str, Colour]], face_left: float, face_right: float, face_top: float
) -> None:
    """Draw to the right of the face, or to its left if only that side has room."""
    height = compute_line_height(canvas)
    text_width = max(measure_text_width(text, height) for text, _ in lines)
    width, panel_height, left = text_width + 2 * height, (len(lines) + 1) * height, round(face_right) + height
    if left + width > canvas.width and face_left > canvas.width - face_right:
        left = round(face_left) - height - width
    left, top = max(min(left, canvas.width - width), 0), max(min(round(face_top), canvas.height - panel_height), 0)
    canvas.fill_rectangle(left, top, width, panel_height, BLACK, 0.7)
    for index, (text, colour) in enumerate(lines):
        line_top = top + height // 2 + index * height
        canvas.draw_stroke(np.array([complex(left + 0.75 * height, line_top + height / 2)]), height / 4, colour)
        canvas.draw_text(text, left + 3 * height // 2 - 2, line_top, height, WHITE)
