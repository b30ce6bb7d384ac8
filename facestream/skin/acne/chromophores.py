"""Estimates melanin and haemoglobin from the detail layer of an iterated bilateral filter (section 3.2)."""

from typing import NamedTuple

import cv2
import numpy as np

from facestream.geometry import Floats, Pixels
from facestream.skin.maps import compute_optical_density

_DIFFERENCES_TO_CHROMOPHORES = np.array([[0.176, 0.747, 1.042], [0.086, 0.352, -0.488]])  # columns: g-r, b-r, b-g
_BGR_TO_CHROMOPHORES = (_DIFFERENCES_TO_CHROMOPHORES @ [[0, 1, -1], [1, 0, -1], [1, -1, 0]]).astype(np.float32)
_CONVERGENCE_TOLERANCE, _MAX_ITERATIONS = 0.05, 12
_DOWNSCALE_FACTOR = 4  # the base layer is smooth, so it is computed at a lower resolution
_SPACE_SIGMA, _RANGE_SIGMA = 3.0, 1.2  # in downscaled pixels; in density, summed over the channels


class Chromophores(NamedTuple):
    """Concentrations relative to the surrounding skin, each of shape (height, width)."""

    melanin: Floats
    haemoglobin: Floats


def compute_chromophores(image: Pixels) -> Chromophores:
    densities, (height, width) = compute_optical_density(image), image.shape[:2]
    base = cv2.resize(
        densities, (-(-width // _DOWNSCALE_FACTOR), -(-height // _DOWNSCALE_FACTOR)), interpolation=cv2.INTER_AREA
    )
    for _ in range(_MAX_ITERATIONS):
        previous, base = base, cv2.bilateralFilter(base, 11, _RANGE_SIGMA, _SPACE_SIGMA)
        if cv2.norm(base, previous, cv2.NORM_INF) < _CONVERGENCE_TOLERANCE:
            break
    detail = cv2.subtract(densities, cv2.resize(base, (width, height)))
    return Chromophores(
        *(np.asarray(plane, np.float32) for plane in cv2.split(cv2.transform(detail, _BGR_TO_CHROMOPHORES)))
    )
