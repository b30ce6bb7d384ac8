"""Runs a sequence of quantised convolutions, with a ReLU after every layer but the last.

A dense layer is a convolution whose window covers its whole input. A residual layer adds the input of the layer
before it, which must have the shape, padding and quantisation of its own output. A pooling layer has no weights.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facestream.geometry import Floats, Pixels
from facestream.inference.convolution import convolve_channel_block, store_maximum
from facestream.inference.dot_products import LANE_COUNT
from facestream.jit.compiler import jit_inner_loop, jit_shared

WEIGHTS_DIRECTORY = Path(__file__).with_name("weights")
INPUT_FIXED_POINT_SCALE = 256  # the int16 representation of an input of 1.0
CONVOLUTION, RESIDUAL, MAX_POOLING = range(3)  # the kinds of layer
_MAX_INPUT = 127

Offsets = NDArray[np.int64]
# The kernel argument for a network: (layer shapes, weights, scales), built by `tools/train/quantization.py`.
PackedNetwork = tuple[NDArray[np.int64], Pixels, Floats]


class Network:
    """A trained, quantised network.

    Parameters
    ----------
    arrays : mapping of str to ndarray
        The contents of a weights file: "layers", "weights" and "scales", and any additional arrays.

    Examples
    --------
    >>> load_bundled_network("narrow_landmarks")(np.zeros((64, 64), np.float32)).shape[:2]
    (1, 1)
    """

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self.arrays = dict(arrays)
        weights = self.arrays.pop("weights")
        buffer = np.empty(weights.size + 64, np.uint8)
        aligned = buffer[-buffer.ctypes.data % 64 :][: weights.size]  # loads across cache lines are twice as slow
        aligned[:] = weights
        self.packed: PackedNetwork = self.arrays["layers"], aligned, self.arrays["scales"]

    @property
    def stride(self) -> int:
        """The number of input rows for each output row."""
        return int(self.arrays["layers"][:, 3].prod())

    def __call__(self, inputs: Floats) -> Floats:
        """Map float32 `inputs`, shape (rows, columns[, channels]), to float32 outputs, (rows, columns, channels)."""
        return run_network(self.packed, inputs.reshape(len(inputs), -1), inputs.shape[1])


@cache
def load_bundled_network(name: str) -> Network:
    """Load and cache `weights/<name>.npz`."""
    return load_network(WEIGHTS_DIRECTORY / f"{name}.npz")


def load_network(path: Path) -> Network:
    """Load a network from an .npz weights file."""
    with np.load(path) as arrays:
        return Network(arrays)


@jit_shared
def run_network(network: PackedNetwork, inputs: Floats, column_count: int) -> Floats:
    """Kernel version of `Network.__call__`. `inputs` has shape (rows, column_count * channels)."""
    layers, weights, scales = network
    # Activations are flat and channels-last, and include the zero padding of the next layer.
    pad_y, pad_x = layers[0, 5], layers[0, 6]
    pixel_bytes = 2 * inputs.shape[1] // column_count
    row_count, column_count = len(inputs) + 2 * pad_y, column_count + 2 * pad_x
    source = previous_source = np.zeros(row_count * column_count * pixel_bytes, np.uint8)
    _quantise_inputs(
        inputs, source[(pad_y * column_count + pad_x) * pixel_bytes :].view(np.int16), column_count * pixel_bytes // 2
    )

    for layer_index in range(len(layers)):
        layer, is_last_layer = layers[layer_index], layer_index == len(layers) - 1
        channel_count = layer[0]
        window_height = layer[1]
        window_width = layer[2]
        stride_y = layer[3]
        stride_x = layer[4]
        dilation_y, dilation_x = layer[7], layer[8]
        output_rows = (row_count - dilation_y * (window_height - 1) - 1) // stride_y + 1
        output_columns = (column_count - dilation_x * (window_width - 1) - 1) // stride_x + 1
        pad_y, pad_x, item_bytes = (
            (0, 0, 4) if is_last_layer else (layers[layer_index + 1, 5], layers[layer_index + 1, 6], 1)
        )
        row_stride = (output_columns + 2 * pad_x) * channel_count * item_bytes
        target = previous_source if layer[9] == RESIDUAL else np.zeros((output_rows + 2 * pad_y) * row_stride, np.uint8)
        tap_offsets = _compute_grid_offsets(
            window_height, window_width * pixel_bytes // 4, dilation_y * column_count * pixel_bytes, 4
        )
        if dilation_x > 1:
            for tap in range(tap_offsets.size):
                tap_offsets[tap] += 4 * tap // pixel_bytes % window_width * (dilation_x - 1) * pixel_bytes
        source_offsets = _compute_grid_offsets(
            output_rows, output_columns, stride_y * column_count * pixel_bytes, stride_x * pixel_bytes
        )
        target_offsets = _compute_grid_offsets(output_rows, output_columns, row_stride, channel_count * item_bytes)
        for channel in range(0, channel_count, LANE_COUNT):
            target_start = pad_y * row_stride + (pad_x * channel_count + channel) * item_bytes
            if layer[9] == MAX_POOLING:
                window_offsets = tap_offsets[:: pixel_bytes // 4]
                _pool_channel_block(
                    source[channel:], source_offsets, window_offsets, target[target_start:], target_offsets
                )
                continue
            convolve_channel_block(
                source,
                source_offsets,
                tap_offsets,
                weights,
                scales,
                target[target_start:],
                target_offsets,
                layer_index == 0,
                is_last_layer,
            )
            weights, scales = weights[4 * LANE_COUNT * tap_offsets.size :], scales[2 * LANE_COUNT :]
        previous_source, source = source, target
        row_count = output_rows + 2 * pad_y
        column_count = output_columns + 2 * pad_x
        pixel_bytes = channel_count
    return source.view(np.float32).reshape(row_count, column_count, pixel_bytes)


@jit_shared
def _quantise_inputs(inputs: Floats, quantised: NDArray[np.int16], row_stride: int) -> None:
    """Clip `inputs` and write them as fixed point to `quantised`, whose rows are `row_stride` elements apart."""
    limit = np.float32(_MAX_INPUT)
    for y in range(len(inputs)):
        row = quantised[y * row_stride :]
        for x in range(inputs.shape[1]):
            row[x] = np.int32(min(max(inputs[y, x], -limit), limit) * np.float32(INPUT_FIXED_POINT_SCALE))


@jit_inner_loop
def _pool_channel_block(
    source: Pixels, source_offsets: Offsets, window_offsets: Offsets, target: Pixels, target_offsets: Offsets
) -> None:
    """Write the maxima of `LANE_COUNT` channels over each window. Offsets are as for `convolve_channel_block`."""
    for pixel in range(len(source_offsets)):
        for tap in range(len(window_offsets)):
            store_maximum(target, target_offsets[pixel], source, source_offsets[pixel] + window_offsets[tap])


@jit_shared
def _compute_grid_offsets(row_count: int, column_count: int, row_stride: int, column_stride: int) -> Offsets:
    """Return the flat offset of every cell of a grid, in row-major order."""
    offsets = np.empty(row_count * column_count, np.int64)
    for y in range(row_count):
        for x in range(column_count):
            offsets[np.uint64(y * column_count + x)] = y * row_stride + x * column_stride
    return offsets
