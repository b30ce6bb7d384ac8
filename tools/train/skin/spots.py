"""Draws pigmented spots and specular highlights on batches of BGR crops."""

from functools import cache

import torch
from torch import Tensor

from tools.lesions import HAEMOGLOBIN, MELANIN
from tools.train.faces.tensors import (
    draw_bernoulli,
    draw_log_uniform,
    draw_rotation,
    draw_smooth_field,
    draw_uniform,
    make_pixel_grid,
    to_tensor,
)
from tools.train.skin.features import apply_box_blur

_SPOT_COUNT = 2  # in a crop, at most


@cache
def _load_spectra() -> tuple[Tensor, Tensor]:
    return to_tensor(HAEMOGLOBIN), to_tensor(0.8 * MELANIN)


def add_simulated_spots(
    images: Tensor, skin: Tensor, red_probability: Tensor, brown_probability: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Return `images` with red and brown spots on `skin`, and the peaks of each kind. A probability is per crop."""
    (haemoglobin, melanin), size, shape = _load_spectra(), images.shape[-1], (len(images), _SPOT_COUNT, 1, 1)
    positions = torch.randint(size**2, shape[:2])
    is_on_skin = apply_box_blur(skin, 13).flatten(1).gather(1, positions)[..., None, None] > 0.97
    is_red = draw_bernoulli(0.4, *shape)
    probability = torch.where(is_red, red_probability[:, None], brown_probability[:, None])
    is_present = is_on_skin & (torch.rand(shape) < probability)
    grid = make_pixel_grid(size)
    offsets = (grid - grid.flatten()[positions][..., None, None]) * draw_rotation(*shape)
    radius, elongation = draw_log_uniform(2, 7, *shape), draw_uniform(1, 1.25, *shape)
    distances = torch.hypot(offsets.real / elongation, offsets.imag * elongation) / radius
    distances = distances * (0.13 * draw_smooth_field(len(images), size // 7 + 1, size)[:, None]).exp()
    profiles = 0.5 ** (distances ** draw_uniform(2, 4, *shape)) * is_present * draw_uniform(0.13, 0.5, *shape)
    red_fraction = torch.where(is_red, draw_uniform(0.7, 1.15, *shape), draw_uniform(-0.25, 0.2, *shape))[..., 0]
    spectra = melanin.lerp(haemoglobin, red_fraction.clamp(-0.1, 1)) * draw_uniform(0.9, 1.1, *shape[:2], 3)
    densities = torch.einsum("nkyx,nkc->ncyx", profiles, spectra)
    peaks = (-((offsets.abs() / (1.1 + 0.44 * radius).clamp_min(2.5)) ** 2) / 2).exp() * is_present
    return images * (-densities).exp(), (peaks * is_red).amax(1), (peaks * ~is_red).amax(1)


def add_highlights(images: Tensor) -> Tensor:
    """Add the sheen of oily skin to a quarter of `images`."""
    count, size = len(images), images.shape[-1]
    patches, pores = (draw_smooth_field(count, knot_count, size) for knot_count in (3, size // 2))
    highlights = patches.relu() * (pores + 0.7).relu() * draw_uniform(-0.6, 0.2, count, 1, 1).relu()
    return images + (250 - images) * highlights.clamp_max(0.7)[:, None]
