"""Simulate lighting, cameras and codecs on batches of grey images with intensities from 0 to 255."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from tools.train.faces.tensors import (
    apply_to_fraction,
    draw_bernoulli,
    draw_log_uniform,
    draw_permutation,
    draw_smooth_field,
    draw_uniform,
    resize_images,
)


def vary_lighting(images: Tensor) -> Tensor:
    """Apply uneven illumination, hard shadows, rolling flicker bands and a tone curve."""
    count, size, _ = images.shape
    strength = draw_uniform(-0.2, 0.4, count, 1, 1).relu()
    images = images * (strength * draw_smooth_field(count, 3, size)).exp_()
    apply_to_fraction(0.12, _cast_shadow, images)
    apply_to_fraction(0.04, add_flicker_bands, images)
    normalized = (images * draw_uniform(0.7 / 255, 1.15 / 255, count, 1, 1)).clamp_(1e-3, 1)
    return normalized.pow_(draw_log_uniform(0.6, 1.8, count, 1, 1)).mul_(255)


def _cast_shadow(images: Tensor) -> Tensor:
    count, size, _ = images.shape
    shadow = (draw_smooth_field(count, 4, size) * draw_uniform(2, 12, count, 1, 1)).clamp(0, 1)
    return images * (1 - draw_uniform(0.2, 0.6, count, 1, 1) * shadow)


def add_flicker_bands(images: Tensor) -> Tensor:
    count, size, _ = images.shape
    phases = torch.linspace(0, 1, size)[:, None] * draw_uniform(5, 30, count, 1, 1) + draw_uniform(0, 7, count, 1, 1)
    return images * (1 + draw_uniform(0.05, 0.3, count, 1, 1) * phases.sin())


def simulate_camera(images: Tensor, resolution_fractions: dict[int, float]) -> Tensor:
    """Apply blur, exposure, noise and JPEG compression.

    `resolution_fractions` maps sensor sizes in pixels, multiples of 8, to the fraction of the batch at each. The
    result is enlarged to the size of `images`.
    """
    count, size, _ = images.shape
    apply_to_fraction(0.15, _blur_images, images)
    result, order, start, total = torch.empty_like(images), draw_permutation(count), 0, 0.0
    for resolution, fraction in resolution_fractions.items():
        total += fraction
        indices, start = order[start : round(total * count)], round(total * count)
        if len(indices):
            captured = _expose_sensor(
                images[indices] if resolution == size else resize_images(images[indices], resolution)
            )
            apply_to_fraction(0.3, compress_blocks, captured)
            result.index_copy_(0, indices, captured if resolution == size else resize_images(captured, size))
    return result


def _blur_images(images: Tensor) -> Tensor:
    count, size, _ = images.shape
    offsets = torch.arange(size) - torch.arange(size)[:, None]
    sigmas = draw_log_uniform(0.004 * size, 0.014 * size, 2, count, 1, 1)
    vertical, horizontal = functional.normalize((-0.5 * (offsets / sigmas) ** 2).exp(), p=1, dim=3)
    return vertical @ images @ horizontal.mT


def _expose_sensor(images: Tensor) -> Tensor:
    shape = len(images), 1, 1
    gain = torch.where(draw_bernoulli(0.15, *shape), draw_log_uniform(0.12, 1, *shape), 1)
    black_level = torch.rand(shape) * (255 * (1 - gain)).clamp_max(60)
    noise_sigma = draw_uniform(-4, 6, *shape).relu() * gain.sqrt()
    return (
        torch.addcmul(black_level, images, gain).addcmul_(torch.randn_like(images), noise_sigma).round_().clamp_(0, 255)
    )


def compress_blocks(images: Tensor) -> Tensor:
    """Quantise the DCT of each 8x8 block, with steps that grow with frequency and with the image's contrast."""
    count, size, _ = images.shape
    frequencies = torch.arange(8.0)
    basis = functional.normalize((math.pi / 8 * frequencies[:, None] * (frequencies + 0.5)).cos(), dim=1)
    transform = torch.kron(torch.eye(size // 8), basis)
    table = (10 + 7 * (frequencies + frequencies[:, None])).repeat(size // 8, size // 8)
    steps = table * draw_log_uniform(0.2, 2.5, count, 1, 1) * (images.std((1, 2), keepdim=True) / 50 + 0.05)
    return (transform.T @ ((transform @ images @ transform.T / steps).round() * steps) @ transform).clamp(0, 255)
