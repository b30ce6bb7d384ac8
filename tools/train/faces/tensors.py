"""Random draws and image primitives on batches. Points are complex, and images are (batch, rows, columns)."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

HULL_DIRECTION_COUNT = 20


def to_tensor(values: object) -> Tensor:
    """Convert to a tensor on the default device, in single precision."""
    array = np.asarray(values)
    return torch.tensor(array.astype({"f": np.float32, "c": np.complex64}.get(array.dtype.kind, array.dtype)))


def draw_uniform(low: float, high: float, *shape: int) -> Tensor:
    return torch.empty(shape).uniform_(low, high)


def draw_log_uniform(low: float, high: float, *shape: int) -> Tensor:
    return draw_uniform(math.log(low), math.log(high), *shape).exp()


def draw_bernoulli(probability: float, *shape: int) -> Tensor:
    return torch.rand(shape) < probability


def draw_complex_normal(*shape: int) -> Tensor:
    """Draw points whose coordinates each have unit variance."""
    return torch.view_as_complex(torch.randn(*shape, 2))


def draw_rotation(*shape: int) -> Tensor:
    return make_rotation(draw_uniform(-math.pi, math.pi, *shape))


def draw_indices(weights: Tensor, count: int) -> Tensor:
    """Draw indices with replacement, in proportion to `weights`."""
    totals = weights.cumsum(0)
    return torch.searchsorted(totals, torch.rand(count) * totals[-1]).clamp_max(len(weights) - 1)


def draw_permutation(count: int) -> Tensor:
    return torch.rand(count).argsort()


def draw_smooth_field(count: int, knot_count: int, size: int) -> Tensor:
    """Draw images of low-pass noise with about unit variance."""
    return resize_images(torch.randn(count, knot_count, knot_count), size, mode="bicubic")


def make_rotation(angles: Tensor) -> Tensor:
    return torch.complex(angles.cos(), angles.sin())


@cache
def make_pixel_grid(size: int) -> Tensor:
    coordinates = torch.arange(size).float()
    return coordinates + 1j * coordinates[:, None]


def resize_images(images: Tensor, size: int, mode: str = "bilinear", align_corners: bool = False) -> Tensor:
    """Resize square images by matrix products, which a GPU runs faster than `interpolate` on a large batch."""
    matrix = _make_resize_matrix(images.shape[-1], size, mode, align_corners)
    return matrix.T @ (images @ matrix)


@cache
def _make_resize_matrix(old_size: int, size: int, mode: str, align_corners: bool) -> Tensor:
    options = {"mode": mode, "align_corners": align_corners, "antialias": size < old_size}
    return functional.interpolate(torch.eye(old_size)[None, None], (old_size, size), **options)[0, 0]


def sample_images(images: Tensor, points: Tensor) -> Tensor:
    """Sample square `images` bilinearly at `points` (batch, rows, columns), replicating the border."""
    coordinates = torch.view_as_real(points) * (2 / (images.shape[1] - 1)) - 1
    return functional.grid_sample(images[:, None], coordinates, padding_mode="border", align_corners=True)[:, 0]


def standardize_images(images: Tensor, margin: int) -> Tensor:
    """The batched equivalent of the package's crop standardisation."""
    contrast, mean = torch.std_mean(images[:, margin:-margin, margin:-margin], (1, 2), correction=0, keepdim=True)
    normalized = (images - mean) / (contrast + 1)
    return normalized / (1 + 0.15 * normalized.abs())


def compute_hull_distance(vertices: Tensor, size: int) -> Tensor:
    """Approximate each pixel's signed distance from the convex hull of `vertices` (batch, count), positive outside."""
    directions = make_rotation(
        (torch.arange(HULL_DIRECTION_COUNT) + torch.rand(())) * (-2 * math.pi / HULL_DIRECTION_COUNT)
    )
    support = (vertices[:, None] * directions[:, None]).real.amax(2)
    half_size_pixels = 2 * make_pixel_grid(size // 2) + (0.5 + 0.5j)
    projections = (half_size_pixels * directions[:, None, None]).real
    return resize_images((projections - support[..., None, None]).amax(1), size)


def apply_to_fraction(fraction: float, function: Callable[..., Tensor], images: Tensor, *arguments: Tensor) -> None:
    """Replace a random `fraction` of `images`, in place, by `function` of them and of their rows of `arguments`."""
    indices = draw_permutation(len(images))[: math.ceil(fraction * len(images))]
    images.index_copy_(0, indices, function(images[indices], *(argument[indices] for argument in arguments)))
