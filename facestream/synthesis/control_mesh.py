"""The triangle mesh that warps a head: the 68 landmarks, more face nodes, a ring around the head, and a fixed ring."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from facestream.geometry import Floats, Points
from facestream.head_model.model import (
    EXPRESSION_COUNT,
    IDENTITY_COUNT,
    JAW_LANDMARK_COUNT,
    LANDMARK_COUNT,
    Indices,
    load_head_model,
)

# Further nodes on the person's left, as x + iy in head coordinates. Each is followed by its mirror image.
_LASH_NODES = [26 - 8j, 39 - 8j]
_SKIN_NODES = [24 - 15j, 42 - 15j, 33 + 16j, 55 + 25j, 30 + 38j, 45 + 55j, 42 + 78j, 16 + 94j, 18 - 55j, 48 - 50j]
LASH_L, LASH_R = [68, 70], [69, 71]
# The head ring's left half, from the crown to the neck: x, y and z, and the fraction of the head's motion.
_HEAD_RING = np.array(
    [
        [28, -125, 70, 1],
        [72, -100, 70, 1],
        [98, -50, 75, 1],
        [105, 5, 80, 1],
        [98, 55, 80, 0.9],
        [85, 105, 80, 0.6],
        [58, 140, 70, 0.5],
        [20, 160, 60, 0.5],
    ]
)
_RING_NODE_COUNT = 2 * len(_HEAD_RING)
HEAD_RING, OUTER_RING = slice(-2 * _RING_NODE_COUNT, -_RING_NODE_COUNT), slice(-_RING_NODE_COUNT, None)
_OUTER_CENTRE_Y_MM, _OUTER_RADIUS_X_MM, _OUTER_RADIUS_Y_MM = 25, 185, 235
_TRIANGULATION_JAW_OPEN = 0.25


class ControlMesh(NamedTuple):
    """The mesh on the mean head."""

    nodes: Points  # x + iy in head coordinates
    depths: Floats  # z in head coordinates
    expressions: Floats  # shape (node_count, 2, 53): x and y of each expression shape
    mobility: Floats  # the fraction of the head's motion that each node follows
    triangles: Indices  # shape (triangle_count, 3)


@cache
def build_control_mesh() -> ControlMesh:
    """Triangulate the nodes once, on a face with open lips, so that no triangle joins the lips across the mouth."""
    model = load_head_model()
    left_targets = np.array(_LASH_NODES + _SKIN_NODES)
    targets = np.c_[left_targets, -left_targets.conj()].reshape(-1, 1)
    x, y, z = model.vertices[LANDMARK_COUNT:].T
    distances = abs(x + 1j * y - targets) + 0.1 * z  # of two layers of the surface, prefer the front one
    vertices = LANDMARK_COUNT + distances.argmin(axis=1)
    face = np.r_[model.fitted_points[:LANDMARK_COUNT], model.vertices[vertices]]
    head_ring = np.r_[_HEAD_RING, _HEAD_RING * (-1, 1, 1, 1)]
    angles = 2 * np.pi * (np.arange(_RING_NODE_COUNT) + 0.25) / _RING_NODE_COUNT
    outer_x, outer_y = _OUTER_RADIUS_X_MM * np.cos(angles), _OUTER_CENTRE_Y_MM + _OUTER_RADIUS_Y_MM * np.sin(angles)
    outer_ring = np.c_[outer_x, outer_y, np.full(_RING_NODE_COUNT, 100.0), np.zeros(_RING_NODE_COUNT)]
    x, y, depths, mobility = np.r_[np.c_[face, np.ones(len(face))], head_ring, outer_ring].T
    expressions = np.zeros((len(x), 2, EXPRESSION_COUNT))
    expressions[: len(face)] = model.modes[np.r_[:LANDMARK_COUNT, vertices], :2, :EXPRESSION_COUNT]

    open_jaw = _TRIANGULATION_JAW_OPEN * np.array([name == "jaw_open" for name in model.expression_names])
    layout = np.c_[x, y]
    layout[:LANDMARK_COUNT] = model.compute_landmarks(np.zeros(IDENTITY_COUNT), open_jaw)[:, :2]
    return ControlMesh(x + 1j * y, depths, expressions, mobility, _triangulate_points(layout))


def fit_mean_face(landmarks: Points) -> tuple[complex, complex]:
    """Return the origin and the axis of the similarity that maps the mean head's frontal view onto `landmarks`."""
    mean, inner = build_control_mesh().nodes[JAW_LANDMARK_COUNT:LANDMARK_COUNT], landmarks[JAW_LANDMARK_COUNT:]
    centred = mean - mean.mean()
    axis = complex(np.vdot(centred, inner) / np.vdot(centred, centred))
    if not 1e-6 < abs(axis) < np.inf:
        raise ValueError("reference landmarks must be finite and must not coincide")
    return complex(inner.mean() - axis * mean.mean()), axis


def _triangulate_points(points: Floats) -> Indices:
    subdivision = cv2.Subdiv2D((-1000, -1000, 2000, 2000))
    subdivision.insert(points.tolist())
    corners = np.reshape(subdivision.getTriangleList(), (-1, 3, 1, 2))
    return abs(corners - points).sum(axis=-1).argmin(axis=-1)
