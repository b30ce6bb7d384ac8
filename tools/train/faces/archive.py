"""Collect the training photos and their labels into two compact files, which are all that training reads."""

import pickle
from pathlib import Path

import cv2
import numpy as np
from scipy.interpolate import CubicSpline

import facestream
from facestream.detection.alignment import fit_face_transform
from facestream.detection.ibug import JAW
from facestream.detection.landmarks import load_mean_shape
from facestream.geometry import SimilarityTransform, pairs_to_points
from tools.datasets import ANCHOR_NAMES, FACE_SETS, is_held_out, read_labels

MAX_FACE_SIZE = 50  # in pixels; larger faces are downscaled
CONTEXT_RADIUS = 2.6  # of the stored crop, in face sizes


def align_landmarks(landmarks: np.ndarray) -> SimilarityTransform:
    return SimilarityTransform(*fit_face_transform(landmarks, load_mean_shape().pseudoinverse))


def fit_anchor_transform(anchors: np.ndarray) -> tuple[complex, complex]:
    """Return (origin, axis) of a face from its eyes and mouth. Their vertical distance gives its size at any yaw."""
    origin, eye_distance = anchors[:2].mean(), anchors[1] - anchors[0]
    downwards = (anchors[2] - origin) / 1.05j
    axis = eye_distance + downwards
    return origin, axis / abs(axis) * max(abs(axis) / 2, 0.95 * abs(downwards))


def encode_image(image: np.ndarray, quality: int) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1].tobytes()


def label_with_bundled_network(image: np.ndarray, jaw: np.ndarray) -> np.ndarray | None:
    """Model-label a face that lacks iBUG's landmarks, and move the jaw points along their normals onto `jaw`."""
    faces = facestream.Tracker(max_faces=1).update(image)
    if not faces:
        return None
    landmarks = pairs_to_points(faces[0].landmarks)
    points, indices = landmarks[JAW], np.arange(17)
    curve = CubicSpline(np.linspace(0, 1, len(jaw)), jaw)(np.linspace(0, 1, 300))
    normals = 1j * np.gradient(points) / abs(np.gradient(points))
    nearest = abs(curve - points[:, None]).argmin(1)
    is_covered = (nearest > 0) & (nearest < len(curve) - 1)
    points += normals * np.interp(indices, indices[is_covered], ((curve[nearest] - points) / normals).real[is_covered])
    return landmarks


def collect_faces(data_directory: Path) -> list[dict]:
    """Return a grey crop of each face with its landmarks, normalised so that `origin + axis * landmarks` are pixels."""
    records = []
    for set_name in FACE_SETS:
        for label in read_labels(data_directory, f"faces/train/{set_name}"):
            image = cv2.imread(str(data_directory / label["path"]), cv2.IMREAD_GRAYSCALE)
            landmarks = pairs_to_points(label.get("points_68", label["points"]))
            if (
                len(landmarks) != 68
                and (landmarks := label_with_bundled_network(image, pairs_to_points(label["jaw"]))) is None
            ):
                continue
            if (scale := MAX_FACE_SIZE / align_landmarks(landmarks).scale) < 0.95:
                image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
                landmarks = scale * landmarks + (scale - 1) * (0.5 + 0.5j)
            transform = align_landmarks(landmarks)
            centre, radius = transform.transform_points(0.55j), CONTEXT_RADIUS * transform.scale
            # Cropping on the JPEG block grid avoids a second set of block artefacts.
            left, top = (max(int(value - radius) // 8 * 8, 0) for value in (centre.real, centre.imag))
            image = image[top : int(centre.imag + radius), left : int(centre.real + radius)]
            records.append(
                {
                    "image": encode_image(image, 85),
                    "landmarks": transform.inverse_transform_points(landmarks).astype(np.complex64),
                    "origin": transform.origin - complex(left, top),
                    "axis": transform.axis,
                    "yaw": label.get("yaw"),
                    "set": label["image"].split("_")[0] if set_name == "pool" else set_name,
                    "is_validation": is_held_out(label["path"]),
                }
            )
    return records


def collect_scenes(data_directory: Path) -> list[dict]:
    """Return each photo whose faces are all labelled, with (origin, axis) of its faces and of its ignored boxes."""
    labels = read_labels(data_directory, "scenes")
    paths = sorted(data_directory.glob("no_faces/*.jpg"))
    labels += [{"path": f"no_faces/{path.name}", "faces": [], "ignore": []} for path in paths]
    return [
        {
            "image": encode_image(cv2.imread(str(data_directory / label["path"]), cv2.IMREAD_GRAYSCALE), 80),
            "faces": [
                (fit_anchor_transform(pairs_to_points([face[key] for key in ANCHOR_NAMES]))) for face in label["faces"]
            ],
            "ignored": [(complex(x + w / 2, y + 0.4 * h), complex(h / 3)) for x, y, w, h in label["ignore"]],
            "is_validation": is_held_out(label["path"]),
        }
        for label in labels
    ]


def write_archives(data_directory: Path, work_directory: Path) -> None:
    (work_directory / "scenes.pickle").write_bytes(pickle.dumps(collect_scenes(data_directory)))
    (work_directory / "faces.pickle").write_bytes(pickle.dumps(collect_faces(data_directory)))
