"""Decode a landmark network's output map, and score it against labelled landmarks."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from facestream.detection.crop import LANDMARK_CROP_SIDE
from facestream.detection.ibug import INNER, JAW, LOWER_EDGES, UPPER_EDGES
from facestream.detection.landmark_network import (
    FACE_LOGIT_INDEX,
    LOG_ERROR_BIAS,
    LOG_ERRORS_START,
    OFFSET_SCALE,
    WEIGHTS_START,
    Y_OFFSETS_START,
)
from tools.train.faces.canvases import make_landmark_grid
from tools.train.faces.tensors import to_tensor

# Eyes and mouth corners define the face frame, so they count double.
INNER_WEIGHTS = 1.0 + np.isin(np.arange(68), [*range(36, 48), 48, 54])[INNER]
VOTE_RADIUS = 0.7  # in cells; the standard deviation of the weights that the cells around a landmark should have


class Decoded(NamedTuple):
    landmarks: Tensor  # (batch, 68), in face sizes
    log_jaw_errors: Tensor  # (batch, 17)
    face_logits: Tensor  # (batch,)


@cache
def _load_constants() -> tuple[Tensor, ...]:
    return tuple(map(to_tensor, (UPPER_EDGES, LOWER_EDGES, INNER_WEIGHTS)))


def _split_outputs(outputs: Tensor) -> tuple[Tensor, ...]:
    """Return the x offsets, y offsets, weight logits, log errors and face logit, each of shape (batch, cells, n)."""
    bounds = [Y_OFFSETS_START, WEIGHTS_START, LOG_ERRORS_START, FACE_LOGIT_INDEX, FACE_LOGIT_INDEX + 1]
    return outputs.flatten(1, 2).split(np.diff([0, *bounds, outputs.shape[3]]).tolist(), 2)[:5]


def decode_outputs(outputs: Tensor) -> Decoded:
    """The batched equivalent of the package's decoding."""
    x_offsets, y_offsets, logits, log_errors, face_logits = _split_outputs(outputs)
    weights, centres = logits.softmax(1), make_landmark_grid(outputs.shape[1]).view(-1, 1)
    x, y = (
        (weights * (centre + OFFSET_SCALE * offsets)).sum(1)
        for centre, offsets in ((centres.real, x_offsets), (centres.imag, y_offsets))
    )
    log_jaw_errors = (weights[..., JAW].detach() * log_errors).sum(1) + LOG_ERROR_BIAS
    return Decoded(torch.complex(x, y), log_jaw_errors, face_logits.mean((1, 2)))


def compute_errors(landmarks: Tensor, expected: Tensor) -> tuple[Tensor, ...]:
    """Return the jaw's errors across and along its line, the other points' errors, and those of eyelid and lip gaps."""
    (upper_indices, lower_indices, _), differences, jaw = _load_constants(), landmarks - expected, expected[:, JAW]
    tangents = torch.cat([jaw[:, 1:2] - jaw[:, :1], jaw[:, 2:] - jaw[:, :-2], jaw[:, -1:] - jaw[:, -2:-1]], 1)
    rotated = differences[:, JAW] * tangents.conj() / (tangents.abs() + 1e-6)
    gaps = (differences.imag.index_select(1, upper_indices) - differences.imag.index_select(1, lower_indices)).abs()
    return rotated.imag.abs(), rotated.real.abs(), (differences[:, INNER] + 1e-9).abs(), gaps


def compute_landmark_loss(decoded: Decoded, expected: Tensor, along_weights: Tensor, inner_weights: Tensor) -> Tensor:
    """Return the loss on the first rows of `decoded`: one for each row of `expected`."""
    across, along, inner, gaps = compute_errors(decoded.landmarks[: len(expected)], expected)
    inner_loss = 0.7 * (_load_constants()[2] * inner).mean(1) + 0.8 * gaps.mean(1)
    position_loss = (across.mean(1) + along_weights * along.mean(1) + inner_weights * inner_loss).mean()
    # The negative log likelihood of Laplace errors, which is least where the predicted error is right.
    log_errors = decoded.log_jaw_errors[: len(expected)]
    return 10 * position_loss + 0.1 * (across.detach() * (-log_errors).clamp_max(8).exp() + log_errors).mean()


def compute_vote_loss(outputs: Tensor, expected: Tensor) -> Tensor:
    """Return a loss that makes each cell near a landmark vote for it, which a map learns faster than the mean."""
    x_offsets, y_offsets, logits, *_ = _split_outputs(outputs)
    centres = make_landmark_grid(outputs.shape[1]).view(-1, 1)
    x, y = expected.real[:, None] - centres.real, expected.imag[:, None] - centres.imag
    radius = VOTE_RADIUS * LANDMARK_CROP_SIDE / outputs.shape[1]
    targets = ((x * x + y * y) * (-0.5 / radius**2)).softmax(1)
    distances = (OFFSET_SCALE * x_offsets - x).abs() + (OFFSET_SCALE * y_offsets - y).abs()
    return (targets * (2 * distances - 0.1 * logits.log_softmax(1))).sum(1).mean()
