"""Accuracy by pose, occlusion and skin tone, and detection of masked people and of animals."""

from pathlib import Path

import cv2
import numpy as np

from facestream import Tracker
from facestream.config import MIN_RELIABLE_CONFIDENCE
from tools.datasets import read_labels
from tools.evaluate.photos import evaluate_stills, read_stills
from tools.evaluate.scoring import FAILURE_THRESHOLD, MISS_THRESHOLD
from tools.evaluate.stills import METRIC_NAMES, compute_metrics
from tools.synthetic_video import CIF
from tools.tables import print_table

GROUP_NAMES = {"hard": ("", "turned", "covered"), "tones": ("dark", "light_skin")}
YAW_RANGES = ((0, 30), (45, 60), (75, 90))


def evaluate_groups(data_directory: Path, set_name: str) -> list[list]:
    """Return each group's metrics, then the % with a confident fit and the % of those that are wrong."""
    labels, rows = read_labels(data_directory, f"faces/{set_name}"), []
    results = evaluate_stills(read_stills(data_directory, set_name))
    for group in GROUP_NAMES[set_name]:
        members = [
            result for result, label in zip(results, labels, strict=True) if not group or group in label["groups"]
        ]
        errors = [
            error for _, face, error in members if error < MISS_THRESHOLD and face.confidence >= MIN_RELIABLE_CONFIDENCE
        ]
        confidence_metrics = 100 * len(errors) / len(members), 100 * np.mean(np.greater(errors, FAILURE_THRESHOLD))
        rows.append([f"{set_name} {group}".strip(), *compute_metrics(members), *confidence_metrics])
    return rows


def evaluate_poses(data_directory: Path) -> list[list]:
    """Return, for each range of labelled yaw: the photo count, the % found, and the mean estimate and error."""
    tracker, pairs = Tracker(max_faces=1, independent=True), []
    for label in read_labels(data_directory, "poses"):
        faces = tracker.update(cv2.imread(str(data_directory / label["path"])))
        pairs.append((abs(label["yaw"]), faces[0].yaw * (np.sign(label["yaw"]) or 1) if faces else np.nan))
    (labelled, estimated), rows = np.transpose(pairs), []
    for low, high in YAW_RANGES:
        is_member = (low <= labelled) & (labelled <= high)
        values, errors = estimated[is_member], abs(estimated - labelled)[is_member]
        rows.append(
            [f"{low} to {high}", len(values), 100 * np.isfinite(values).mean(), np.nanmean(values), np.nanmean(errors)]
        )
    return rows


def count_detections(directory: Path) -> list:
    """Return the photo count, and the count with a face when each is scaled to fit a CIF frame."""
    tracker, images = Tracker(independent=True), [cv2.imread(str(path)) for path in sorted(directory.glob("*.jpg"))]
    scales = [min(CIF[0] / image.shape[1], CIF[1] / image.shape[0]) for image in images]
    resized = (
        cv2.resize(image, None, None, scale, scale, cv2.INTER_AREA) for image, scale in zip(images, scales, strict=True)
    )
    return [directory.name, len(images), sum(bool(tracker.update(image)) for image in resized)]


def print_report(data_directory: Path) -> None:
    rows = [row for set_name in GROUP_NAMES for row in evaluate_groups(data_directory, set_name)]
    print_table(["faces that are", *METRIC_NAMES, "confident %", "of those, wrong %"], rows)
    print_table(["labelled yaw", "photos", "found %", "mean estimate", "yaw error"], evaluate_poses(data_directory))
    print_table(
        ["set", "photos", "with a face"], [count_detections(data_directory / name) for name in ("masked", "animals")]
    )
