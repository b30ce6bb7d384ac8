"""Converts a weights file back into a trainable model, so that training can start from a bundled network."""

from collections.abc import Sequence

import numpy as np
import torch

from facestream.inference.dot_products import LANE_COUNT
from facestream.inference.network import INPUT_FIXED_POINT_SCALE, WEIGHTS_DIRECTORY
from tools.train.model import Model
from tools.train.quantization import Layer, describe_layers

ROW_NORM = 1.5  # of a hidden layer's weights; batch norm removes it, but it sets the effective learning rate


@torch.no_grad()
def load_bundled_model(name: str, layers: Sequence[Layer], inputs: torch.Tensor) -> Model:
    """Return the bundled network `name` as a model, or a new model if that is absent or has other `layers`.

    `inputs`, shape (batch, rows, columns), give the batch norms their statistics.
    """
    model, path = Model(layers), WEIGHTS_DIRECTORY / f"{name}.npz"
    if not path.exists() or not np.array_equal((arrays := np.load(path))["layers"], describe_layers(layers)):
        return model
    weights, scales, input_units, features = (
        arrays["weights"],
        arrays["scales"],
        INPUT_FIXED_POINT_SCALE,
        inputs[:, None],
    )
    for index, (layer, block) in enumerate(zip(layers, model, strict=True)):
        dtype = np.dtype(np.int8 if index else np.int16)
        words, weights = np.split(weights, [block.matrix.numel() * dtype.itemsize])
        words = words.view(np.uint32).reshape(layer.channels // LANE_COUNT, -1, LANE_COUNT).swapaxes(1, 2).copy()
        gains_and_biases, scales = np.split(scales, [2 * layer.channels])
        gain, bias = torch.tensor(gains_and_biases.reshape(-1, 2, LANE_COUNT).swapaxes(0, 1).reshape(2, -1))
        weight = torch.tensor(words.view(dtype)).view_as(block.shortcut) * gain[:, None, None, None] * input_units
        if block.is_last:
            block.matrix.copy_(weight.flatten(1))
            block.bias.copy_(bias)
            break
        norms = weight.flatten(1).norm(dim=1) / ROW_NORM + 1e-9
        weight, bias = weight / norms[:, None, None, None], (bias - 0.5) / norms  # 0.5 rounds the activations
        block.matrix.copy_((weight - block.shortcut).flatten(1))
        sums = torch.conv2d(features, weight.permute(0, 3, 1, 2), None, layer.stride, layer.padding, layer.dilation)
        deviation, mean = torch.std_mean(sums, (0, 2, 3))
        deviation += 1e-2
        block.norm.running_mean.copy_(mean)
        block.norm.running_var.copy_(deviation**2 - block.norm.eps)
        block.norm.bias.copy_((mean + bias) / deviation)
        features, input_units = ((sums + bias[:, None, None]) / deviation[:, None, None]).relu(), norms * deviation
    return model
