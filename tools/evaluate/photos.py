"""Converts labelled photos to CIF frames, and scores the tracker on them."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from facestream import Face, Tracker
from facestream.geometry import SimilarityTransform
from tools.datasets import HUMAN_LABELLED_SETS, is_held_out, read_labels
from tools.evaluate.scoring import GroundTruth, compute_contour_error
from tools.synthetic_video import CIF, warp_image

FACE_SIZES = (22, 32, 48)  # in pixels


class Still(NamedTuple):
    image: np.ndarray
    truth: GroundTruth
    size: float


class StillResult(NamedTuple):
    still: Still
    face: Face | None  # the face with the smallest error
    error: float


def load_scaled_photo(data_directory: Path, label: dict, size: float) -> tuple[np.ndarray, GroundTruth]:
    truth = GroundTruth.from_label(label)
    scale = size / truth.face_size
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    photo = cv2.resize(cv2.imread(str(data_directory / label["path"])), None, None, scale, scale, interpolation)
    return photo, truth.apply_transform(SimilarityTransform((scale - 1) * (0.5 + 0.5j), scale))


def create_still(data_directory: Path, label: dict, size: float, shift: complex = 0, degrees: float = 0) -> Still:
    """Return a CIF frame with the labelled mouth at the offset `shift` from its centre."""
    photo, truth = load_scaled_photo(data_directory, label, size)
    rotation = np.exp(1j * np.radians(degrees))
    transform = SimilarityTransform(complex(*CIF) / 2 + shift - rotation * truth.anchors[2], rotation)
    return Still(warp_image(photo, transform, CIF), truth.apply_transform(transform), size)


def read_stills(data_directory: Path, name: str) -> list[Still]:
    """Load the test set `name` with each photo at one of `FACE_SIZES`, or "held-out" with each at all of them."""
    rng = np.random.default_rng(0)
    if name == "held-out":
        labels = [
            label
            for set_name in HUMAN_LABELLED_SETS
            for label in read_labels(data_directory, f"faces/train/{set_name}")
        ]
        pairs = [(label, size) for label in labels if is_held_out(label["path"]) for size in FACE_SIZES]
    else:
        pairs = [(label, FACE_SIZES[i % 3]) for i, label in enumerate(read_labels(data_directory, f"faces/{name}"))]
    return [create_still(data_directory, label, size, complex(*rng.integers(-40, 41, 2))) for label, size in pairs]


def find_nearest_face(faces: Iterable[Face], truth: GroundTruth) -> tuple[Face | None, float]:
    pairs = ((face, compute_contour_error(face.contour, truth)) for face in faces)
    return min(pairs, key=lambda pair: pair[1], default=(None, np.inf))


def evaluate_stills(stills: Iterable[Still], method: str = "learned") -> list[StillResult]:
    tracker = Tracker(method=method, max_faces=4, independent=True)
    return [StillResult(still, *find_nearest_face(tracker.update(still.image), still.truth)) for still in stills]
