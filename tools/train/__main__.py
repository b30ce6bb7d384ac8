"""Train a face network, starting from the bundled one, and replace that: python -m tools.train TASK DATA WORK"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

from facestream.inference.network import WEIGHTS_DIRECTORY
from tools.train.faces import archive, descriptor, detector, edges, head_pose, landmarks, recognition_teacher
from tools.train.trainer import Schedule, select_device

TASKS = {
    "detector": (detector.STEP_COUNT, detector.train_networks),
    "narrow-landmarks": (landmarks.STEP_COUNT, partial(landmarks.train_networks, design=landmarks.NARROW)),
    "wide-landmarks": (landmarks.STEP_COUNT, partial(landmarks.train_networks, design=landmarks.WIDE)),
    "narrow-edges": (edges.STEP_COUNT, partial(edges.train_networks, name="narrow_edges")),
    "wide-edges": (edges.STEP_COUNT, partial(edges.train_networks, name="wide_edges")),
    "descriptor": (descriptor.STEP_COUNT, descriptor.train_networks),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("task", choices=[*TASKS, "head-pose"])
parser.add_argument("data", type=Path, help="directory of the labelled sets")
parser.add_argument("work", type=Path, help="directory for prepared data and checkpoints")
parser.add_argument("--steps", type=int, help="override the task's number of steps")
parser.add_argument("--teacher", type=Path, help="for descriptor: dlib_face_recognition_resnet_model_v1.dat")
parser.add_argument("--seconds", type=float, default=float("inf"), help="finish after this time at the latest")
arguments = parser.parse_args()
if arguments.task == "descriptor" and not arguments.teacher:
    parser.error("descriptor needs --teacher")
arguments.work.mkdir(parents=True, exist_ok=True)

if not (arguments.work / "faces.pickle").exists():
    archive.write_archives(arguments.data, arguments.work)
if arguments.teacher:
    recognition_teacher.convert_dlib_model(arguments.teacher, arguments.work / "teacher.npz")
if arguments.task == "head-pose":
    weights_files = {"head_pose": {"weights": head_pose.fit_pose_weights(arguments.work)}}
else:
    select_device()
    step_count, train_networks = TASKS[arguments.task]
    weights_files = train_networks(arguments.work, Schedule(arguments.steps or step_count, arguments.seconds))
for name, arrays in weights_files.items():
    np.savez(WEIGHTS_DIRECTORY / f"{name}.npz", **arrays)
