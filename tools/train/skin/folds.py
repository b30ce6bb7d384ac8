"""Trains a network on all folds, and one without each fold, from the same batches."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tools.train.model import Model
from tools.train.quantization import Layer
from tools.train.skin.crops import FOLD_COUNT
from tools.train.trainer import Schedule, train_models

CELL_SIZE = 4  # each 16 output channels are the pixels of a square cell of this width


class Task(NamedTuple):
    create_model: Callable[[], Model]
    sample_batch: Callable[[], tuple[Tensor, Tensor]]  # features and labels, in order of fold
    compute_loss: Callable[[Tensor, Tensor], Tensor]  # from logits (count, maps, rows, columns) and labels
    initial_logit: float


def create_layers(first: Layer, channel_count: int, dilations: Sequence[int]) -> list[Layer]:
    """Return two layers of stride 2, a 3x3 layer for each of `dilations`, and the output layer."""
    dilated = [Layer(channel_count, padding=(step, step), dilation=(step, step)) for step in dilations]
    output = Layer(CELL_SIZE**2, (1, 1), padding=(0, 0))
    return [first, Layer(channel_count, (4, 4), (2, 2)), *dilated, output]


def compute_weighted_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the cross-entropy of one map. `labels` holds its targets and their weights."""
    return torch.nn.functional.binary_cross_entropy_with_logits(logits[:, 0], labels[:, 0], labels[:, 1])


def train_folds(name: str, task: Task, schedule: Schedule, work_directory: Path) -> None:
    """Write NAME.npz, trained on all folds, and NAME0.npz to NAME3.npz, each trained without that fold.

    Most steps are shared: two networks learn from two folds each, and the five are fine-tuned from those.
    """
    halves = {f"{name}_half{index}": task.create_model() for index in range(2)}
    for model in halves.values():
        model[-1].bias.data.fill_(task.initial_logit)
    _train_on_folds(halves, [(0, 1), (2, 3)], task, _scale_schedule(schedule, 1, 0.6), work_directory)
    first, second = halves.values()
    parents = {name: first, f"{name}0": second, f"{name}1": second, f"{name}2": first, f"{name}3": first}
    fold_sets = [(0, 1, 2, 3), (1, 2, 3), (0, 2, 3), (0, 1, 3), (0, 1, 2)]
    models = {key: deepcopy(parent).train() for key, parent in parents.items()}
    _train_on_folds(models, fold_sets, task, _scale_schedule(schedule, 0.2, 0.4), work_directory)


def _scale_schedule(schedule: Schedule, step_fraction: float, time_fraction: float) -> Schedule:
    return Schedule(round(step_fraction * schedule.step_count), time_fraction * schedule.time_limit)


def _train_on_folds(
    models: dict[str, Model], fold_sets: list[tuple[int, ...]], task: Task, schedule: Schedule, work_directory: Path
) -> None:
    """Train each of `models` on the crops of its folds, and write its weights."""
    folds = torch.arange(FOLD_COUNT).repeat_interleave(len(task.sample_batch()[0]) // FOLD_COUNT)
    rows = [torch.isin(folds, torch.tensor(fold_set)).nonzero()[:, 0] for fold_set in fold_sets]

    def compute_loss() -> Tensor:
        features, labels = task.sample_batch()
        logits = (model(features[indices]) for model, indices in zip(models.values(), rows, strict=True))
        maps = (torch.pixel_shuffle(cells.permute(0, 3, 1, 2), CELL_SIZE) for cells in logits)
        return sum(map(task.compute_loss, maps, (labels[indices] for indices in rows))) / len(models)

    for key, arrays in train_models(models, compute_loss, str, schedule, work_directory, weight_decay=0.1).items():
        np.savez_compressed(work_directory / f"{key}.npz", **arrays)
