"""Canvases: augmented images of one face, large enough for the landmark crop and for the strip along the jaw."""

import math
from functools import cache

import torch
from torch import Tensor

from facestream.detection.crop import LANDMARK_CROP_CENTRE, create_landmark_grid
from tools.train.faces import occlusion
from tools.train.faces.degradation import simulate_camera, vary_lighting
from tools.train.faces.portraits import Portraits, add_occlusions, fill_outside_photo
from tools.train.faces.tensors import (
    apply_to_fraction,
    draw_complex_normal,
    draw_log_uniform,
    draw_rotation,
    draw_uniform,
    make_rotation,
    resize_images,
    sample_images,
    standardize_images,
    to_tensor,
)

CANVAS_SIZE, CANVAS_FACE_SIZE = 160, 43  # in pixels
CANVAS_ORIGIN = (CANVAS_SIZE - 1) * (0.5 + 0.5j) - LANDMARK_CROP_CENTRE * CANVAS_FACE_SIZE
RESOLUTION_FRACTIONS = {160: 0.42, 120: 0.25, 88: 0.22, 56: 0.07, 40: 0.04}
BLINK_FRACTION = 0.14


def draw_alignment_errors(spreads: Tensor) -> tuple[Tensor, Tensor]:
    """Draw a face's origin and axis relative to its crop, with errors of about `spreads` face sizes."""
    count = len(spreads)
    axes = (0.6 * spreads * torch.randn(count)).exp() * make_rotation(
        spreads * (0.5 + 4 * spreads) * torch.randn(count)
    )
    return LANDMARK_CROP_CENTRE * (1 - axes) + spreads * draw_complex_normal(count), axes


def draw_misalignments(count: int) -> tuple[Tensor, Tensor]:
    """Draw the same for negative examples: a crop beside the face, on a part of it, or at the wrong roll."""
    kinds, offsets = torch.rand(count), draw_uniform(1.2, 1.8, count) * draw_rotation(count)
    axes = torch.where(kinds < 0.2, draw_uniform(1, 2, count), draw_uniform(2.5, 3.5, count)) * draw_rotation(count)
    axes = torch.where(
        kinds < 0.35,
        axes,
        draw_log_uniform(0.45, 1.25, count) * make_rotation(draw_uniform(1.3, 2 * math.pi - 1.3, count)),
    )
    offsets = (
        offsets * axes.abs() * torch.where(kinds < 0.2, 1, torch.where(kinds < 0.35, 0.5, 0.5 * torch.rand(count)))
    )
    return LANDMARK_CROP_CENTRE * (1 - axes) + offsets, axes


def draw_canvases(
    portraits: Portraits, indices: Tensor, origins: Tensor, axes: Tensor, non_faces: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return canvases of the faces at `origins` and `axes`, then of `non_faces`; and the landmarks, in face sizes."""
    batch = portraits.render_faces(
        indices, CANVAS_ORIGIN + CANVAS_FACE_SIZE * origins, CANVAS_FACE_SIZE * axes, CANVAS_SIZE
    )
    images, rows = fill_outside_photo(batch), slice(int(BLINK_FRACTION * len(indices)))
    images[rows], batch.landmarks[rows] = occlusion.close_eyelids(images[rows], batch.landmarks[rows], batch.axes[rows])
    add_occlusions(images, batch, mask_fraction=0.1, other_fraction=0.1)
    if non_faces is not None:  # they get the same occluders, which therefore are no evidence of a face
        rows = slice(len(non_faces))
        for fraction, draw in (
            (0.1, occlusion.draw_face_mask),
            (0.15, occlusion.draw_hand),
            (0.1, occlusion.draw_object),
        ):
            apply_to_fraction(fraction, draw, non_faces, batch.textures[rows], batch.landmarks[rows], batch.axes[rows])
        images = torch.cat([images, non_faces])
    return simulate_camera(vary_lighting(images), RESOLUTION_FRACTIONS), (
        batch.landmarks - CANVAS_ORIGIN
    ) / CANVAS_FACE_SIZE


def render_plain_canvases(portraits: Portraits) -> tuple[Tensor, Tensor]:
    """Return every face aligned and undegraded, and the landmarks in face sizes."""
    count = len(portraits.landmarks)
    origins, axes = torch.full((count,), CANVAS_ORIGIN), torch.full((count,), CANVAS_FACE_SIZE + 0j)
    batch = portraits.render_faces(torch.arange(count), origins, axes, CANVAS_SIZE, warp_strength=0)
    return batch.images, (batch.landmarks - CANVAS_ORIGIN) / CANVAS_FACE_SIZE


def downscale_canvases(canvases: Tensor, crop_size: int) -> Tensor:
    """Return canvases at about the resolution of a crop, like the block means that the package samples it from."""
    return resize_images(canvases, crop_size * 5 // 4)


def sample_crops(canvases: Tensor, crop_size: int, origins: Tensor | None = None, axes: Tensor | None = None) -> Tensor:
    """Return a landmark network's inputs from downscaled `canvases`.

    `origins` and `axes`, shape (batch, 1), move the crops, in face sizes.
    """
    grid = make_landmark_grid(crop_size).expand(len(canvases), -1, -1)
    grid = grid if origins is None else origins[..., None] + axes[..., None] * grid
    points = (CANVAS_ORIGIN + (0.5 + 0.5j) + CANVAS_FACE_SIZE * grid) * (canvases.shape[1] / CANVAS_SIZE) - (0.5 + 0.5j)
    return standardize_images(sample_images(canvases, points), crop_size // 4)


@cache
def make_landmark_grid(size: int) -> Tensor:
    return to_tensor(create_landmark_grid(size))
