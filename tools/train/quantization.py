"""Convert a network's floating-point weights into the integers of a weights file."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facestream.inference.convolution import MAX_ACTIVATION
from facestream.inference.dot_products import LANE_COUNT
from facestream.inference.network import CONVOLUTION, INPUT_FIXED_POINT_SCALE, MAX_POOLING, RESIDUAL


class Layer(NamedTuple):
    """The shape of a convolution. Pairs are (rows, columns)."""

    channels: int  # of the output; a multiple of 16
    kernel_size: tuple[int, int] = (3, 3)  # in a first layer, its width times the input channels must be even
    stride: tuple[int, int] = (1, 1)
    padding: tuple[int, int] = (1, 1)
    dilation: tuple[int, int] = (1, 1)
    is_dense: bool = False  # the output has one pixel, so training may use a matrix product
    kind: int = CONVOLUTION


def make_dense_layer(channels: int, input_size: int = 1) -> Layer:
    """Return a fully connected layer over an input of `input_size` by `input_size` pixels."""
    return Layer(channels, (input_size, input_size), padding=(0, 0), is_dense=True)


def describe_layers(layers: Sequence[Layer]) -> np.ndarray:
    """Return the `layers` array of a weights file."""
    shapes = [
        [layer.channels, *layer.kernel_size, *layer.stride, *layer.padding, *layer.dilation, layer.kind]
        for layer in layers
    ]
    return np.array(shapes, np.int64)


def _share_maxima(layers: Sequence[Layer], maxima: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Give the output of each residual or pooling layer the same range as the activations that it passes on."""
    groups: list[int] = []
    for index, layer in enumerate(layers[:-1]):
        groups.append(index if layer.kind == CONVOLUTION else groups[-2 if layer.kind == RESIDUAL else -1])
    return [np.max([maxima[index] for index in np.flatnonzero(np.equal(groups, group))], 0) for group in groups]


def quantize_network(
    layers: Sequence[Layer], weights: Sequence[np.ndarray], biases: Sequence[np.ndarray], maxima: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    """Return the arrays of a weights file, from `weights` of shape (outputs, rows, columns, inputs).

    `maxima` holds the largest activation that each channel of each hidden layer must represent. The weight and
    the bias of a pooling layer are ignored.
    """
    maxima = _share_maxima(layers, maxima)
    units = [1 / INPUT_FIXED_POINT_SCALE, *(np.maximum(maximum, 0.01) / MAX_ACTIVATION for maximum in maxima), 1.0]
    words, scales = [], []
    for index, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        if layers[index].kind == MAX_POOLING:
            continue
        matrix = (np.float64(weight) * units[index]).reshape(len(weight), -1)
        # No sum may overflow: neither a first layer's in 32 bits, nor that of two adjacent products in AVX2's 16.
        dtype, max_weight = (np.int8, 127) if index else (np.int16, 1023)
        pair_sums = matrix.reshape(len(matrix), -1, 2).sum(2)
        steps = abs(np.c_[matrix, pair_sums]).max(1) / max_weight + 1e-30
        integers = np.rint(matrix / steps[:, None]).astype(dtype, order="C").view(np.uint32)
        words.append(integers.reshape(-1, LANE_COUNT, integers.shape[1]).swapaxes(1, 2).ravel())
        rounding = 0.5 if index < len(maxima) else 0
        gains_and_biases = np.stack([steps / units[index + 1], bias / units[index + 1] + rounding])
        scales.append(gains_and_biases.reshape(2, -1, LANE_COUNT).swapaxes(0, 1).ravel())
    return {
        "layers": describe_layers(layers),
        "weights": np.concatenate(words).view(np.uint8),
        "scales": np.concatenate(scales).astype(np.float32),
    }
