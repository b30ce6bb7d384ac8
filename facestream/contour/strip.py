"""The input of an edge network: the image resampled in a strip along the predicted jaw line."""

import math

import numpy as np

from facestream.geometry import Floats, Points
from facestream.imaging.sampling import PackedImage, sample_lines, standardise_intensities
from facestream.jit.compiler import jit_kernel, jit_shared

ROW_COUNT, COLUMN_COUNT = 96, 32  # rows run along the jaw; columns cross it from inside to outside
PROFILE_COUNT = 24  # cross-sections of the jaw for which the network outputs edge logits
COLUMN_SPACING = 0.02  # between columns, in face sizes
COLUMN_OFFSETS = COLUMN_SPACING * (np.arange(COLUMN_COUNT) - (COLUMN_COUNT - 1) / 2)


def compute_spline_weights(point_count: int, knot_count: int = 17) -> Points:
    """Return weights, shape (2, point_count, knot_count), for points and tangents of a Catmull-Rom spline."""
    positions = (np.arange(point_count) + 0.5) * (knot_count - 1) / point_count
    piece, t = positions.astype(int), positions % 1
    basis = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2
    padded_knots = np.pad(np.eye(knot_count), ((1, 1), (0, 0)), "reflect", reflect_type="odd")
    powers = np.array([[t**0, t, t**2, t**3], [0 * t, t**0, 2 * t, 3 * t**2]])
    return np.einsum("dpn,pk,nkj->dnj", powers, basis, padded_knots[piece[:, None] + np.arange(4)]).astype(complex)


_ROW_WEIGHTS = compute_spline_weights(ROW_COUNT).reshape(2 * ROW_COUNT, -1).real.T.copy()
_PROFILE_WEIGHTS = compute_spline_weights(PROFILE_COUNT).reshape(2 * PROFILE_COUNT, -1)


def compute_profile_lines(jaw: Points) -> tuple[Points, Points]:
    """Return the centres and outward unit normals of the profiles on a jaw line of 17 points."""
    centre_line = _PROFILE_WEIGHTS.dot(jaw)
    tangents = centre_line[PROFILE_COUNT:]
    return centre_line[:PROFILE_COUNT], 1j * tangents / np.abs(tangents)


@jit_shared
def compute_centre_line(jaw: Points, origin: complex, axis: complex) -> Points:
    """Return the centre of each row of the strip along the first 17 points of `jaw`, and then the tangent of each.

    `jaw` is in square pixels, and the result in the local coordinates of the transform (`origin`, `axis`).
    """
    centre_line = np.empty(2 * ROW_COUNT, np.complex128)
    inverse_axis = axis.conjugate() * (1 / (axis.real**2 + axis.imag**2))
    x, y = np.zeros(2 * ROW_COUNT), np.zeros(2 * ROW_COUNT)
    for knot in range(len(_ROW_WEIGHTS)):
        point = (jaw[knot] - origin) * inverse_axis
        for row in range(2 * ROW_COUNT):
            x[row] += _ROW_WEIGHTS[knot, row] * point.real
            y[row] += _ROW_WEIGHTS[knot, row] * point.imag
    for row in range(2 * ROW_COUNT):
        centre_line[row] = complex(x[row], y[row])
    return centre_line


@jit_kernel
def sample_strip(packed_image: PackedImage, jaw: Points, origin: complex, axis: complex) -> Floats:
    """Return the standardised strip along `jaw`, float32 of shape (ROW_COUNT, COLUMN_COUNT)."""
    centre_line, lines = compute_centre_line(jaw, origin, axis), np.empty((ROW_COUNT, 2), np.complex128)
    for row in range(ROW_COUNT):
        centre, tangent = centre_line[row], centre_line[ROW_COUNT + row]
        half_width = tangent * (1j * (COLUMN_OFFSETS[-1] / math.sqrt(tangent.real**2 + tangent.imag**2 + 1e-12)))
        lines[row, 0], lines[row, 1] = centre - half_width, centre + half_width
    intensities = sample_lines(packed_image, lines, COLUMN_COUNT, origin, axis, 1.25 * COLUMN_SPACING * abs(axis))
    standardise_intensities(intensities, 4)
    return intensities
