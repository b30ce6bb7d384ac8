"""Prepare the labelled photos, or train a skin network and its cross-validation folds."""

import argparse
import importlib
from pathlib import Path

STEP_COUNTS = {"face_wrinkles": 3000, "skin_mask": 2000, "acne": 1500}

parser = argparse.ArgumentParser(prog="python -m tools.train.skin", description=__doc__)
parser.add_argument("stage", choices=["prepare", *STEP_COUNTS])
parser.add_argument("work", type=Path, help="directory of the archive, the checkpoints and the weights")
parser.add_argument("--data", type=Path, help="for prepare: directory of the labelled sets")
parser.add_argument("--pretrained", type=Path, help="for acne: model.safetensors of timm/resnet18.a1_in1k")
parser.add_argument("--steps", type=int, help="default: as for the bundled networks")
parser.add_argument("--time-limit", type=float, default=float("inf"), help="in seconds")
arguments = parser.parse_args()
if arguments.stage == "acne" and not arguments.pretrained:
    parser.error("acne needs --pretrained")
arguments.work.mkdir(parents=True, exist_ok=True)
if arguments.stage == "prepare":  # imports are deferred: preparation needs no PyTorch, and training no decoder
    from tools.train.skin.preparation import prepare_archive

    prepare_archive(arguments.data, arguments.work)
else:
    from safetensors.torch import load_file

    from tools.train.skin.archive import read_archive
    from tools.train.skin.folds import train_folds
    from tools.train.trainer import Schedule, select_device

    select_device()
    states = [load_file(arguments.pretrained)] if arguments.stage == "acne" else []
    module = importlib.import_module(f"tools.train.skin.{arguments.stage}")
    task = module.create_task(read_archive(arguments.work), *states)
    schedule = Schedule(arguments.steps or STEP_COUNTS[arguments.stage], arguments.time_limit)
    train_folds(arguments.stage, task, schedule, arguments.work)
