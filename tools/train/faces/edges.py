"""Train an edge network: on each profile of a strip, where does the labelled jaw line cross it?

It learns to correct the bundled wide landmark network, so train that first.
"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from facestream.contour.strip import (
    COLUMN_COUNT,
    COLUMN_OFFSETS,
    COLUMN_SPACING,
    PROFILE_COUNT,
    ROW_COUNT,
    compute_spline_weights,
)
from facestream.detection.ibug import JAW
from tools.train.dequantization import load_bundled_model
from tools.train.faces import landmarks
from tools.train.faces.canvases import (
    CANVAS_FACE_SIZE,
    CANVAS_ORIGIN,
    downscale_canvases,
    draw_alignment_errors,
    draw_canvases,
    render_plain_canvases,
    sample_crops,
)
from tools.train.faces.landmark_loss import decode_outputs
from tools.train.faces.portraits import load_portraits
from tools.train.faces.tensors import (
    draw_bernoulli,
    draw_complex_normal,
    draw_log_uniform,
    sample_images,
    standardize_images,
    to_tensor,
)
from tools.train.quantization import Layer
from tools.train.replay import ReplayBuffer
from tools.train.trainer import BATCH_SCALE, Schedule, train_models

STEP_COUNT, BATCH_SIZE, LEARNING_RATE = 5000, 64 * BATCH_SCALE, 1e-3
# Jaw lines that people drew freely follow the visible edge most closely, and model-labelled ones least.
SET_EMPHASIS = {"fei": 4.0, "webmorph": 3.0, "muct": 1.5, "wider": 0.4, "fairface": 0.4, "pointing": 0.4}
CHANNEL_COUNTS = {"narrow_edges": (16, 32, 64), "wide_edges": (32, 48, 96)}  # by the name of the weights file


def create_layers(name: str) -> tuple[Layer, ...]:
    second_count, third_count, last_count = CHANNEL_COUNTS[name]
    return (
        Layer(16, (6, 4), (4, 2)),
        Layer(second_count),
        Layer(third_count, stride=(1, 2)),
        Layer(last_count, (1, 8), padding=(0, 0)),  # one column from here on; the next layers convolve along the jaw
        *(Layer(last_count, (3, 1), padding=(step, 0), dilation=(step, 1)) for step in (1, 3, 6)),
        Layer(COLUMN_COUNT, (1, 1), padding=(0, 0)),
    )


class StripSampler:
    """Samples strips along predicted jaw lines, and scores an edge network's output on them."""

    def __init__(self) -> None:
        self._row_weights, self._profile_weights = (
            to_tensor(compute_spline_weights(count).mT) for count in (ROW_COUNT, PROFILE_COUNT)
        )
        self._offsets = to_tensor(COLUMN_OFFSETS)
        cosines = np.cos(np.pi * np.outer(np.arange(7), np.linspace(0, 1, 17)))
        self._bend_modes = to_tensor(cosines / np.array([1.2, 1.2, 1.3, 1.6, 2.2, 3, 4])[:, None] + 0j)

    def draw_bends(self, count: int) -> Tensor:
        """Draw smooth errors of a jaw line in face sizes: a network errs less on training faces than on others."""
        return (draw_log_uniform(0.004, 0.028, count, 1) * draw_complex_normal(count, 7)) @ self._bend_modes

    def sample_strips(self, images: Tensor, jaws: Tensor, labelled_jaws: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return strips along `jaws`, the label's offset on each profile in face sizes, and whether it is valid."""
        jaws, labelled_jaws = (CANVAS_ORIGIN + CANVAS_FACE_SIZE * points for points in (jaws, labelled_jaws))
        rows, normals = self._evaluate_spline(jaws, self._row_weights)
        strips = sample_images(images, rows[..., None] + normals[..., None] * (CANVAS_FACE_SIZE * self._offsets))
        profiles, normals = self._evaluate_spline(jaws, self._profile_weights)
        curve, curve_normals = self._evaluate_spline(labelled_jaws, self._row_weights)
        relative = (curve[:, None] - profiles[..., None]) * normals[..., None].conj() / CANVAS_FACE_SIZE
        nearest = (relative.imag.abs() + 0.3 * relative.real.abs()).argmin(2)
        nearest_normals = curve_normals.gather(1, nearest).conj()
        distances = ((curve.gather(1, nearest) - profiles) * nearest_normals).real / CANVAS_FACE_SIZE
        offsets = distances / (normals * nearest_normals).real.clamp_min(0.5)
        return standardize_images(strips, 4), offsets, offsets.abs() < self._offsets[-1] + 0.1

    def compute_errors(self, logits: Tensor, offsets: Tensor) -> Tensor:
        """Return the absolute error of the mean of each profile's distribution."""
        return ((logits[:, :, 0].softmax(2) * self._offsets).sum(2) - offsets).abs()

    def compute_loss(self, logits: Tensor, offsets: Tensor) -> Tensor:
        offsets = offsets.clamp(COLUMN_OFFSETS[0], COLUMN_OFFSETS[-1])
        targets = (-0.5 * ((self._offsets - offsets[..., None]) / (0.6 * COLUMN_SPACING)) ** 2).softmax(2)
        return 10 * self.compute_errors(logits, offsets) - (targets * logits[:, :, 0].log_softmax(2)).sum(2)

    @staticmethod
    def _evaluate_spline(knots: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        points, tangents = knots @ weights[0], knots @ weights[1]
        return points, 1j * tangents / (tangents.abs() + 1e-6)


def train_networks(work_directory: Path, schedule: Schedule, name: str) -> dict[str, dict[str, np.ndarray]]:
    (training, validation), sampler = load_portraits(work_directory), StripSampler()
    training.weights *= to_tensor([SET_EMPHASIS.get(name, 1.0) for name in training.set_names])
    plain_canvases, plain_landmarks = render_plain_canvases(validation)
    landmark_name, crop_size, landmark_layers, *_ = landmarks.WIDE

    def crop_canvases(canvases: Tensor) -> Tensor:
        return sample_crops(downscale_canvases(canvases, crop_size), crop_size)

    landmark_model = load_bundled_model(landmark_name, landmark_layers, crop_canvases(plain_canvases)).eval()

    @torch.no_grad()
    def predict_jaws(canvases: Tensor) -> Tensor:
        return decode_outputs(landmark_model(crop_canvases(canvases))).landmarks[:, JAW]

    def generate_batch() -> tuple[Tensor, ...]:
        alignment_errors = draw_alignment_errors(torch.full((BATCH_SIZE,), 0.03))
        canvases, expected = draw_canvases(training, training.draw_indices(BATCH_SIZE), *alignment_errors)
        return canvases.round().byte(), predict_jaws(canvases), expected[:, JAW]

    buffer = ReplayBuffer(generate_batch, 10, capacity=200)
    plain_strips, plain_offsets, _ = sampler.sample_strips(
        plain_canvases, predict_jaws(plain_canvases), plain_landmarks[:, JAW]
    )
    model = load_bundled_model(name, create_layers(name), plain_strips)

    def compute_loss() -> Tensor:
        canvases, predicted, expected = buffer.draw_batch()
        strips, offsets, is_valid = sampler.sample_strips(
            canvases.float(), predicted + sampler.draw_bends(BATCH_SIZE), expected
        )
        is_flipped = draw_bernoulli(0.5, BATCH_SIZE, 1)
        strips = torch.where(is_flipped[..., None], strips.flip(1), strips)
        offsets, is_valid = (torch.where(is_flipped, values.flip(1), values) for values in (offsets, is_valid))
        return (is_valid * sampler.compute_loss(model(strips), offsets)).mean()

    def validate() -> str:
        before, after = plain_offsets.abs(), sampler.compute_errors(model(plain_strips), plain_offsets)
        return f"error {100 * before[:, 2:-2].mean():.2f} before, {100 * after[:, 2:-2].mean():.2f} after"

    return train_models({name: model}, compute_loss, validate, schedule, work_directory, learning_rate=LEARNING_RATE)
