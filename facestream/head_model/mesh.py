"""The adapted mesh, in space and in the picture."""

from functools import cache

import numpy as np

from facestream.geometry import Points
from facestream.head_model.camera import Camera
from facestream.head_model.fit import HeadFit
from facestream.head_model.model import Indices, load_head_model


def project_mesh(fit: HeadFit, camera: Camera) -> Points:
    """Return the pixel coordinates of the vertices of the fitted head."""
    vertices = load_head_model().compute_vertices(fit.identity, fit.expression)
    return camera.project_points(fit.pose.transform_points(vertices))


def select_front_edges(projected: Points) -> Indices:
    """Return the vertex pairs, shape (edge_count, 2), of the triangles that face the camera, each edge once."""
    first, second, third = projected[load_head_model().triangles.T]
    edges, triangle_edges = _list_edges()
    is_selected = np.zeros(len(edges), bool)
    is_selected[triangle_edges[((second - first).conj() * (third - first)).imag < 0]] = True
    return edges[is_selected]


@cache
def _list_edges() -> tuple[Indices, Indices]:
    """Return the distinct edges, shape (edge_count, 2), and their indices for each triangle, shape (count, 3)."""
    triangles = load_head_model().triangles
    pairs = np.sort(np.stack([triangles, np.roll(triangles, 1, axis=1)], axis=2).reshape(-1, 2))
    edges, edge_indices = np.unique(pairs, axis=0, return_inverse=True)
    return edges, edge_indices.reshape(-1, 3)
