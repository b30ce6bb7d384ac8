"""The first two stages of a pretrained ResNet-18, as layers of the int8 runtime."""

import numpy as np
import torch
from torch import Tensor, nn

from facestream.inference.network import CONVOLUTION, MAX_POOLING, RESIDUAL
from tools.train.model import ConvolutionBlock
from tools.train.quantization import Layer

CHANNEL_COUNT, STRIDE = 128, 8  # of the last stage's output

State = dict[str, Tensor]


class PretrainedBlock(ConvolutionBlock):
    """A convolution with `weight`, in PyTorch's layout, and the batch norm `norm_name` of `state`."""

    def __init__(self, weight: Tensor, state: State, norm_name: str, stride: int = 1, kind: int = CONVOLUTION) -> None:
        channels, input_channels, height, width = weight.shape
        layer = Layer(channels, (height, width), (stride, stride), (height // 2, height // 2), kind=kind)
        super().__init__(input_channels, layer, is_last=False)
        self.shortcut.zero_()
        self.matrix.data = weight.permute(0, 2, 3, 1).flatten(1).float().clone()
        self.norm.load_state_dict({name: state[f"{norm_name}.{name}"] for name in self.norm.state_dict()})


class PoolingBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layer = Layer(channels, stride=(2, 2), kind=MAX_POOLING)

    def forward(self, features: Tensor, _: Tensor) -> Tensor:
        return nn.functional.max_pool2d(features, self.layer.kernel_size, self.layer.stride, self.layer.padding)

    def fold_batch_norm(self) -> tuple[None, None]:
        return None, None


class BranchBlock(nn.Module):
    """The first layer of the downsampling block `name`.

    The runtime cannot project a shortcut, so this layer copies its input to extra channels, for `MergeBlock`.
    """

    def __init__(self, state: State, name: str) -> None:
        super().__init__()
        weight = state[f"{name}.conv1.weight"]
        self.branch = PretrainedBlock(weight, state, f"{name}.bn1", stride=2)
        self.layer = self.branch.layer._replace(channels=sum(weight.shape[:2]))

    def forward(self, features: Tensor, _: Tensor) -> Tensor:
        return torch.cat([features[..., ::2, ::2], self.branch(features)], 1)

    def fold_batch_norm(self) -> tuple[np.ndarray, np.ndarray]:
        weight, bias = self.branch.fold_batch_norm()
        identity = np.eye(weight.shape[3])
        return np.r_[_pad_to_3x3(identity[:, None, None]), weight], np.r_[np.zeros(len(identity)), bias]


class MergeBlock(nn.Module):
    """The second layer of the downsampling block `name`, which also projects the copied channels."""

    def __init__(self, state: State, name: str) -> None:
        super().__init__()
        self.projection = PretrainedBlock(state[f"{name}.downsample.0.weight"], state, f"{name}.downsample.1")
        self.branch = PretrainedBlock(state[f"{name}.conv2.weight"], state, f"{name}.bn2")
        self.layer = self.branch.layer

    def forward(self, features: Tensor, _: Tensor) -> Tensor:
        shortcut, hidden = features.tensor_split([-self.layer.channels], 1)
        return (self.projection.compute_preactivation(shortcut) + self.branch.compute_preactivation(hidden)).relu()

    def fold_batch_norm(self) -> tuple[np.ndarray, np.ndarray]:
        weight, bias = self.branch.fold_batch_norm()
        shortcut_weight, shortcut_bias = self.projection.fold_batch_norm()
        return np.concatenate([_pad_to_3x3(shortcut_weight), weight], 3), bias + shortcut_bias


def _pad_to_3x3(weight: np.ndarray) -> np.ndarray:
    return np.pad(weight, ((0, 0), (1, 1), (1, 1), (0, 0)))


def _create_residual_blocks(state: State, name: str) -> list[nn.Module]:
    return [
        PretrainedBlock(state[f"{name}.conv{index}.weight"], state, f"{name}.bn{index}", kind=kind)
        for index, kind in ((1, CONVOLUTION), (2, RESIDUAL))
    ]


def create_resnet_blocks(state: State) -> list[nn.Module]:
    """Return the layers for standardised BGR images, from the `state` of an RGB network with torchvision's names.

    The next layer must have a padding of 1.
    """
    stem_weight = nn.functional.pad(state["conv1.weight"].flip(1), (0, 1))  # a row of the first kernel must be even
    return [
        PretrainedBlock(stem_weight, state, "bn1", stride=2),
        PoolingBlock(len(stem_weight)),
        *_create_residual_blocks(state, "layer1.0"),
        *_create_residual_blocks(state, "layer1.1"),
        BranchBlock(state, "layer2.0"),
        MergeBlock(state, "layer2.0"),
        *_create_residual_blocks(state, "layer2.1"),
    ]
