"""The training loop."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from tools.train.model import Model, export_models
from tools.train.muon import Muon

WARMUP_STEP_COUNT = 200
CHECKPOINT_COUNT = 8
PRETRAINED_LEARNING_RATE = 1e-3  # of a model's backbone
BATCH_SCALE = 6 if torch.cuda.is_available() else 1  # a GPU is idle on the batch sizes that suit a CPU


class Schedule(NamedTuple):
    """The learning rate falls to zero at `step_count` steps or after `time_limit` seconds, whichever is first."""

    step_count: int
    time_limit: float = float("inf")


def select_device() -> None:
    """Make the GPU, if there is one, the default device of new tensors, and seed PyTorch."""
    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cudnn.benchmark = True
    torch.set_flush_denormal(True)
    torch.manual_seed(0)


def train_models(
    models: dict[str, Model],
    compute_loss: Callable[[], torch.Tensor],
    validate: Callable[[], str],
    schedule: Schedule,
    work_directory: Path,
    *,
    learning_rate: float = 3e-3,
    weight_decay: float = 0.05,
) -> dict[str, dict[str, np.ndarray]]:
    """Minimise `compute_loss`, and return each model's quantised arrays. A run resumes from its checkpoint."""
    modules = torch.nn.ModuleDict(models)
    matrices = [[block.matrix for block in list(model)[max(len(model.backbone), 1) : -1]] for model in models.values()]
    pretrained = [
        parameter for model in models.values() for block in model.backbone for parameter in block.parameters()
    ]
    other_parameters = set(modules.parameters()).difference(*matrices, pretrained)
    optimizers = [Muon(group, learning_rate, weight_decay) for group in matrices]
    optimizers.append(torch.optim.AdamW(list(other_parameters), learning_rate, weight_decay=0.01, fused=True))
    if pretrained:
        optimizers.append(torch.optim.AdamW(pretrained, PRETRAINED_LEARNING_RATE, weight_decay=0.05, fused=True))
    checkpoint_path, progress = work_directory / f"{next(iter(models))}.pt", 0.0
    if checkpoint_path.exists():
        progress, state = torch.load(checkpoint_path, map_location=torch.get_default_device())
        modules.load_state_dict(state)

    start_time, start_progress, step, loss_sum, loss_count = time.monotonic(), progress, 0, torch.zeros(()), 0
    while progress < 1:
        step += 1
        modules.zero_grad()
        loss = compute_loss()
        loss.backward()
        loss_sum, loss_count = loss_sum + loss.detach(), loss_count + 1
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * min(step / WARMUP_STEP_COUNT, 1.002 - progress)
            optimizer.step()
        elapsed, previous_progress = time.monotonic() - start_time, progress
        progress = start_progress + max(step / schedule.step_count, elapsed / schedule.time_limit)
        if int(progress * CHECKPOINT_COUNT) > int(previous_progress * CHECKPOINT_COUNT):
            torch.save([progress, modules.state_dict()], checkpoint_path)
            with torch.no_grad():
                modules.eval()
                print(f"step {step}, {elapsed:.0f} s, loss {loss_sum / loss_count:.4f}: {validate()}", flush=True)
                modules.train()
            loss_sum, loss_count = torch.zeros(()), 0
    modules.eval()
    return export_models(models, compute_loss)
