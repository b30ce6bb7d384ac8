"""Draws the overlay layers of tracked faces."""

import colorsys
from collections.abc import Collection, Iterable

import numpy as np

from facestream.config import DEFAULT_LAYERS, DEFAULT_STYLE, MIN_RELIABLE_CONFIDENCE, OverlayStyle, parse_layers
from facestream.detection import ibug
from facestream.geometry import Floats, Pixels, Points
from facestream.imaging.arrays import copy_as_colour
from facestream.render.canvas import Canvas, Colour, measure_text_width
from facestream.render.skin import draw_marks
from facestream.results import Face

# The first face ids. The colours contrast with every skin tone.
PALETTE: tuple[Colour, ...] = (
    (40, 235, 160),
    (70, 190, 255),
    (255, 120, 220),
    (255, 160, 50),
    (190, 160, 255),
    (255, 80, 80),
    (210, 255, 60),
    (150, 255, 255),
)
_GOLDEN_RATIO = (5**0.5 - 1) / 2
_DASH_COUNT, _DASH_POINT_COUNT, _GAP_POINT_COUNT = 11, 4, 3
WHITE: Colour = (255, 255, 255)
ANCHOR_COLOUR: Colour = (255, 215, 60)
BLACK: Colour = (0, 0, 0)

_OPEN_FEATURES = (ibug.BROW_R, ibug.BROW_L, ibug.NOSE_BRIDGE, ibug.NOSTRILS)
_CLOSED_FEATURES = (ibug.EYE_R, ibug.EYE_L, ibug.OUTER_LIPS, ibug.INNER_LIPS)


def draw(
    image: Pixels,
    faces: Face | Iterable[Face],
    *,
    layers: str | Iterable[str] = DEFAULT_LAYERS,
    color: Colour | None = None,
    line_width: float | None = None,
    rgb: bool = False,
) -> Pixels:
    """Draw faces on a copy of an image.

    Parameters
    ----------
    image : ndarray of uint8, shape (height, width, 3) or (height, width)
        A BGR or greyscale image. It is not modified.
    faces : Face or iterable of Face
        In pixels of `image`.
    layers : str or iterable of str
        Any of "contour", "points", "anchors", "features", "label", "skin" and "mesh". A string is as for the
        command: names separated by commas, "all" or "none".
    color : (int, int, int), optional
        The contour's red, green and blue, from 0 to 255. By default it follows the face's id.
    line_width : float, optional
        The contour's width in pixels, from 0.1 to 100. By default it follows the face's size.
    rgb : bool
        Whether the channel order of `image`, and of the result, is RGB.

    Returns
    -------
    ndarray of uint8, shape (height, width, 3)

    Raises
    ------
    TypeError
        If `image` is not an array of uint8.
    ValueError
        If `layers` has an unknown name, an option is out of range, or `image` has another shape.

    Examples
    --------
    >>> annotated = draw(image, Tracker().update(image), layers=["contour", "label"])
    """
    annotated, faces = copy_as_colour(image), [faces] if isinstance(faces, Face) else faces
    draw_faces(Canvas.from_image(annotated, rgb), faces, parse_layers(layers), style=OverlayStyle(color, line_width))
    return annotated


def get_face_colour(face_id: int) -> Colour:
    """Return the colour of a face id. After `PALETTE`, hues advance by the golden ratio, so that none repeats."""
    if face_id < len(PALETTE):
        return PALETTE[face_id]
    red, green, blue = colorsys.hsv_to_rgb(face_id * _GOLDEN_RATIO % 1, 0.65, 255)
    return round(red), round(green), round(blue)


def draw_faces(
    canvas: Canvas,
    faces: Iterable[Face],
    layers: Collection[str],
    scale: tuple[float, float] = (1, 1),
    style: OverlayStyle = DEFAULT_STYLE,
) -> None:
    """Draw `layers` of each face in place. `scale` is as for `Canvas.transform_points`."""

    def to_canvas(pairs: Floats) -> Points:
        return canvas.transform_points(pairs, scale)

    faces = list(faces)
    for face in faces:
        colour, face_size = style.color or get_face_colour(face.id), face.size * scale[1]
        radius = style.line_width / 2 if style.line_width else max(0.5, 0.016 * face_size)
        if "mesh" in layers and face.has_landmarks:
            from facestream.render.mesh import draw_mesh  # deferred, so that other layers start sooner

            draw_mesh(canvas, face, colour, scale)
        if "skin" in layers:
            draw_marks(canvas, face.marks, face_size, scale)
        if "features" in layers and face.has_landmarks:
            landmarks = to_canvas(face.landmarks)
            lines = [landmarks[part] for part in _OPEN_FEATURES]
            for line in lines + [np.append(landmarks[part], landmarks[part.start]) for part in _CLOSED_FEATURES]:
                canvas.draw_stroke(line, 0.5 * radius, WHITE, 0.8)
        if "contour" in layers:
            curve = to_canvas(face.contour.points())
            for stroke in [curve] if face.confidence >= MIN_RELIABLE_CONFIDENCE else _split_into_dashes(curve):
                _draw_outlined_stroke(canvas, stroke, radius, colour, joined=True)
        if "points" in layers:
            _draw_outlined_stroke(canvas, to_canvas(face.contour.end_points()), 2.2 * radius, WHITE, joined=False)
        if "anchors" in layers:
            _draw_outlined_stroke(
                canvas,
                to_canvas(np.array([face.eye_r, face.eye_l, face.mouth])),
                1.8 * radius,
                ANCHOR_COLOUR,
                joined=False,
            )
        if "label" in layers or (len(faces) > 1 and "contour" in layers):
            text = f"#{face.id}  {face.confidence:.2f}" if "label" in layers else f"#{face.id}"
            _draw_label(canvas, text, to_canvas(face.contour.points()), face_size, colour)


def _draw_label(canvas: Canvas, text: str, curve: Points, face_size: float, colour: Colour) -> None:
    """Draw `text` below `curve`, inside the canvas."""
    height = max(11, min(round(0.28 * face_size), max(canvas.width, canvas.height) // 36))
    width = measure_text_width(text, height)
    left = max(min(round((curve.real.min() + curve.real.max() - width) / 2), canvas.width - width), 0)
    top = max(min(round(curve.imag.max() + 0.15 * face_size), canvas.height - height), 0)
    canvas.fill_rectangle(left - height // 4, top, width + height // 2, height, BLACK, 0.6)
    canvas.draw_text(text, left, top, height, colour)


def _split_into_dashes(curve: Points) -> Points:
    """Return equally long dashes along `curve`, shape (`_DASH_COUNT`, `_DASH_POINT_COUNT`)."""
    lengths = np.r_[0, abs(np.diff(curve)).cumsum()]
    steps = np.arange(_DASH_COUNT)[:, None] * (_DASH_POINT_COUNT + _GAP_POINT_COUNT) + np.arange(_DASH_POINT_COUNT)
    return np.asarray(np.interp(steps * lengths[-1] / steps.max(), lengths, curve), complex)


def _draw_outlined_stroke(canvas: Canvas, points: Points, radius: float, colour: Colour, *, joined: bool) -> None:
    """Draw a stroke over a translucent black outline, which keeps it visible on a bright background."""
    canvas.draw_stroke(points, 1.3 * radius + 0.5, BLACK, 0.3, joined=joined)
    canvas.draw_stroke(points, radius, colour, joined=joined)
