"""Draws the contour likelihood as a heat map."""

import cv2
import numpy as np

from facestream.geometry import Floats, Points
from facestream.render.canvas import Canvas, Colour

LIKELIHOOD_COLOUR: Colour = (255, 70, 200)
_GRID_SIZE = 120  # cells across the heat map, before upscaling


def draw_likelihood(canvas: Canvas, points: Points, weights: Floats) -> None:
    """Draw `weights` (0 to 1) at `points`, a possibly curved grid of the same shape in canvas pixels."""
    left, top = int(points.real.min()), int(points.imag.min())
    points = points - complex(left, top)
    cell_size = max(points.real.max(), points.imag.max()) / _GRID_SIZE
    # Upsample the grid so that every cell receives a sample.
    size = [round(1.6 * abs(np.diff(points, axis=axis)).sum(axis).max() / cell_size) + 2 for axis in (1, 0)]
    x, y, dense_weights = cv2.split(
        cv2.resize(np.dstack([points.real / cell_size, points.imag / cell_size, 255 * weights]), size)
    )
    heat_map = np.zeros((_GRID_SIZE + 2, _GRID_SIZE + 2), np.uint8)
    heat_map[np.rint(y).astype(int), np.rint(x).astype(int)] = dense_weights
    side = round(cell_size * len(heat_map))
    enlarged = cv2.warpAffine(heat_map, np.array([[cell_size, 0, 0], [0, cell_size, 0]]), (side, side))
    canvas.fill_mask(np.asarray(enlarged, np.uint8), left, top, LIKELIHOOD_COLOUR, 0.85)
