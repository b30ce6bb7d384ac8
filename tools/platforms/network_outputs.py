"""Write every bundled network's outputs for seeded inputs to outputs.npz in the working directory."""

import numpy as np

from facestream.inference.network import MAX_POOLING, WEIGHTS_DIRECTORY, load_network

INPUT_SIZE = 131  # larger than any network's window, and odd, so that layers end with a partial block of pixels

outputs = {}
for path in sorted(WEIGHTS_DIRECTORY.glob("*.npz")):
    with np.load(path) as arrays:
        if "layers" not in arrays:
            continue
    network = load_network(path)
    layers, weights, _ = network.packed
    weights_per_input = layers[:, :3].prod(1) * (layers[:, 9] != MAX_POOLING)
    input_channel_count = (weights.size - weights_per_input[1:] @ layers[:-1, 0]) // (2 * weights_per_input[0])
    integers = np.random.default_rng(0).integers(-1000, 1000, (INPUT_SIZE, INPUT_SIZE, input_channel_count))
    outputs[path.stem] = network(np.float32(integers / 256))
np.savez("outputs.npz", **outputs)
