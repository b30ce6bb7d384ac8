"""Photos in which every face is labelled: the source of backgrounds and of negative examples."""

import numpy as np
import torch
from torch import Tensor

from tools.train.faces.atlas import ImageAtlas
from tools.train.faces.tensors import draw_indices, draw_log_uniform, draw_rotation, make_pixel_grid, to_tensor

MAX_FACE_COUNT = 24
MIN_BACKGROUND_SIZE = 160  # in pixels; smaller photos are crops of one face
_ABSENT_FACE = (-1e4, 1)


class Scenes:
    """`origins` and `axes`, shape (photos, MAX_FACE_COUNT), place each photo's faces, and then its ignored boxes."""

    def __init__(self, records: list[dict]) -> None:
        self.atlas = ImageAtlas([record["image"] for record in records])
        regions = [
            (record["faces"] + record["ignored"] + [_ABSENT_FACE] * MAX_FACE_COUNT)[:MAX_FACE_COUNT]
            for record in records
        ]
        self.origins, self.axes = to_tensor(np.array(regions, complex)).unbind(2)
        self.is_face = torch.arange(MAX_FACE_COUNT) < to_tensor([len(record["faces"]) for record in records])[:, None]
        self.is_large = self.atlas.sizes.amin(1) > MIN_BACKGROUND_SIZE
        self._is_faceless = to_tensor([not (record["faces"] or record["ignored"]) for record in records])

    def draw_points(self, indices: Tensor) -> Tensor:
        """Draw one point in each photo."""
        return torch.view_as_complex(torch.rand(len(indices), 2) * self.atlas.sizes[indices])

    def sample_patches(self, indices: Tensor, centres: Tensor, steps: Tensor, size: int) -> Tensor:
        """Sample square patches around `centres`. One pixel to the right in a patch is one of `steps` in its photo."""
        offsets = make_pixel_grid(size) - (size - 1) * (0.5 + 0.5j)
        return self.atlas.sample_photos(indices, centres[:, None, None] + steps[:, None, None] * offsets, steps.abs())[
            0
        ]

    def draw_textures(self, count: int, size: int) -> Tensor:
        """Draw patches of photos without faces."""
        indices = draw_indices(self._is_faceless.float(), count)
        steps = draw_log_uniform(15 / size, 250 / size, count) * draw_rotation(count)
        return self.sample_patches(indices, self.draw_points(indices), steps, size)
