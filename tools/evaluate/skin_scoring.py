"""Scoring of wrinkles and acne, image degradations, and cross-validation with held-out networks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

import cv2
import numpy as np

from facestream import Skin
from facestream.config import SkinOptions
from facestream.inference import network
from facestream.skin import maps
from facestream.skin.analysis import analyse_photo_faces

ImageTransform = Callable[[np.ndarray], np.ndarray]
_load_network = cache(network.load_network)
_MATCH_KERNEL = np.uint8(np.hypot(*np.mgrid[-3:4, -3:4]) <= 3)


@contextmanager
def use_held_out_networks(weights_directory: Path | None, fold: int) -> Iterator[None]:
    """Temporarily use the skin networks in `weights_directory` that were trained without `fold`.

    A network without folds in that directory stays the bundled one.
    """
    if weights_directory is None:
        yield
        return

    def load_held_out_network(name: str) -> network.Network:
        path = weights_directory / f"{name}{fold}.npz"
        return _load_network(path) if path.exists() else network.load_bundled_network(name)

    with mock.patch.object(maps, "load_bundled_network", load_held_out_network):
        yield


def analyse_labelled_photos(
    data: Path,
    labels: Sequence[dict],
    weights_directory: Path | None,
    transform: ImageTransform = lambda image: image,
    *,
    faces: bool = False,
    **options,
) -> list[Skin]:
    """Analyse each photo after `transform`: as a close-up, or with `faces` as `facestream skin` does."""
    skins = []
    for label in labels:
        image = transform(cv2.imread(str(data / label["path"])))
        with use_held_out_networks(weights_directory, label["fold"]):
            skins.append(analyse_photo_faces(image, SkinOptions(**options), 1 if faces else None)[0])
    return skins


def recompress_jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)


def rescale_image(image: np.ndarray, scale: float) -> np.ndarray:
    return cv2.resize(image, None, None, scale, scale, cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def simulate_lower_resolution(image: np.ndarray, scale: float) -> np.ndarray:
    """Downscale by `scale`, compress as JPEG, and upscale to the original size."""
    return cv2.resize(
        recompress_jpeg(rescale_image(image, scale), 90), image.shape[1::-1], interpolation=cv2.INTER_CUBIC
    )


def apply_gains(image: np.ndarray, gains) -> np.ndarray:
    return np.clip(image * np.asarray(gains) + 0.5, 0, 255).astype(np.uint8)


def compute_f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / max(precision + recall, 1e-9)


def compute_wrinkle_scores(
    data: Path, labels: Sequence[dict], results: Sequence[Sequence[np.ndarray]]
) -> dict[str, float]:
    """Curve length matched within 3 px, pooled over the wrinkled foreheads. A result is a list of polylines.

    `detect` and `false` are Batool and Chellappa's ratios. Pieces shorter than 7 px are left out.
    """
    totals = {kind: np.zeros(5) for kind in ("wrinkled", "smooth", "hair")}
    for label, polylines in zip(labels, results, strict=True):
        truth = np.uint8(cv2.imread(str(data / "wrinkles" / label["curves"]), cv2.IMREAD_GRAYSCALE) > 0)
        detected_mask = np.zeros_like(truth)
        for points in polylines:
            if np.ptp(points, axis=0).max() >= 7:
                cv2.polylines(detected_mask, [np.round(points).astype(np.int32)], False, 1)
        covered = truth & cv2.dilate(detected_mask, _MATCH_KERNEL)
        matched = detected_mask & cv2.dilate(truth, _MATCH_KERNEL)
        totals[label["kind"]] += [mask.sum() for mask in (covered, truth, matched, detected_mask, 1 - truth)]
    false_alarm_percent = {kind: 100 * (total[3] - total[2]) / max(total[4], 1) for kind, total in totals.items()}
    covered, length, matched, detected_length, _ = totals["wrinkled"]
    precision, recall = matched / max(detected_length, 1), covered / length
    return {
        "f1": compute_f1(precision, recall),
        "precision": precision,
        "detect": 100 * recall,
        "false": false_alarm_percent["wrinkled"],
        "false_smooth": false_alarm_percent["smooth"],
        "false_hair": false_alarm_percent["hair"],
    }


def compute_acne_scores(labels: Sequence[dict], results: Sequence[Sequence[tuple[float, float]]]) -> dict[str, float]:
    """A result is a list of centres. A true positive lies in a labelled box; each box matches once."""
    hits = 0
    for label, centres in zip(labels, results, strict=True):
        boxes = list(label["boxes"])
        for x, y in centres:
            if containing_boxes := [box for box in boxes if box[0] <= x <= box[2] and box[1] <= y <= box[3]]:
                boxes.remove(
                    min(containing_boxes, key=lambda box: np.hypot(box[0] + box[2] - 2 * x, box[1] + box[3] - 2 * y))
                )
                hits += 1
    precision = hits / max(sum(map(len, results)), 1)
    recall = hits / sum(len(label["boxes"]) for label in labels)
    return {"f1": compute_f1(precision, recall), "precision": precision, "recall": recall}
