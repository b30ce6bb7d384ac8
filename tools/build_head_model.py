"""Write the bundled head model: python -m tools.build_head_model DATA

DATA holds ICT-FaceKit Light as head_model.npz, and the model-labelled Pointing'04 photos in faces/train/pool.
"""

import argparse
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from facestream.detection.ibug import MIRROR_INDICES
from facestream.geometry import pairs_to_points
from facestream.head_model.camera import Camera, compute_rotation
from facestream.head_model.fit import HeadFitter
from facestream.head_model.model import (
    EXPRESSION_COUNT,
    JAW_LANDMARK_COUNT,
    LANDMARK_COUNT,
    MODE_UNIT_MM,
    MODEL_PATH,
    HeadModel,
    load_head_model,
)

FACE_VERTEX_COUNT = 6706  # ICT-FaceKit's narrow face area: without the ears, the scalp and the neck
VERTEX_COUNT = 900
CANDIDATE_COUNT = 8
CALIBRATION_ROUND_COUNT = 3
MAX_CALIBRATION_YAW, MAX_CALIBRATION_PITCH = 45, 30


def convert_name(name: str) -> str:
    """Convert browDown_L to brow_down_left."""
    return re.sub("(?=[A-Z])", "_", name.replace("_L", "Left").replace("_R", "Right")).lower()


def normalize_model(source: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return vertices and modes in head coordinates, with the eye centres fixed under every identity."""
    vertices, expression, identity = (source[key] * (10.0, -10, -10) for key in ("vertices", "expression", "identity"))
    right_eye, left_eye = source["landmarks"][36:42], source["landmarks"][42:48]
    for shape in (vertices, *identity):
        shape -= (shape[right_eye] + shape[left_eye]).mean(axis=0) / 2
    identity -= (identity[:, left_eye, 0].mean(axis=1) / vertices[left_eye, 0].mean())[:, None, None] * vertices
    return vertices[:FACE_VERTEX_COUNT], np.r_[expression, identity][:, :FACE_VERTEX_COUNT]


def find_outline_candidates(vertices: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Return, for each jaw landmark, vertices at its height from the landmark towards the middle of the face."""
    rows = []
    for landmark in landmarks[:JAW_LANDMARK_COUNT]:
        x, y, _ = vertices[landmark]
        inner_x = np.sign(x) * np.interp(
            y, [0, 50, 75, 100], [52, 32, 30, 6]
        )  # clear of the eye, the nose and the lips
        targets = np.linspace(0, 1, CANDIDATE_COUNT)[1:] ** 1.5 * (inner_x - x) + x
        is_behind = vertices[:, 2] > vertices[landmark, 2] + 2
        distances = abs(vertices[:, 0] + 1j * vertices[:, 1] - (targets + 1j * y)[:, None]) + 1e3 * is_behind
        rows.append([landmark, *distances.argmin(axis=1)])
    return np.array(rows)


def decimate_mesh(vertices: np.ndarray, triangles: np.ndarray, seeds: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Extend `seeds` by geodesic farthest-point sampling. Returns them, and the dual of their Voronoi diagram."""
    edges = np.unique(np.sort(np.c_[triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()]), axis=0)
    lengths = np.linalg.norm(vertices[edges[:, 0]] - vertices[edges[:, 1]], axis=1)
    graph = coo_array((lengths**0.8, tuple(edges.T)), (len(vertices),) * 2).tocsr()  # denser where the source is
    distances = dijkstra(graph, directed=False, indices=seeds, min_only=True)
    while len(seeds) < VERTEX_COUNT:
        seeds = [*seeds, distances.argmax()]
        distances = np.minimum(distances, dijkstra(graph, directed=False, indices=seeds[-1], limit=distances.max()))
    nearest_seeds = dijkstra(graph, directed=False, indices=seeds, min_only=True, return_predecessors=True)[2]
    new_indices = np.zeros(len(vertices), int)
    new_indices[seeds] = range(VERTEX_COUNT)
    dual = new_indices[nearest_seeds[triangles]]
    dual = dual[(dual != np.roll(dual, 1, axis=1)).all(axis=1)]
    return np.array(seeds), dual[np.unique(np.sort(dual), axis=0, return_index=True)[1]]


def calibrate_offsets(model: HeadModel, faces: list[np.ndarray]) -> np.ndarray:
    """Return the symmetric 3D offsets that remove the mean residual of the inner landmarks on neutral `faces`."""
    modes = model.modes.copy()
    modes[..., :EXPRESSION_COUNT] = 0
    model = replace(model, modes=modes)
    for _ in range(CALIBRATION_ROUND_COUNT):
        matrix, vector = 0.02 * len(faces) * np.eye(3), np.zeros((LANDMARK_COUNT, 3))
        for landmarks in faces:
            camera = Camera(landmarks.mean(), 10 * np.ptp(landmarks.imag))
            pose, expression, identity = HeadFitter(camera, model=model).fit_frame(landmarks)
            projected = camera.project_points(pose.transform_points(model.compute_landmarks(identity, expression)))
            errors = (landmarks - projected) * pose.z_mm / camera.focal_length
            projection = compute_rotation(*pose[:3])[:2]
            matrix += projection.T @ projection
            vector += np.c_[errors.real, errors.imag] @ projection
        offsets = model.landmark_offsets + np.linalg.solve(matrix, vector.T).T
        offsets[:JAW_LANDMARK_COUNT] = 0
        model = replace(model, landmark_offsets=(offsets + offsets[MIRROR_INDICES] * (-1, 1, 1)) / 2)
    return model.landmark_offsets


def build_head_model(data_directory: Path) -> None:
    source = dict(np.load(data_directory / "head_model.npz"))
    vertices, modes = normalize_model(source)
    candidates = find_outline_candidates(vertices, source["landmarks"])
    seeds = list(dict.fromkeys([*source["landmarks"], *candidates.ravel()]))
    triangles = source["triangles"][(source["triangles"] < FACE_VERTEX_COUNT).all(axis=1)].astype(np.int32)
    kept, triangles = decimate_mesh(vertices, triangles, seeds)
    arrays = {
        "vertices": np.float32(vertices[kept]),
        "modes": np.int16(np.rint(modes[:, kept] / MODE_UNIT_MM)),
        "triangles": np.uint16(triangles),
        "outline_candidates": np.uint16(np.vectorize(seeds.index)(candidates)),
        "expression_names": [convert_name(name) for name in source["expression_names"]],
    }
    np.savez_compressed(MODEL_PATH, **arrays, landmark_offsets=np.zeros((LANDMARK_COUNT, 3)))
    faces = [
        pairs_to_points(label["points"])
        for label in json.loads((data_directory / "faces/train/pool/labels.json").read_text())
        if "yaw" in label and abs(label["yaw"]) <= MAX_CALIBRATION_YAW and abs(label["pitch"]) <= MAX_CALIBRATION_PITCH
    ]
    offsets = calibrate_offsets(load_head_model(), faces)
    np.savez_compressed(MODEL_PATH, **arrays, landmark_offsets=np.float32(offsets))
    print(f"{len(triangles)} triangles; offsets from {len(faces)} photos, at most {abs(offsets).max():.1f} mm")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    build_head_model(parser.parse_args().data)
