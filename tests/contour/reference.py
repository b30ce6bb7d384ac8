"""Straightforward reference implementations of the contour and its likelihood."""

import numpy as np
from scipy.ndimage import map_coordinates


def sample_chin_piece(tip, end, point_count):
    t = np.linspace(0, 1, point_count)
    return tip + t * (end - tip).real + 1j * t * t * (end - tip).imag


def sample_cheek_piece(tip, start, end, point_count):
    axis = (tip + start) / abs(tip + start)
    (y0, x0), (y1, x1) = ((point.real, point.imag) for point in (start / axis, end / axis))
    if x0 * x1 < 0 or abs(x1) <= abs(x0):
        return np.linspace(start, end, point_count)
    x = np.linspace(x0, x1, point_count)
    return axis * (y0 + (y1 - y0) * (x * x - x0 * x0) / (x1 * x1 - x0 * x0) + 1j * x)


def sample_pieces(parameters, cheek_v, point_counts):
    a, b, c = parameters[0:6:2] + 1j * parameters[1:6:2]
    d, e = parameters[6:] + 1j * cheek_v
    chin = [sample_chin_piece(a, b, point_counts[0]), sample_chin_piece(a, c, point_counts[1])]
    return [*chin, sample_cheek_piece(a, b, d, point_counts[2]), sample_cheek_piece(a, c, e, point_counts[3])]


def compute_mean_along_contour(field, origin, parameters, cheek_v, segment_counts):
    """Return the mean of `field` along the contour, whose (W, V) origin is at the pixel `origin`."""
    sampled_pieces = sample_pieces(parameters, cheek_v, 2 * segment_counts + 1)
    midpoints = origin + np.concatenate([points[1::2] for points in sampled_pieces])
    lengths = np.concatenate([abs(np.diff(points[::2])) for points in sampled_pieces])
    return np.average(map_coordinates(field, [midpoints.imag, midpoints.real], order=1), weights=lengths)
