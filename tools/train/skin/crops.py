"""Samples and degrades batches of crops on the training device. A batch has shape (count, planes, rows, columns)."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tools.train.faces.degradation import compress_blocks
from tools.train.faces.tensors import (
    apply_to_fraction,
    draw_bernoulli,
    draw_complex_normal,
    draw_log_uniform,
    draw_rotation,
    draw_uniform,
    make_pixel_grid,
    make_rotation,
    resize_images,
    to_tensor,
)
from tools.train.skin.archive import FOCUS_POINT_COUNT, LabelledPhoto

FOLD_COUNT = 4


class Source(NamedTuple):
    """A part of each batch."""

    name: str  # in the archive
    crop_count: int  # for each fold
    focus_probability: float  # that a crop is near a focus point; otherwise it is anywhere in the photo
    rotation_probability: float  # of an arbitrary rotation; otherwise a crop is roughly upright
    lesion_weight: int = 0  # a photo's probability is proportional to 1 + this times its number of lesions


class CropSampler:
    """Holds all photos in one flat tensor. A batch has the same number of crops from each fold, in order of fold."""

    def __init__(self, archive: dict[str, list[LabelledPhoto]], sources: list[Source], eye_distance: float) -> None:
        photos, photo_indices, slots = [], [], []
        for fold in range(FOLD_COUNT):
            for index, source in enumerate(sources):
                members = [photo for photo in archive[source.name] if photo.fold == fold]
                weights = [1 + source.lesion_weight * len(photo.lesion_centres) for photo in members]
                slots += [(len(photo_indices), sum(weights), index, *source[2:4])] * source.crop_count
                photo_indices += np.repeat(len(photos) + np.arange(len(members)), weights).tolist()
                photos += members
        planes = [photo.decode_planes(eye_distance) for photo in photos]
        self._pixels = torch.tensor(np.concatenate([plane.reshape(-1, 8) for plane in planes]).view(np.int64)[:, 0])
        self._photo_indices = torch.tensor(photo_indices)
        self._sizes = to_tensor([plane.shape[1::-1] for plane in planes])
        self._offsets = self._sizes.prod(1).cumsum(0) - self._sizes.prod(1)
        self._focus_points = to_tensor([photo.focus_points * eye_distance / photo.eye_distance for photo in photos])
        self._first, self._index_count, source_indices, self._focus, self._rotation = to_tensor(slots).T
        self._source_masks = {source.name: source_indices == index for index, source in enumerate(sources)}

    def get_source_mask(self, *names: str) -> Tensor:
        """Return 1 for each crop from one of `names` and 0 for the others, with shape (count, 1, 1)."""
        return sum(self._source_masks[name].float() for name in names)[:, None, None]

    def sample_crops(self, size: int, min_spacing: float, max_spacing: float) -> Tensor:
        """Return the 8 planes of each crop, from 0 to 255. Photos are reflected at their borders."""
        count = len(self._first)
        indices = self._photo_indices[(self._first + (0.9999 * torch.rand(count) * self._index_count).floor()).long()]
        sizes, spacing = self._sizes[indices], draw_log_uniform(min_spacing, max_spacing, count)
        focus_points = self._focus_points[indices, torch.randint(FOCUS_POINT_COUNT, (count,))]
        centres = torch.where(
            torch.rand(count) < self._focus,
            focus_points + 0.18 * size * spacing * draw_complex_normal(count),
            torch.view_as_complex(sizes * draw_uniform(0.1, 0.9, count, 2)),
        )
        is_rotated = torch.rand(count) < self._rotation
        x_step = spacing * torch.where(is_rotated, draw_rotation(count), make_rotation(0.2 * torch.randn(count)))
        y_step = 1j * x_step * draw_log_uniform(0.85, 1.18, count)
        x_step = torch.where(draw_bernoulli(0.5, count), x_step, -x_step)
        grid = make_pixel_grid(size) - (size - 1) / 2 * (1 + 1j)
        points = centres[:, None, None] + x_step[:, None, None] * grid.real + y_step[:, None, None] * grid.imag
        limits = (sizes - 1.01)[:, None, None]
        coordinates = limits - (torch.view_as_real(points).remainder(2 * limits) - limits).abs()
        corners, fractions, widths = coordinates.long(), coordinates.frac(), sizes[:, :1, None]
        addresses = self._offsets[indices][:, None, None] + corners[..., 1] * widths + corners[..., 0]
        top_left, top_right, bottom_left, bottom_right = (
            self._pixels[addresses + offset][..., None].view(torch.uint8).float()
            for offset in (0, 1, widths, widths + 1)
        )
        top, bottom = top_left.lerp_(top_right, fractions[..., :1]), bottom_left.lerp_(bottom_right, fractions[..., :1])
        return top.lerp_(bottom, fractions[..., 1:]).permute(0, 3, 1, 2).contiguous()


def roll_within_folds(batch: Tensor, shift: int) -> Tensor:
    """Pair each crop with another of the same fold."""
    return batch.unflatten(0, (FOLD_COUNT, -1)).roll(shift, 1).flatten(0, 1)


def draw_arc_coverage(count: int, size: int, min_width: float, max_width: float) -> Tensor:
    """Draw the coverage of one elliptical arc in each image: the rim of glasses, or a hair."""
    shape = count, 1, 1
    radius = draw_log_uniform(0.3 * size, 2 * size, *shape)
    start = torch.view_as_complex(draw_uniform(0, size, *shape, 2))
    offsets = (make_pixel_grid(size) - start) * draw_rotation(*shape) + radius
    distance = (torch.hypot(offsets.real, offsets.imag * draw_log_uniform(0.8, 1.25, *shape)) - radius).abs()
    return ((draw_log_uniform(min_width, max_width, *shape) / 2 - distance) / draw_uniform(1, 2, *shape) + 0.5).clamp(
        0, 1
    )


def vary_colours(images: Tensor, strength: float = 1) -> Tensor:
    """Vary the saturation, skin tone, white balance, exposure and tone curve of BGR images."""
    shape = len(images), 1, 1, 1
    grey = images.mean(1, keepdim=True)
    images = grey.lerp(images, draw_log_uniform(0.7**strength, 1.35**strength, *shape)).clamp_min(1)
    melanin = draw_uniform(-1.2, 0.8, *shape).relu() * torch.linspace(1.3, 0.75, 3)[:, None, None]
    gains = (0.06 * strength * torch.randn(len(images), 3, 1, 1) - melanin).exp() * draw_uniform(0.75, 1.2, *shape)
    return (images / 200).pow(draw_log_uniform(0.8, 1.25, *shape)) * (200 * gains)


def simulate_camera(images: Tensor, lowest_resolution: float) -> Tensor:
    """Apply noise and JPEG compression to grey or BGR images, some downscaled by up to `lowest_resolution`."""
    size = images.shape[-1]

    def capture_images(planes: Tensor, resolution: int) -> Tensor:
        planes = resize_images(planes, resolution) if resolution < size else planes
        luma = planes.mean(1)
        chroma = planes - luma[:, None]
        luma = luma + draw_uniform(-3, 2.5, len(luma), 1, 1).relu() * torch.randn_like(luma)
        apply_to_fraction(0.3, lambda values: values.lerp(compress_blocks(values), torch.rand(len(values), 1, 1)), luma)
        apply_to_fraction(0.3, lambda values: resize_images(resize_images(values, resolution // 2), resolution), chroma)
        planes = (luma[:, None] + chroma).round().clamp(0, 255)
        return resize_images(planes, size, "bicubic").clamp(0, 255) if resolution < size else planes

    order, count = torch.rand(len(images)).argsort(), len(images)
    chunks = images[order].tensor_split([5 * count // 8, 6 * count // 8, 7 * count // 8])
    resolutions = [8 * math.ceil(size * lowest_resolution**power / 8) for power in (0, 0.35, 0.65, 1)]
    return torch.cat(list(map(capture_images, chunks, resolutions)))[order.argsort()]
