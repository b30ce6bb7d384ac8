"""Train the face detector, on faces at any roll and on patches of whole scenes."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from facestream.detection.detector import (
    CELL_SIZE,
    CONTRAST_CELL_SIZE,
    FACE_CENTRE,
    FACE_SIZE_RANGE,
    REFERENCE_FACE_SIZE,
)
from tools.train.dequantization import load_bundled_model
from tools.train.faces.degradation import simulate_camera, vary_lighting
from tools.train.faces.portraits import Portraits, add_occlusions, fill_outside_photo, load_portraits
from tools.train.faces.scenes import MAX_FACE_COUNT, Scenes
from tools.train.faces.tensors import (
    apply_to_fraction,
    compute_hull_distance,
    draw_bernoulli,
    draw_complex_normal,
    draw_indices,
    draw_log_uniform,
    draw_rotation,
    draw_uniform,
    make_pixel_grid,
    make_rotation,
    resize_images,
)
from tools.train.model import Model
from tools.train.quantization import Layer
from tools.train.replay import ReplayBuffer
from tools.train.trainer import BATCH_SCALE, Schedule, train_models

STEP_COUNT = 20_000
LAYERS = (
    Layer(16, (4, 4), (2, 2)),
    Layer(16, stride=(2, 2)),
    Layer(32, stride=(2, 2)),
    Layer(32),
    Layer(64, stride=(2, 2)),
    Layer(64),
    Layer(64),
    Layer(96, (1, 1), padding=(0, 0)),
    Layer(16, (1, 1), padding=(0, 0)),  # the logit, the centre's offset, the log size, and the roll's cosine and sine
)
PATCH_SIZE = 96
PATCH_CENTRE = (PATCH_SIZE - 1) * (0.5 + 0.5j)
PORTRAIT_COUNT, SCENE_FACE_COUNT, SCENE_COUNT = (count * BATCH_SCALE for count in (26, 6, 32))


def normalize_contrast(images: Tensor) -> Tensor:
    """The batched equivalent of the detector's local contrast normalisation."""

    def compute_local_mean(values: Tensor) -> Tensor:
        cells = functional.pad(functional.avg_pool2d(values[:, None], CONTRAST_CELL_SIZE), (1, 1, 1, 1), "replicate")
        return functional.avg_pool2d(cells, 3, 1)[:, 0]

    detail = images - resize_images(compute_local_mean(images), images.shape[1])
    return detail * resize_images(1 / (compute_local_mean(detail.abs()) + 1), images.shape[1])


def make_cell_centres() -> Tensor:
    return CELL_SIZE * make_pixel_grid(PATCH_SIZE // CELL_SIZE).flatten() + (CELL_SIZE - 1) * (0.5 + 0.5j)


def draw_roll(count: int) -> Tensor:
    return torch.where(draw_bernoulli(0.55, count), make_rotation(0.3 * torch.randn(count)), draw_rotation(count))


def draw_face_poses(count: int) -> tuple[Tensor, Tensor]:
    """Draw centres and axes within a patch. A few faces are too large for it: their parts are negative examples."""
    sizes = torch.where(
        draw_bernoulli(0.93, count), draw_log_uniform(*FACE_SIZE_RANGE, count), draw_log_uniform(36, 110, count)
    )
    return PATCH_CENTRE + torch.view_as_complex(draw_uniform(-30, 30, count, 2)), sizes * draw_roll(count)


def draw_scene_patches(scenes: Scenes, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Draw photo indices, patch centres and pixel steps."""
    indices = draw_indices(scenes.is_large.float(), count)
    return indices, scenes.draw_points(indices), draw_log_uniform(0.3, 4, count) * draw_roll(count)


def paste_rectangles(images: Tensor, textures: Tensor) -> Tensor:
    """Paste a photo's edge, as a cropped portrait has, so that such an edge is no evidence of a face."""
    count = len(images)
    corners = (
        make_rotation(torch.arange(4) * math.pi / 2 + math.pi / 4)
        * (draw_roll(count) * draw_uniform(22, 70, count))[:, None]
    )
    distance = compute_hull_distance(PATCH_CENTRE + 15 * draw_complex_normal(count, 1) + corners, PATCH_SIZE)
    return images.lerp(textures, (0.4 * distance).clamp(0, 1))


def draw_batch(portraits: Portraits) -> tuple[Tensor, ...]:
    """Return patches; the centres, axes and `is_face` flags of their regions; and which cells may be negatives."""
    scenes, cells = portraits.scenes, make_cell_centres()
    centres, axes = draw_face_poses(PORTRAIT_COUNT)
    batch = portraits.render_faces(
        portraits.draw_indices(PORTRAIT_COUNT), centres - FACE_CENTRE * axes, axes, PATCH_SIZE
    )
    portrait_images = fill_outside_photo(batch)
    add_occlusions(portrait_images, batch, mask_fraction=0.12, other_fraction=0.1)
    # A portrait's photo may show other, unlabelled faces.
    is_outside = functional.avg_pool2d(batch.outside[:, None], CELL_SIZE).flatten(1) > 4
    is_labelled = is_outside | ((cells - centres[:, None]).abs() < 1.5 * axes.abs()[:, None])

    face_indices = draw_indices(
        (scenes.is_face * (scenes.axes.abs() > 9) * (0.2 + scenes.is_large[:, None])).flatten(), SCENE_FACE_COUNT
    )
    photo_origins, photo_axes = scenes.origins.flatten()[face_indices], scenes.axes.flatten()[face_indices]
    face_centres, face_axes = draw_face_poses(SCENE_FACE_COUNT)
    steps = photo_axes / face_axes
    around_faces = (
        face_indices // MAX_FACE_COUNT,
        photo_origins + FACE_CENTRE * photo_axes + steps * (PATCH_CENTRE - face_centres),
        steps,
    )
    indices, patch_centres, steps = map(
        torch.cat, zip(around_faces, draw_scene_patches(scenes, SCENE_COUNT), strict=True)
    )
    scene_images = scenes.sample_patches(indices, patch_centres, steps, PATCH_SIZE)
    apply_to_fraction(
        0.3, paste_rectangles, scene_images[SCENE_FACE_COUNT:], scenes.draw_textures(SCENE_COUNT, PATCH_SIZE)
    )
    region_axes = scenes.axes[indices] / steps[:, None]
    region_centres = (
        PATCH_CENTRE + (scenes.origins[indices] - patch_centres[:, None]) / steps[:, None] + FACE_CENTRE * region_axes
    )
    # A pasted rectangle may hide a face, so those in the random patches are ignored.
    is_face = scenes.is_face[indices] & (torch.arange(len(indices)) < SCENE_FACE_COUNT)[:, None]

    images = simulate_camera(vary_lighting(torch.cat([portrait_images, scene_images])), {PATCH_SIZE: 0.9, 64: 0.1})
    return (
        normalize_contrast(images),
        torch.cat([centres[:, None].expand(-1, MAX_FACE_COUNT), region_centres]),
        torch.cat([axes[:, None].expand(-1, MAX_FACE_COUNT), region_axes]),
        torch.cat([torch.ones(PORTRAIT_COUNT, MAX_FACE_COUNT, dtype=torch.bool), is_face]),
        torch.cat([is_labelled, torch.ones(len(indices), len(cells), dtype=torch.bool)]),
    )


def flip_patches(
    images: Tensor, centres: Tensor, axes: Tensor, is_face: Tensor, is_labelled: Tensor
) -> tuple[Tensor, ...]:
    """Flip half of a batch's patches horizontally."""
    is_flipped, flipped_cells = (
        draw_bernoulli(0.5, len(images), 1),
        is_labelled.view(len(images), PATCH_SIZE // CELL_SIZE, -1).flip(2),
    )
    return (
        torch.where(is_flipped[..., None], images.flip(2), images),
        torch.where(is_flipped, PATCH_SIZE - 1 - centres.conj(), centres),
        torch.where(is_flipped, axes.conj(), axes),
        is_face,
        torch.where(is_flipped, flipped_cells.flatten(1), is_labelled),
    )


def compute_terms(model: Model, batch: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Return, for each cell of a batch: the logit, the positive and negative masks, and the regression loss."""
    images, centres, axes, is_face, is_labelled = batch
    outputs, cells = model(images).flatten(1, 2), make_cell_centres()
    offsets = centres[:, None] - cells[:, None]
    sizes = axes.abs()[:, None]
    is_near = (offsets.abs() < 14 + 0.5 * sizes) & (sizes > 5) & (sizes < 36)
    nearest = offsets.abs().argmin(2)
    offsets, axes = centres.gather(1, nearest) - cells, axes.gather(1, nearest)
    sizes, is_face, distances = axes.abs(), is_face.gather(1, nearest), torch.view_as_real(offsets).abs().amax(2)
    is_positive = (
        is_face & (distances < 0.56 * CELL_SIZE) & (sizes >= FACE_SIZE_RANGE[0]) & (sizes <= FACE_SIZE_RANGE[1])
    )
    is_regressed = is_face & (distances < CELL_SIZE) & (sizes > 8) & (sizes < 32)
    # The axes of faces in scenes come from three model-labelled points, so they are less exact.
    regression_weights = is_regressed * torch.where(torch.arange(len(images)) < PORTRAIT_COUNT, 1, 0.3)[:, None]
    log_sizes = (sizes / REFERENCE_FACE_SIZE).log()[..., None]
    targets = torch.cat([torch.view_as_real(offsets / CELL_SIZE), 2 * log_sizes, torch.view_as_real(axes / sizes)], 2)
    regression = regression_weights * (outputs[..., 1:6] - targets.clamp(-4, 4)).abs().sum(2)
    return outputs[..., 0], is_positive, is_labelled & ~is_near.any(2), regression


def train_networks(work_directory: Path, schedule: Schedule) -> dict[str, dict[str, np.ndarray]]:
    training, validation = load_portraits(work_directory)
    buffer, validation_batches = (
        ReplayBuffer(lambda: draw_batch(training), 3),
        [draw_batch(validation) for _ in range(20)],
    )
    model = load_bundled_model("detector", LAYERS, torch.cat([draw_batch(training)[0] for _ in range(3)]))

    def compute_loss() -> Tensor:
        logits, is_positive, is_negative, regression = compute_terms(model, flip_patches(*buffer.draw_batch()))
        positive = is_positive * functional.softplus(-logits) * (-logits).sigmoid()
        negative = is_negative * functional.softplus(logits) * logits.sigmoid()
        classification, regression = (2 * positive + negative).sum(1), regression.sum(1)
        buffer.set_priorities((classification + 0.03 * regression).detach().clamp_max(1) + 0.02)
        return (classification + 0.3 * regression).mean()

    def validate() -> str:
        terms = [compute_terms(model, batch) for batch in validation_batches]
        logits, is_positive, is_negative, _ = map(torch.cat, zip(*terms, strict=True))
        scores = logits.sigmoid()
        best, worst = (scores * is_positive).amax(1)[is_positive.any(1)], (scores * is_negative).amax(1)
        return ", ".join(
            f"at {limit}: recall {(best > limit).float().mean():.3f}, false {(worst > limit).float().mean():.3f}"
            for limit in (0.25, 0.5)
        )

    return train_models({"detector": model}, compute_loss, validate, schedule, work_directory, learning_rate=1.5e-3)
