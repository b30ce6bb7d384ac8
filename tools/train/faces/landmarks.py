"""Train a landmark network: 68 points, the jaw's expected errors, and whether the crop shows a face."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from facestream.detection.crop import LANDMARK_CROP_CENTRE
from facestream.detection.ibug import MIRROR_INDICES
from tools.datasets import HUMAN_LABELLED_SETS, IBUG_SETS, JAW_ONLY_SETS
from tools.train.dequantization import load_bundled_model
from tools.train.faces.canvases import (
    CANVAS_FACE_SIZE,
    CANVAS_SIZE,
    downscale_canvases,
    draw_alignment_errors,
    draw_canvases,
    draw_misalignments,
    render_plain_canvases,
    sample_crops,
)
from tools.train.faces.false_positives import mine_false_positives
from tools.train.faces.landmark_loss import compute_errors, compute_landmark_loss, compute_vote_loss, decode_outputs
from tools.train.faces.portraits import load_portraits
from tools.train.faces.scenes import Scenes
from tools.train.faces.tensors import draw_bernoulli, draw_complex_normal, draw_log_uniform, make_rotation, to_tensor
from tools.train.quantization import Layer, make_dense_layer
from tools.train.replay import ReplayBuffer
from tools.train.trainer import BATCH_SCALE, Schedule, train_models


class Design(NamedTuple):
    name: str  # of the weights file
    crop_size: int
    layers: tuple[Layer, ...]
    learning_rate: float
    reuse_count: int  # of each augmented example


STEP_COUNT = 30_000
NARROW = Design(
    "narrow_landmarks",
    64,
    (
        Layer(16, (4, 4), (2, 2)),
        Layer(32, stride=(2, 2)),
        Layer(32),
        Layer(48, stride=(2, 2)),
        Layer(48),
        Layer(64, stride=(2, 2)),
        Layer(64),
        make_dense_layer(128, 4),
        make_dense_layer(224),
    ),
    1e-3,
    6,
)
WIDE = Design(
    "wide_landmarks",
    80,
    (
        Layer(16, (4, 4), (2, 2)),
        Layer(32, stride=(2, 2)),
        Layer(32),
        Layer(64, stride=(2, 2)),
        *(Layer(64, padding=(step, step), dilation=(step, step)) for step in (1, 2, 3, 2, 1)),
        Layer(96, (1, 1), padding=(0, 0)),
        Layer(224, (1, 1), padding=(0, 0)),
    ),
    4e-3,
    3,
)
# The rows of a batch, in this order.
FACE_COUNT, MISALIGNED_COUNT, NON_FACE_COUNT = (count * BATCH_SCALE for count in (38, 3, 7))


def draw_non_faces(scenes: Scenes, false_positives: Tensor) -> Tensor:
    """Return canvases around some rows of `false_positives`."""
    indices, origins, axes = false_positives[torch.randint(len(false_positives), (NON_FACE_COUNT,))].T
    centres = origins + axes * (LANDMARK_CROP_CENTRE + 0.12 * draw_complex_normal(NON_FACE_COUNT))
    steps = axes * draw_log_uniform(0.8, 1.25, NON_FACE_COUNT) * make_rotation(0.2 * torch.randn(NON_FACE_COUNT))
    return scenes.sample_patches(indices.real.long(), centres, steps / CANVAS_FACE_SIZE, CANVAS_SIZE)


def perturb_crops(canvases: Tensor, landmarks: Tensor, crop_size: int) -> tuple[Tensor, Tensor]:
    """Return flipped and slightly moved crops with their landmarks, so that a replayed canvas differs each time."""
    count = len(landmarks)
    is_flipped, axes = draw_bernoulli(0.5, count, 1), 1 + 0.025 * draw_complex_normal(count, 1)
    origins = LANDMARK_CROP_CENTRE * (1 - axes) + 0.04 * draw_complex_normal(count, 1)
    canvases = torch.where(is_flipped[..., None], canvases.flip(2), canvases)
    landmarks = torch.where(is_flipped, -landmarks[:, to_tensor(MIRROR_INDICES)].conj(), landmarks)
    return sample_crops(canvases, crop_size, origins, axes), (landmarks - origins) / axes


def train_networks(work_directory: Path, schedule: Schedule, design: Design) -> dict[str, dict[str, np.ndarray]]:
    (training, validation), crop_size = load_portraits(work_directory), design.crop_size
    path = work_directory / "false_positives.npy"
    if not path.exists():
        np.save(path, mine_false_positives(work_directory, view_count=6))
    false_positives = to_tensor(np.load(path))
    # Only iBUG's labels follow its convention along the jaw, and two sets have model-labelled inner points.
    along_weights = to_tensor(np.where(np.isin(training.set_names, IBUG_SETS), 0.5, 0.25))
    inner_weights = to_tensor(np.where(np.isin(training.set_names, JAW_ONLY_SETS), 0.2, 1.0))
    is_face = torch.arange(FACE_COUNT + MISALIGNED_COUNT + NON_FACE_COUNT) < FACE_COUNT

    def generate_batch() -> tuple[Tensor, ...]:
        indices = training.draw_indices(FACE_COUNT + MISALIGNED_COUNT)
        errors = draw_alignment_errors(0.025 + 0.17 * torch.rand(FACE_COUNT) ** 4)
        origins, axes = map(torch.cat, zip(errors, draw_misalignments(MISALIGNED_COUNT), strict=True))
        non_faces = draw_non_faces(training.scenes, false_positives)
        canvases, landmarks = draw_canvases(training, indices, origins, axes, non_faces)
        rows = torch.arange(len(canvases)) % len(indices)  # the negative rows' labels are not used
        return downscale_canvases(canvases, crop_size), landmarks[rows], indices[rows]

    buffer, (plain_canvases, plain_landmarks) = (
        ReplayBuffer(generate_batch, design.reuse_count),
        render_plain_canvases(validation),
    )
    plain_crops = sample_crops(downscale_canvases(plain_canvases, crop_size), crop_size)
    is_human_labelled = to_tensor(np.isin(validation.set_names, HUMAN_LABELLED_SETS))
    first_crops = torch.cat([sample_crops(generate_batch()[0], crop_size) for _ in range(6)])
    model = load_bundled_model(design.name, design.layers, first_crops)

    def compute_loss() -> Tensor:
        canvases, landmarks, indices = buffer.draw_batch()
        crops, expected = perturb_crops(canvases, landmarks, crop_size)
        outputs, expected, indices = model(crops), expected[:FACE_COUNT], indices[:FACE_COUNT]
        decoded = decode_outputs(outputs)
        buffer.set_priorities(torch.where(is_face, 1, 0.05 + decoded.face_logits.detach().sigmoid()))
        loss = compute_landmark_loss(decoded, expected, along_weights[indices], inner_weights[indices])
        if outputs.shape[1] > 1:
            loss += compute_vote_loss(outputs[:FACE_COUNT], expected)
        return loss + 0.7 * functional.binary_cross_entropy_with_logits(decoded.face_logits, is_face.float())

    def validate() -> str:
        across, along, inner, _ = compute_errors(decode_outputs(model(plain_crops)).landmarks, plain_landmarks)
        return ", ".join(
            f"{name} {100 * errors.mean():.2f} (labelled by people: {100 * errors[is_human_labelled].mean():.2f})"
            for name, errors in (("across the jaw", across), ("along it", along), ("inner", inner))
        )

    arrays = train_models(
        {design.name: model}, compute_loss, validate, schedule, work_directory, learning_rate=design.learning_rate
    )
    arrays[design.name]["crop_size"] = np.array(crop_size)
    return arrays
