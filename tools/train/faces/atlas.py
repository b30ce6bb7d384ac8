"""Many photos in one tensor, so that a batch is sampled from them in one call."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tools.train.faces.tensors import to_tensor

MIPMAP_LEVEL_COUNT = 3


class ImageAtlas:
    """Grey photos and their mipmaps, packed in rows."""

    def __init__(self, encoded_images: Sequence[bytes]) -> None:
        images = []
        for encoded in encoded_images:
            images.append(cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_GRAYSCALE))
            for _ in range(MIPMAP_LEVEL_COUNT - 1):
                images.append(cv2.resize(images[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        width = max(math.isqrt(sum(image.size for image in images)), 1024)
        corners, x, y, next_y = np.zeros((len(images), 2), int), width, 0, 0
        for index in np.argsort([-len(image) for image in images]):
            rows, columns = images[index].shape
            if x + columns > width:
                x, y, next_y = 0, next_y, next_y + rows
            corners[index], x = (x, y), x + columns
        pixels = np.zeros((next_y, width), np.uint8)
        for image, (x, y) in zip(images, corners, strict=True):
            pixels[y : y + image.shape[0], x : x + image.shape[1]] = image
        self._pixels, self._corners = to_tensor(pixels).float()[None, None], to_tensor(corners).float()
        self._limits = to_tensor([image.shape[::-1] for image in images]) - 1.0
        self._normalization = to_tensor([2 / (width - 1), 2 / (next_y - 1)])
        self.sizes = self._limits[::MIPMAP_LEVEL_COUNT] + 1  # (width, height) of each photo

    def sample_photos(self, indices: Tensor, points: Tensor, spacing: Tensor) -> tuple[Tensor, Tensor]:
        """Sample photos at `points` (batch, rows, columns) that are `spacing` pixels apart, replicating the border.

        Also return each point's distance outside its photo, in samples.
        """
        levels = (spacing.log2() + 0.35).floor().clamp(0, MIPMAP_LEVEL_COUNT - 1)
        entries, scales = MIPMAP_LEVEL_COUNT * indices + levels.long(), (0.5**levels)[:, None, None, None]
        coordinates = torch.addcmul(0.5 * scales - 0.5, torch.view_as_real(points), scales)
        clamped = coordinates.clamp_min(0).minimum(self._limits[entries][:, None, None])
        excess = (coordinates - clamped).abs_()
        outside = (excess[..., 0] + excess[..., 1]) / (scales[..., 0] * spacing[:, None, None])
        offsets = self._corners[entries][:, None, None] * self._normalization - 1
        grid = torch.addcmul(offsets, clamped, self._normalization).flatten(0, 1)[None]
        images = functional.grid_sample(self._pixels, grid, padding_mode="border", align_corners=True)
        return images.view(points.shape), outside
