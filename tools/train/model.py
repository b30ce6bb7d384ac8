"""The PyTorch equivalent of the int8 network runtime."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import nn

from facestream.inference.network import RESIDUAL
from tools.train.quantization import Layer, quantize_network

CALIBRATION_BATCH_COUNT = 20


class ConvolutionBlock(nn.Module):
    """One layer. Its batch norm and its identity shortcut fold into the weights, and cost nothing at run time."""

    def __init__(self, input_channels: int, layer: Layer, is_last: bool) -> None:
        super().__init__()
        self.layer, self.is_last = layer, is_last
        fan_in = input_channels * layer.kernel_size[0] * layer.kernel_size[1]
        # Stored as a matrix, because Muon optimises matrices.
        self.matrix = nn.Parameter(torch.randn(layer.channels, fan_in) * (0.05 if is_last else 1) / fan_in**0.5)
        self.bias = nn.Parameter(torch.zeros(layer.channels)) if is_last else None
        self.norm = None if is_last else nn.BatchNorm2d(layer.channels, momentum=0.02)
        shortcut = torch.zeros(layer.channels, *layer.kernel_size, input_channels)
        if input_channels == layer.channels and layer.stride == (1, 1) and not is_last:
            shortcut[:, layer.kernel_size[0] // 2, layer.kernel_size[1] // 2] = torch.eye(input_channels)
        self.register_buffer("shortcut", shortcut, persistent=False)

    def compute_weight(self) -> torch.Tensor:
        return self.matrix.view_as(self.shortcut) + self.shortcut

    def forward(self, features: torch.Tensor, previous_features: torch.Tensor | None = None) -> torch.Tensor:
        features = self.compute_preactivation(features)
        features = features + previous_features if self.layer.kind == RESIDUAL else features
        return features if self.is_last else features.relu()

    def compute_preactivation(self, features: torch.Tensor) -> torch.Tensor:
        layer, weight = self.layer, self.compute_weight()
        # bfloat16 is too coarse for coordinates, so the last layer stays in float32.
        dtype = torch.bfloat16 if features.is_cuda and not self.is_last else torch.float32
        features, weight = features.to(dtype), weight.to(dtype)
        if layer.is_dense:
            flattened = features.permute(0, 2, 3, 1).flatten(1)
            features = nn.functional.linear(flattened, weight.flatten(1), self.bias)[..., None, None]
        else:
            weight = weight.permute(0, 3, 1, 2)
            features = torch.conv2d(features, weight, self.bias, layer.stride, layer.padding, layer.dilation)
        return features if self.is_last else self.norm(features)

    @torch.no_grad()
    def fold_batch_norm(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the weight, shape (outputs, rows, columns, inputs), and the bias of the equivalent convolution."""
        weight, bias = self.compute_weight(), self.bias
        if not self.is_last:
            gain = self.norm.weight / (self.norm.running_var + self.norm.eps).sqrt()
            weight, bias = weight * gain[:, None, None, None], self.norm.bias - gain * self.norm.running_mean
        return weight.cpu().numpy(), bias.cpu().numpy()


class Model(nn.Sequential):
    """Map inputs (batch, rows, columns[, channels]) to outputs (batch, rows, columns, channels).

    The blocks of `backbone` precede `layers`. `input_channels` is then that of their output.
    """

    def __init__(self, layers: Sequence[Layer], input_channels: int = 1, backbone: Sequence[nn.Module] = ()) -> None:
        channels = [input_channels] + [layer.channels for layer in layers]
        blocks = (ConvolutionBlock(channels[i], layer, i == len(layers) - 1) for i, layer in enumerate(layers))
        super().__init__(*backbone, *blocks)
        self.backbone = tuple(backbone)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        features = previous_features = inputs.reshape(*inputs.shape[:3], -1).permute(0, 3, 1, 2)
        for block in self:
            features, previous_features = block(features, previous_features), features
        return features.permute(0, 2, 3, 1)


@torch.no_grad()
def export_models(models: dict[str, Model], run_batch: Callable[[], object]) -> dict[str, dict[str, np.ndarray]]:
    """Quantise each model. A channel's 8 bits span the largest activation over some calls of `run_batch`."""
    maxima: dict[nn.Module, torch.Tensor] = {}

    def record_maximum(block: nn.Module, _: object, output: torch.Tensor) -> None:
        maximum = output.amax((0, 2, 3)).float()
        maxima[block] = torch.maximum(maxima.get(block, maximum), maximum)

    hooks = [block.register_forward_hook(record_maximum) for model in models.values() for block in list(model)[:-1]]
    for _ in range(CALIBRATION_BATCH_COUNT):
        run_batch()
    for hook in hooks:
        hook.remove()
    return {
        name: quantize_network(
            [block.layer for block in model],
            *zip(*(block.fold_batch_norm() for block in model), strict=True),
            [maxima[block].cpu().numpy() for block in list(model)[:-1]],
        )
        for name, model in models.items()
    }
