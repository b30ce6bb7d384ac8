"""The kernels against integer arithmetic in NumPy. Every instruction set must give the same bits."""

import os
import subprocess
import sys

import numpy as np
import pytest
from llvmlite import binding
from numpy.lib.stride_tricks import sliding_window_view

from facestream.inference.dot_products import LANE_COUNT
from facestream.inference.network import INPUT_FIXED_POINT_SCALE, Network
from tools.train.quantization import Layer, describe_layers

# The pixel counts include whole blocks, remainders and a single pixel.
LAYERS = [
    Layer(32, (4, 4), (2, 2)),
    Layer(16, stride=(2, 1)),
    Layer(48, padding=(2, 3), dilation=(2, 3)),
    Layer(32, (6, 7), padding=(0, 0)),
]


def draw_weights(rng, shape, is_first_layer):
    """Return integers over the whole range that the quantiser allows, with the extreme sums in two channels."""
    if is_first_layer:
        return rng.integers(-1023, 1024, shape, np.int16)
    pairs = rng.integers(-127, 128, shape).reshape(shape[0], -1, 2)
    pairs[abs(pairs.sum(2)) > 128] //= 2
    pairs[0], pairs[1] = (127, 1), (-1, -127)
    return pairs.reshape(shape).astype(np.int8)


def compute_sums(activations, layer, weights):
    padded = np.pad(activations, [(layer.padding[0],) * 2, (layer.padding[1],) * 2, (0, 0)])
    windows = sliding_window_view(padded, np.multiply(layer.dilation, np.subtract(layer.kernel_size, 1)) + 1, (0, 1))
    windows = windows[:: layer.stride[0], :: layer.stride[1], :, :: layer.dilation[0], :: layer.dilation[1]]
    return np.einsum("yxirc,orci->yxo", windows, weights.astype(np.int64))


def create_integer_network(layer_count):
    """Return a weights file's arrays, inputs and expected outputs. Gains are powers of two, so nothing is rounded."""
    rng = np.random.default_rng(0)
    activations = rng.integers(-2000, 2000, (22, 14, 1))
    inputs = np.float32(activations / INPUT_FIXED_POINT_SCALE)
    words, scales = [], []
    for index, layer in enumerate(LAYERS[:layer_count]):
        weights = draw_weights(rng, (layer.channels, *layer.kernel_size, activations.shape[2]), index == 0)
        sums = np.float32(compute_sums(activations, layer, weights))
        gain = np.float32(2.0 ** np.round(np.log2(150 / np.median(abs(sums)))))  # saturates at both 0 and 255
        biases = np.float32(rng.normal(0, 20, layer.channels))
        outputs = sums * gain + biases
        activations = outputs.clip(0, 255).astype(np.int64)
        blocks = weights.reshape(layer.channels // LANE_COUNT, LANE_COUNT, -1).view(np.uint32)
        words.append(blocks.swapaxes(1, 2).ravel().view(np.uint8))
        scales += [np.r_[np.full(LANE_COUNT, gain), block] for block in biases.reshape(-1, LANE_COUNT)]
    layers = describe_layers(LAYERS[:layer_count])
    return {"layers": layers, "weights": np.concatenate(words), "scales": np.concatenate(scales)}, inputs, outputs


@pytest.mark.parametrize("layer_count", range(1, len(LAYERS) + 1))
def test_outputs_equal_integer_reference(layer_count):
    arrays, inputs, expected = create_integer_network(layer_count)
    np.testing.assert_array_equal(Network(arrays)(inputs), expected)


@pytest.mark.parametrize("cpu_features", ["", "+avx2", "+avx2,+avxvnni"])
def test_fallback_instruction_sets_equal_integer_reference(tmp_path, cpu_features):
    if not all(binding.get_host_cpu_features().get(name[1:]) for name in cpu_features.split(",") if name):
        pytest.skip(f"the host CPU lacks {cpu_features}")
    arrays, inputs, expected = create_integer_network(len(LAYERS))
    np.savez(tmp_path / "in.npz", inputs=inputs, **arrays)
    script = "import numpy; from facestream.inference.network import Network; arrays = numpy.load('in.npz');"
    script += "numpy.save('out.npy', Network(arrays)(arrays['inputs']))"
    numba_environment = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": cpu_features,
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | numba_environment, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected)
