"""The batched equivalents of the input features in `facestream.skin.maps`. Results are channels-last."""

from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor

from tools.train.faces.tensors import to_tensor


@cache
def _make_blur_matrix(size: int, width: int, pass_count: int) -> Tensor:
    return to_tensor(np.linalg.matrix_power(cv2.blur(np.eye(size), (1, width)), pass_count))


def apply_box_blur(images: Tensor, width: int, pass_count: int = 1) -> Tensor:
    matrix = _make_blur_matrix(images.shape[-1], width, pass_count)
    return matrix @ images @ matrix.T


def compute_optical_density(images: Tensor) -> Tensor:
    return -((images + 12) / 267).log()


def _compress_range(values: Tensor) -> Tensor:
    return values / (1 + values.abs()).sqrt()


def compute_wrinkle_features(grey: Tensor) -> Tensor:
    densities = compute_optical_density(grey)
    detail = densities - apply_box_blur(densities, 21, 2)
    return torch.stack([_compress_range(30 * detail), detail / (apply_box_blur(detail.abs(), 31) + 0.004)], 3)


def compute_acne_features(images: Tensor) -> Tensor:
    return ((images - 115) / 58).permute(0, 2, 3, 1).contiguous()


def compute_skin_features(images: Tensor) -> Tensor:
    blue, green, red = compute_optical_density(images).unbind(1)
    detail = _compress_range(12 * (green - apply_box_blur(green, 9)))
    return torch.stack([1.5 * (red - 0.6), 5 * (green - red), 5 * (blue - green), detail], 3)
