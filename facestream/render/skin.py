"""Draws wrinkles, lesions and chromophore maps."""

from collections.abc import Iterable

import numpy as np

from facestream.geometry import Floats, Pixels
from facestream.imaging.arrays import copy_as_colour
from facestream.render.canvas import Canvas, Colour, measure_text_width
from facestream.results.skin import Mark, Skin, build_marks

COLOURS: dict[str, Colour] = {
    "wrinkle": (0, 225, 255),
    "inflammatory": (130, 255, 60),
    "hyperpigmentation": (70, 90, 255),
}
_OUTLINE_COLOUR = _TEXT_COLOUR = (255, 255, 255)
_FLAG_COLOUR = (255, 170, 40)
_LEGEND_LINE_COUNT = 36  # lines of text that would fill the shorter side of the image
# Optical density in blue, green and red for a unit concentration of each chromophore.
_DISPLAY_DENSITIES = {"melanin": (7.0, 4.5, 2.5), "haemoglobin": (11.0, 16.0, 2.0)}


def draw_skin(image: Pixels, skins: Skin | Iterable[Skin], *, rgb: bool = False, legend: bool = True) -> Pixels:
    """Draw wrinkles in cyan, inflammatory lesions in green and hyperpigmentation in blue.

    Parameters
    ----------
    image : ndarray of uint8, shape (height, width, 3) or (height, width)
        The BGR or greyscale image that was analysed. It is not modified.
    skins : Skin or iterable of Skin
    rgb : bool
        Whether the channel order of `image`, and of the result, is RGB.
    legend : bool
        Whether to add a legend with the totals, and the outline of the examined skin in white.

    Returns
    -------
    ndarray of uint8, shape (height, width, 3)

    Raises
    ------
    TypeError
        If `image` is not an array of uint8.
    ValueError
        If `image` has another shape.

    Examples
    --------
    >>> annotated = draw_skin(image, analyse_skin(image))
    """
    annotated = copy_as_colour(image)
    canvas, skins = Canvas.from_image(annotated, rgb), [skins] if isinstance(skins, Skin) else list(skins)
    for skin in skins:
        eye_distance = skin.eye_distance or 0.3 * max(image.shape)
        for outline in skin.examined_outlines if legend else ():
            points = canvas.transform_points(np.r_[outline, outline[:1]], (1, 1))
            canvas.draw_stroke(points, max(0.4, 0.0025 * eye_distance), _OUTLINE_COLOUR, 0.55)
        draw_marks(canvas, build_marks(skin), eye_distance)
    if legend:
        _draw_legend(canvas, list_legend_entries(skins))
    return annotated


def list_legend_entries(skins: list[Skin]) -> list[tuple[Colour, str]]:
    """Return the colour and the text of each line of the legend. Totals are summed over `skins`."""
    entries = []
    if any(skin.wrinkle_status == "ok" for skin in skins):
        lengths = [wrinkle.length for skin in skins for wrinkle in skin.wrinkles]
        total = f"{sum(lengths):.1f} eye distances" if skins[0].eye_distance else f"{sum(lengths):.0f} px"
        entries.append((COLOURS["wrinkle"], f"Wrinkles: {len(lengths)} ({total})"))
    if any(skin.acne_status == "ok" for skin in skins):
        kinds = [lesion.kind for skin in skins for lesion in skin.lesions]
        entries.append((COLOURS["inflammatory"], f"Inflamed: {kinds.count('inflammatory')}"))
        entries.append((COLOURS["hyperpigmentation"], f"Pigmented: {kinds.count('hyperpigmentation')}"))
    if flags := sorted({flag for skin in skins if skin.quality for flag in skin.quality.flags}):
        return [*entries, (_OUTLINE_COLOUR, "Examined skin"), (_FLAG_COLOUR, ", ".join(flags).replace("_", " "))]
    return [*entries, (_OUTLINE_COLOUR, "Examined skin")] if entries else []


def _draw_legend(canvas: Canvas, entries: list[tuple[Colour, str]]) -> None:
    """Draw `entries` in the bottom left corner, unless they would cover more than a third of the height."""
    height = max(min(canvas.width, canvas.height) // _LEGEND_LINE_COUNT, 11)
    top = canvas.height - (len(entries) + 1) * height
    if entries and 3 * top >= 2 * canvas.height:
        width = 3 * height + max(measure_text_width(text, height) for _, text in entries)
        canvas.fill_rectangle(0, top, width, canvas.height - top, (0, 0, 0), 0.65)
        for index, (colour, text) in enumerate(entries):
            y = top + height // 2 + index * height
            canvas.fill_rectangle(height // 2, y + height // 3, height, height // 3, colour, 1)
            canvas.draw_text(text, 2 * height, y, height, _TEXT_COLOUR)


def draw_marks(canvas: Canvas, marks: Iterable[Mark], eye_distance: float, scale: tuple[float, float] = (1, 1)) -> None:
    """Draw `marks` in place. `eye_distance` is in canvas pixels; `scale` is as for `Canvas.transform_points`."""
    for kind, points in marks:
        canvas.draw_stroke(canvas.transform_points(points, scale), max(0.5, 0.0035 * eye_distance), COLOURS[kind], 0.85)


def render_chromophore_map(name: str, concentrations: Floats) -> Pixels:
    """Render a chromophore map as BGR: light grey at 0, and the chromophore's colour above it."""
    return np.minimum(220 * np.exp(-np.maximum(concentrations, -1)[..., None] * _DISPLAY_DENSITIES[name]), 255).astype(
        np.uint8
    )
