"""Input features of the wrinkle, acne and skin networks, and their probability maps."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from facestream.geometry import Floats, Pixels
from facestream.inference.network import load_bundled_network

CELL_SIZE = 4  # each 16 output channels of a network are the pixels of a square cell of this width
_FLARE_OFFSET = 12  # grey levels added before the logarithm, so that noise in shadows does not count as contrast
_DENSITY_TABLE = -np.log((np.arange(256, dtype=np.float32) + _FLARE_OFFSET) / np.float32(255 + _FLARE_OFFSET))


def compute_optical_density(image: Pixels) -> Floats:
    """Return -log(intensity), in which exposure and white balance are additive constants."""
    return np.asarray(cv2.LUT(image, _DENSITY_TABLE), np.float32)


def apply_triangle_blur(values: Any, width: int) -> Floats:
    """Apply a box filter twice. The cost is independent of `width`."""
    return np.asarray(cv2.blur(cv2.blur(values, (width, width)), (width, width)), np.float32)


def compute_wrinkle_features(grey: Pixels) -> Floats:
    """Return shape (height, width, 2): high-pass density, absolute and relative to its local amplitude."""
    densities = compute_optical_density(grey)
    detail = densities - apply_triangle_blur(densities, 21)
    local_amplitude = cv2.blur(abs(detail), (31, 31)) + np.float32(0.004)
    return np.asarray(cv2.merge([_compress_range(30 * detail), detail / local_amplitude]), np.float32)


def compute_acne_features(image: Pixels) -> Floats:
    """Return shape (height, width, 3): BGR, standardised about as in the network's pretraining on ImageNet."""
    return np.asarray((image - np.float32(115)) / np.float32(58), np.float32)


def compute_skin_features(image: Pixels) -> Floats:
    """Return shape (height, width, 4): darkness, redness, yellowness and high-pass density."""
    blue, green, red = cv2.split(compute_optical_density(image))
    detail = _compress_range(12 * (green - cv2.blur(green, (9, 9))))
    return np.asarray(cv2.merge([1.5 * (red - 0.6), 5 * (green - red), 5 * (blue - green), detail]), np.float32)


def _compress_range(values: Any) -> Floats:
    return np.asarray(values / np.sqrt(1 + abs(values)))


def predict_probabilities(
    network_name: str,
    compute_features: Callable[[Pixels], Floats],
    image: Pixels,
    scale: float,
    output_scale: float = 1,
) -> Floats:
    """Run a network on `image` resized by `scale`, and average its probabilities over a horizontal flip.

    The result covers `image` resized by `output_scale`. A network with several maps adds a last axis.
    """
    size, stride = image.shape[1::-1], load_bundled_network(network_name).stride
    width, height = (stride * max(round(scale * side / stride), 1) for side in size)
    features = compute_features(np.asarray(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA), np.uint8))
    direct, flipped = (run_network(network_name, inputs) for inputs in (features, cv2.flip(features, 1)))
    output_size = [round(output_scale * side) for side in size]
    return np.asarray(cv2.resize((direct + flipped[:, ::-1]) / 2, output_size), np.float32)


def run_network(network_name: str, features: Any) -> Floats:
    """Return the probabilities, shape (rows, columns, maps), with `CELL_SIZE` rows for each stride of the network."""
    height, width = features.shape[:2]
    padded = cv2.copyMakeBorder(features, 0, -height % CELL_SIZE, 0, -width % CELL_SIZE, cv2.BORDER_CONSTANT)
    cells = load_bundled_network(network_name)(np.asarray(padded, np.float32))
    logits = cells.reshape(*cells.shape[:2], -1, CELL_SIZE, CELL_SIZE).transpose(0, 3, 1, 4, 2)
    return np.asarray(
        0.5 + 0.5 * np.tanh(logits.reshape(CELL_SIZE * len(cells), -1, logits.shape[4])[:height, :width] / 2)
    )
