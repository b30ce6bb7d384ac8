"""Luma images, and sampling from them in upright, square-pixel coordinates."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import cv2
import numpy as np

from facestream.geometry import Floats, Pixels, Points, SimilarityTransform, create_grid
from facestream.imaging.sampling import PackedImage, compute_block_means, sample_lines


@dataclass(frozen=True)
class DisplayGeometry:
    """The mapping between the three coordinate systems of a frame.

    *Stored* coordinates are the decoder's. *Display* coordinates are stored coordinates after rotation
    and mirroring; all results use them. *Square* coordinates are display coordinates with x multiplied
    by `display_pixel_aspect`, so that faces are undistorted; detection and tracking use them.
    """

    stored_width: int
    stored_height: int
    quarter_turns: int = 0  # anticlockwise
    mirrored: bool = False  # horizontally, after the rotation
    pixel_aspect: float = 1.0  # width over height of a stored pixel

    @property
    def display_size(self) -> tuple[int, int]:
        """(width, height) in display pixels."""
        size = self.stored_width, self.stored_height
        return size[::-1] if self.quarter_turns % 2 else size

    @cached_property
    def display_pixel_aspect(self) -> float:
        """Width over height of a display pixel."""
        return 1 / self.pixel_aspect if self.quarter_turns % 2 else self.pixel_aspect

    @cached_property
    def square_size(self) -> tuple[float, float]:
        width, height = self.display_size
        return width * self.display_pixel_aspect, height

    @property
    def rounded_square_size(self) -> tuple[int, int]:
        return round(self.square_size[0]), round(self.square_size[1])

    @cached_property
    def square_to_stored_map(self) -> tuple[complex, complex, complex]:
        """The stored position of square (0, 0), and the stored vectors of one square pixel right and down."""
        width, height = self.display_size
        rotation = 1j**self.quarter_turns
        right, down = (-rotation if self.mirrored else rotation), 1j * rotation
        centre = complex(self.stored_width - 1, self.stored_height - 1) / 2
        return centre - right * (width - 1) / 2 - down * (height - 1) / 2, right / self.display_pixel_aspect, down

    def display_to_square(self, points: Any) -> Any:
        return points if self.display_pixel_aspect == 1 else points.real * self.display_pixel_aspect + 1j * points.imag

    def square_to_display(self, points: Any) -> Any:
        return points if self.display_pixel_aspect == 1 else points.real / self.display_pixel_aspect + 1j * points.imag

    def orient_image(self, stored_image: Pixels) -> Pixels:
        """Rotate and mirror a stored image to its display orientation. Returns a view, not a copy."""
        rotated = np.rot90(stored_image, self.quarter_turns) if self.quarter_turns else stored_image
        return rotated[:, ::-1] if self.mirrored else rotated


@lru_cache(maxsize=16)
def get_default_geometry(width: int, height: int) -> DisplayGeometry:
    """Return the cached geometry of an upright image with square pixels."""
    return DisplayGeometry(width, height)


class LumaImage:
    """A read-only image from which intensities are sampled in square coordinates.

    Parameters
    ----------
    pixels : ndarray of uint8, shape (height, width) or (height, width, channels)
        Grey, BGR or BGRA; colour is converted to grey only where it is sampled. With `geometry`,
        rows may be padded beyond `geometry.stored_width`.
    geometry : DisplayGeometry, optional
        By default upright, with square pixels.
    rgb : bool
        Whether the channel order is RGB(A).
    """

    __slots__ = ("geometry", "packed", "plane")

    def __init__(self, pixels: Pixels, geometry: DisplayGeometry | None = None, rgb: bool = False) -> None:
        self.geometry = geometry = geometry or get_default_geometry(pixels.shape[1], pixels.shape[0])
        # Always 2-D, contiguous and read-only, so that each kernel has one signature.
        self.plane = plane = np.ascontiguousarray(pixels).reshape(len(pixels), -1)
        plane.setflags(write=False)
        channel_count = pixels.shape[2] if pixels.ndim == 3 else 1
        origin, right, down = geometry.square_to_stored_map
        self.packed: PackedImage = plane, geometry.stored_width, channel_count, 0 if rgb else 2, origin, right, down

    def sample_grid(self, points: Points, transform: SimilarityTransform, spacing: float) -> Floats:
        """Sample intensities bilinearly. Positions outside the image take the nearest border pixel.

        Parameters
        ----------
        points : complex ndarray, shape (rows, columns)
            The points of each row must be collinear and evenly spaced.
        transform : SimilarityTransform
            From `points` to square pixels.
        spacing : float
            Distance between adjacent samples in pixels. The image is box-filtered to it, to prevent aliasing.

        Returns
        -------
        ndarray of float32, shape (rows, columns)
            Intensities from 0 to 255.
        """
        return sample_lines(self.packed, points, points.shape[1], *transform, float(spacing))

    def extract_tile(self, downscale: int, left: int, top: int, width: int, height: int) -> Floats:
        """Return a rectangle, shape (height, width), of the image reduced by the factor `downscale`."""
        geometry = self.geometry
        if geometry.quarter_turns or geometry.mirrored or geometry.display_pixel_aspect != 1:
            level_transform = SimilarityTransform(
                downscale * complex(left, top) + (downscale - 1) * (0.5 + 0.5j), complex(downscale)
            )
            return self.sample_grid(_get_pixel_grid(width, height), level_transform, downscale)
        # Fast path: every sample coincides with a block, so no interpolation is needed.
        column_count, row_count = geometry.stored_width // downscale, geometry.stored_height // downscale
        x, y = min(max(left, 0), column_count - 1), min(max(top, 0), row_count - 1)
        inner_width, inner_height = min(left + width, column_count) - x, min(top + height, row_count) - y
        means = compute_block_means(self.packed, downscale, x, y, inner_width, inner_height).reshape(
            inner_height, inner_width
        )
        margins = y - top, top + height - y - inner_height, x - left, left + width - x - inner_width
        return np.asarray(cv2.copyMakeBorder(means, *margins, cv2.BORDER_REPLICATE), np.float32)


@lru_cache(maxsize=8)
def _get_pixel_grid(width: int, height: int) -> Points:
    return create_grid(height, width, 1, centre=complex(width - 1, height - 1) / 2)
