"""Validation and colour conversion of the image arrays that the public API accepts."""

from dataclasses import dataclass

import cv2
import numpy as np

from facestream.geometry import Pixels
from facestream.imaging.luma import DisplayGeometry, get_default_geometry


@dataclass(frozen=True, slots=True)
class ArrayFrame:
    """A caller's image as a frame of a video, with the members of `video.frame.Frame` that analysis needs."""

    pixels: Pixels
    rgb: bool
    index: int
    time: float

    @property
    def geometry(self) -> DisplayGeometry:
        return get_default_geometry(self.pixels.shape[1], self.pixels.shape[0])

    def convert_to_array(self) -> Pixels:
        return convert_to_bgr(self.pixels, self.rgb)


def validate_image(image: Pixels) -> None:
    """Raise `TypeError` unless `image` is a uint8 array, and `ValueError` unless it has 1, 3 or 4 channels."""
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8:
        raise TypeError(f"image must be an array of uint8, got {getattr(image, 'dtype', type(image).__name__)}")
    if not image.size or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(f"image must have shape (height, width) or (height, width, 3 or 4), got {image.shape}")


def convert_to_grey(image: Pixels, rgb: bool) -> Pixels:
    """Return `image` as grey, shape (height, width). A grey input is not copied."""
    validate_image(image)
    if image.shape[2:] in ((), (1,)):
        return image.reshape(image.shape[:2])
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY if rgb else cv2.COLOR_BGR2GRAY), np.uint8)


def convert_to_bgr(image: Pixels, rgb: bool) -> Pixels:
    """Return `image` as BGR, shape (height, width, 3). A BGR input is not copied."""
    validate_image(image)
    if image.shape[2:] in ((), (1,)):
        return np.asarray(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR), np.uint8)
    if image.shape[2] == 3 and not rgb:
        return image
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_RGBA2BGR if rgb else cv2.COLOR_BGRA2BGR), np.uint8)


def copy_as_colour(image: Pixels) -> Pixels:
    """Return a copy of `image`, with grey expanded to three channels. Channel order and alpha are preserved."""
    validate_image(image)
    image = np.atleast_3d(image)
    return np.repeat(image, 3, axis=2) if image.shape[2] == 1 else image.copy()
