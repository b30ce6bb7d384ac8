"""The archive of labelled photos from which all three skin networks learn."""

import pickle
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

ARCHIVE_NAME = "skin_photos.pickle"
FOCUS_POINT_COUNT = 32
# The planes of a decoded photo, after blue, green and red. A weight of 0 excludes a pixel from the loss.
WRINKLE, WRINKLE_WEIGHT, LESION, SKIN, SKIN_WEIGHT = range(3, 8)
_LINE_SIGMA = 0.0082  # in eye distances; about the error of the labelled curves
_RELATIVE_PEAK_SIGMA = 0.2  # width of a lesion's target peak, relative to the size of its box


class LabelledPhoto(NamedTuple):
    """A photo and its labels. Points are x + iy in its pixels."""

    encoded_image: bytes
    encoded_masks: bytes  # a PNG with one bit for each of WRINKLE, WRINKLE_WEIGHT, SKIN and SKIN_WEIGHT
    eye_distance: float
    fold: int
    focus_points: np.ndarray  # FOCUS_POINT_COUNT preferred centres of crops
    lesion_centres: np.ndarray = np.zeros(0, complex)
    lesion_sizes: np.ndarray = np.zeros(0)

    def decode_planes(self, eye_distance: float) -> np.ndarray:
        """Return the image and the labels, resized to `eye_distance`, as uint8 of shape (rows, columns, 8)."""
        image, masks = (
            cv2.imdecode(np.frombuffer(encoded, np.uint8), flag)
            for encoded, flag in ((self.encoded_image, cv2.IMREAD_COLOR), (self.encoded_masks, cv2.IMREAD_GRAYSCALE))
        )
        lines, wrinkle_weight, skin, skin_weight = (255 * (masks >> bit & 1) for bit in range(4))
        if lines.any():
            distances = cv2.distanceTransform(255 - lines, cv2.DIST_L2, 5) / (_LINE_SIGMA * self.eye_distance)
            lines = np.uint8(255 * np.exp(-(np.minimum(distances, 6) ** 2) / 2))
        peaks = np.zeros_like(lines)
        for centre, size in zip(self.lesion_centres, self.lesion_sizes, strict=True):
            sigma = _RELATIVE_PEAK_SIGMA * np.clip(size / self.eye_distance, 0.1, 0.26) * self.eye_distance
            top, left = (max(round(value - 4 * sigma), 0) for value in (centre.imag, centre.real))
            window = peaks[top : top + round(8 * sigma), left : left + round(8 * sigma)]
            y, x = np.indices(window.shape)
            peak = 255 * np.exp(-((abs(x + left + 1j * (y + top) - centre) / sigma) ** 2) / 2)
            np.maximum(window, np.uint8(peak), out=window)
        scale = eye_distance / self.eye_distance
        interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        planes = image, lines, wrinkle_weight, peaks, skin, skin_weight
        return np.dstack([cv2.resize(plane, None, None, scale, scale, interpolation) for plane in planes])


def encode_masks(lines: np.ndarray, wrinkle_weight: np.ndarray, skin: np.ndarray, skin_weight: np.ndarray) -> bytes:
    bits = sum(np.uint8(mask > 0) << bit for bit, mask in enumerate((lines, wrinkle_weight, skin, skin_weight)))
    return cv2.imencode(".png", bits, [cv2.IMWRITE_PNG_COMPRESSION, 6])[1].tobytes()


def write_archive(work_directory: Path, sources: dict[str, list[LabelledPhoto]]) -> None:
    (work_directory / ARCHIVE_NAME).write_bytes(pickle.dumps(sources))


def read_archive(work_directory: Path) -> dict[str, list[LabelledPhoto]]:
    return pickle.loads((work_directory / ARCHIVE_NAME).read_bytes())
