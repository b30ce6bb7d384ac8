"""Skin on whole faces: wrinkles found in labelled boxes, false findings on children, and repeatability."""

from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from facestream import Skin
from facestream.config import SkinOptions
from facestream.skin.analysis import analyse_photo_faces
from facestream.skin.repeatability import REPEATABILITY_LIMITS, compute_repeatability_limit
from tools.evaluate.skin_scoring import recompress_jpeg, rescale_image, use_held_out_networks
from tools.skin_datasets import read_skin_labels
from tools.tables import print_table

VARIANTS = {
    "mirrored": partial(cv2.flip, flipCode=1),
    "shifted by 3 px": lambda image: image[3:, 3:].copy(),
    "JPEG quality 80": partial(recompress_jpeg, quality=80),
    "enlarged by 1.3": partial(rescale_image, scale=1.3),
}
ResultPairs = list[tuple[str, Skin, Skin]]  # the variant's name, the result for the photo, and that for the variant


def analyse_variants(
    data: Path, labels: list[dict], weights_directory: Path | None, options: SkinOptions, with_variants: bool
) -> tuple[list[Skin], ResultPairs]:
    skins, pairs = [], []
    for label in labels:
        image = cv2.imread(str(data / label["path"]))
        with use_held_out_networks(weights_directory, label["fold"]):
            skins.append(analyse_photo_faces(image, options, 1)[0])
            for name, transform in VARIANTS.items() if with_variants else ():
                pairs.append((name, skins[-1], analyse_photo_faces(transform(image), options, 1)[0]))
    return skins, [pair for pair in pairs if all(skin.eye_distance and skin.regions for skin in pair[1:])]


def sum_total(skin: Skin, total_name: str) -> float:
    return sum(getattr(totals, total_name) or 0 for totals in skin.regions.values())


def compute_box_recall(labels: list[dict], skins: list[Skin]) -> dict[str, float]:
    """Return by kind the % of boxes through which a wrinkle runs for a quarter of their longer side."""
    hits = defaultdict(list)
    for label, skin in zip(labels, skins, strict=True):
        drawn = np.zeros((1024, 1024), np.uint8)
        cv2.polylines(drawn, [np.int32(np.round(wrinkle.points)) for wrinkle in skin.wrinkles], False, 1)
        for kind, boxes in label["boxes"].items() if skin.wrinkle_status == "ok" else ():
            for left, top, right, bottom in np.int32(boxes).clip(0):
                hits[kind].append(drawn[top:bottom, left:right].sum() >= max(right - left, bottom - top) / 4)
    return {kind: 100 * np.mean(hits[kind]) for kind in sorted(hits)}


def summarise_repeatability(total_name: str, pairs: ResultPairs) -> list:
    """Return the mean total, its mean change in % by variant, the coefficient that covers 95%, and the coverage."""
    totals = np.array([[sum_total(skin, total_name) for skin in pair[1:]] for pair in pairs])
    changes, names = abs(totals[:, 1] - totals[:, 0]), np.array([pair[0] for pair in pairs])
    row = [total_name, totals.mean(), *(100 * changes[names == name].mean() / totals.mean() for name in VARIANTS)]
    region_totals = np.array(
        [
            [getattr(before.regions[region], total_name) or 0, getattr(after.regions[region], total_name) or 0]
            for name, before, after in pairs
            for region in before.regions.keys() & after.regions.keys()
            if name != "mirrored"
        ]
    )
    for values in (totals, region_totals):
        values = values[values.any(axis=1)]
        differences = abs(values[:, 1] - values[:, 0])
        coefficients = (differences - REPEATABILITY_LIMITS[total_name].floor) / np.sqrt(values.mean(axis=1))
        limits = [compute_repeatability_limit(total_name, *pair) for pair in values]
        row += [np.percentile(coefficients, 95), 100 * np.mean(differences <= limits)]
    return row


def print_report(data: Path, weights_directory: Path | None) -> None:
    analyse = partial(analyse_variants, data, weights_directory=weights_directory, options=SkinOptions())
    labels = read_skin_labels(data, "portraits")
    lined = [label for label in labels if "boxes" in label]
    child_skins, _ = analyse([label for label in labels if "child" in label], with_variants=False)
    lined_skins, wrinkle_pairs = analyse(lined, with_variants=True)
    children = [skin for skin in child_skins if skin.wrinkle_status == "ok"]
    scores = compute_box_recall(lined, lined_skins) | {
        "analysed": 100 * np.mean([skin.wrinkle_status == "ok" for skin in lined_skins + child_skins]),
        "child_length": np.mean([sum_total(skin, "wrinkle_length") for skin in children]),
        "child_lesions": np.mean([len(skin.lesions) for skin in children]),
        "lined_inflammatory": np.mean([sum_total(skin, "inflammatory") for skin in lined_skins]),
    }
    print_table(list(scores), [list(scores.values())])
    print(Counter(flag for skin in lined_skins if skin.quality for flag in skin.quality.flags))
    acne_labels = read_skin_labels(data, "acne/faces")[::7]
    _, acne_pairs = analyse(acne_labels, options=SkinOptions(wrinkles=False), with_variants=True)
    rows = [
        summarise_repeatability(name, wrinkle_pairs if name.startswith("wrinkle") else acne_pairs)
        for name in REPEATABILITY_LIMITS
    ]
    headings = ["coefficient, face", "% within limit", "coefficient, region", "% within limit"]
    print_table(["total", "mean", *VARIANTS, *headings], rows, decimals=3)
