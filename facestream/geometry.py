"""Points and similarity transforms.

Inside the package a point is the complex number x + iy, with y down and (0, 0) at the centre of
the top-left pixel. Rotation and scaling are then one multiplication.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.complex128]
Floats = NDArray[np.floating[Any]]
Pixels = NDArray[np.uint8]


class SimilarityTransform(NamedTuple):
    """The transform `origin + axis * point`.

    Attributes
    ----------
    origin : complex
        Translation: the image of the point 0.
    axis : complex
        The image of the unit x vector. Its modulus is the scale and its argument the clockwise rotation.

    Examples
    --------
    >>> SimilarityTransform(origin=10 + 0j, axis=2j).transform_points(1 + 0j)
    (10+2j)
    """

    origin: complex
    axis: complex

    @property
    def scale(self) -> float:
        return abs(self.axis)

    def transform_points(self, points: Any) -> Any:
        """Apply the transform to a complex number or a complex array of any shape."""
        return self.origin + self.axis * points

    def inverse_transform_points(self, points: Any) -> Any:
        """Apply the inverse transform to a complex number or a complex array of any shape."""
        return (points - self.origin) * (1 / self.axis)

    def compose_with(self, inner: "SimilarityTransform") -> "SimilarityTransform":
        """Return the transform that applies `inner` first and this transform second."""
        return SimilarityTransform(self.transform_points(inner.origin), self.axis * inner.axis)


class ShapeTemplate:
    """A reference shape of n points, with the (2, n) pseudoinverse that fits it to other points."""

    def __init__(self, points: Points) -> None:
        self.points = points
        centred = points - points.mean()
        axis_weights = centred.conj() / np.vdot(centred, centred).real
        self.pseudoinverse = np.stack(
            [1 / len(points) - points.mean() * axis_weights, axis_weights]
        )  # maps points to (origin, axis)

    def fit_transform(self, points: Points) -> SimilarityTransform:
        """Return the least-squares transform from the reference shape to `points`, shape (n,)."""
        return SimilarityTransform(*self.pseudoinverse.dot(points).tolist())


def create_grid(row_count: int, column_count: int, spacing: float, centre: complex = 0) -> Points:
    """Return a regular grid of points, shape (row_count, column_count), centred on `centre`."""
    y, x = np.indices((row_count, column_count))
    return centre + spacing * (x - (column_count - 1) / 2 + 1j * (y - (row_count - 1) / 2))


def pairs_to_points(pairs: Any) -> Points:
    """Convert (x, y) pairs, shape (..., 2), to complex points, shape (...)."""
    return np.ascontiguousarray(pairs, np.float64).view(np.complex128)[..., 0]


def points_to_pairs(points: Any) -> Floats:
    """Convert complex points, shape (...), to a new array of (x, y) pairs, shape (..., 2)."""
    return np.array(points, np.complex128, order="C")[..., None].view(np.float64)
