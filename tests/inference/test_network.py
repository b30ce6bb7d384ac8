import numpy as np
import pytest

from facestream.inference.network import MAX_POOLING, RESIDUAL, WEIGHTS_DIRECTORY, Network
from tools.train.quantization import Layer, quantize_network

ARCHITECTURES = {
    "strided": [Layer(16, (4, 4), (2, 2)), Layer(32, stride=(2, 1)), Layer(16)],
    "dilated": [Layer(16, (6, 4), (4, 2)), Layer(48, (3, 1), padding=(3, 0), dilation=(3, 1))],
    "colour": [Layer(16, (4, 4), (2, 2)), Layer(32, padding=(2, 4), dilation=(2, 4))],
    "dense": [Layer(16, (4, 4), (8, 8)), Layer(32, (3, 2), padding=(0, 0), is_dense=True)],
    "residual": [
        Layer(32, (4, 4), (2, 2)),
        Layer(32, stride=(2, 2), kind=MAX_POOLING),
        *(Layer(16), Layer(32, kind=RESIDUAL)) * 2,
        Layer(16),
    ],
}


def convolve_reference(activations, layer, weight, bias):
    padded = np.pad(activations, [(layer.padding[0],) * 2, (layer.padding[1],) * 2, (0, 0)])
    window_height, window_width = np.multiply(layer.dilation, np.subtract(layer.kernel_size, 1)) + 1

    def reduce_window(y, x):
        window = padded[y : y + window_height : layer.dilation[0], x : x + window_width : layer.dilation[1]]
        return window.max((0, 1)) if layer.kind == MAX_POOLING else bias + (weight * window).sum((1, 2, 3))

    return np.array(
        [
            [reduce_window(y, x) for x in range(0, padded.shape[1] - window_width + 1, layer.stride[1])]
            for y in range(0, padded.shape[0] - window_height + 1, layer.stride[0])
        ]
    )


def compute_reference_activations(inputs, layers, weights, biases):
    """Return the output of every layer, before the ReLU."""
    activations = [inputs.astype(float)]
    for index, (layer, *parameters) in enumerate(zip(layers, weights, biases, strict=True)):
        outputs = convolve_reference(np.maximum(activations[-1], 0) if index else activations[-1], layer, *parameters)
        activations.append(outputs + np.maximum(activations[-2], 0) if layer.kind == RESIDUAL else outputs)
    return activations[1:]


def create_random_network(name):
    layers, image_channels = ARCHITECTURES[name], 3 if name == "colour" else 1
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((22, 14, image_channels), np.float32)
    input_channels = [image_channels] + [layer.channels for layer in layers[:-1]]
    shapes = [
        (layer.channels, *layer.kernel_size, channel_count)
        for layer, channel_count in zip(layers, input_channels, strict=True)
    ]
    # Residual layers share one quantisation range, so their activations must not grow by orders of magnitude.
    weights = [rng.normal(0, 0.03 if name == "residual" else 0.2, shape) for shape in shapes]
    return inputs, layers, weights, [rng.normal(0, 1, layer.channels) for layer in layers]


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_quantised_network_matches_float_reference(name):
    inputs, *network_arguments = create_random_network(name)
    *hidden, expected = compute_reference_activations(inputs, *network_arguments)
    outputs = Network(quantize_network(*network_arguments, [activations.max((0, 1)) for activations in hidden]))(inputs)
    np.testing.assert_allclose(outputs, expected, atol=0.05 * expected.std())
    assert (outputs - expected).std() < 0.012 * expected.std()


def test_activations_saturate_at_calibrated_maximum():
    inputs, layers, weights, biases = create_random_network("dilated")
    hidden = compute_reference_activations(inputs, layers, weights, biases)[0]
    expected = convolve_reference(np.clip(hidden, 0, 0.5), layers[1], weights[1], biases[1])
    np.testing.assert_allclose(
        Network(quantize_network(layers, weights, biases, [np.full(16, 0.5)]))(inputs), expected, atol=0.02
    )


def test_bundled_weights_are_smaller_than_3_mb():
    assert 0 < sum(path.stat().st_size for path in WEIGHTS_DIRECTORY.iterdir()) < 3e6
