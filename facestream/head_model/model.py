"""The morphable head: a mean shape plus identity modes and expression shapes.

Head coordinates are millimetres from the midpoint between the eye centres: x to the person's left, y down and z to
the back of the head. For an upright face that looks along the optical axis they are parallel to camera coordinates.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from facestream.geometry import Floats

MODEL_PATH = Path(__file__).with_name("head_model.npz")
MODE_UNIT_MM = 0.05  # the quantiser step of the stored modes
LANDMARK_COUNT, JAW_LANDMARK_COUNT = 68, 17
EXPRESSION_COUNT, IDENTITY_COUNT = 53, 40

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class HeadModel:
    """A triangle mesh whose first 68 vertices are the landmarks, in iBUG's order."""

    vertices: Floats  # shape (vertex_count, 3)
    modes: Floats  # shape (vertex_count, 3, 93): the expression shapes, then identity modes of unit variance
    triangles: Indices  # shape (triangle_count, 3), counter-clockwise as seen from outside
    outline_candidates: Indices  # shape (17, candidate_count): the vertices over which each jaw landmark slides
    landmark_offsets: Floats  # shape (68, 3): from each landmark vertex to the point that iBUG's convention labels
    expression_names: tuple[str, ...]  # ARKit's, in snake case; left and right are the person's

    @cached_property
    def fitted_points(self) -> Floats:
        """The mean shape's landmarks with their offsets, followed by the other outline candidates."""
        points = self.vertices[: self.outline_candidates.max() + 1].copy()
        points[:LANDMARK_COUNT] += self.landmark_offsets
        return points

    def compute_vertices(self, identity: Floats, expression: Floats) -> Floats:
        """Return the mesh in head coordinates, shape (vertex_count, 3)."""
        return self.vertices + self._combine_modes(identity, expression, len(self.vertices))

    def compute_landmarks(self, identity: Floats, expression: Floats) -> Floats:
        """Return the landmarks in head coordinates, shape (68, 3). The jaw is the outline of a frontal view."""
        return self.fitted_points[:LANDMARK_COUNT] + self._combine_modes(identity, expression, LANDMARK_COUNT)

    def map_expression_prefixes(self, values: Mapping[str, float], default: float) -> Floats:
        """Return, for each expression, the value whose key is a prefix of its name, or else `default`."""
        matches = ((values[key] for key in values if name.startswith(key)) for name in self.expression_names)
        return np.array([next(match, default) for match in matches])

    def _combine_modes(self, identity: Floats, expression: Floats, vertex_count: int) -> Floats:
        weights = np.concatenate([expression, identity], dtype=np.float32)
        return np.einsum("vam,m->va", self.modes[:vertex_count], weights)


@cache
def load_head_model() -> HeadModel:
    """Return the bundled reduction of ICT-FaceKit Light."""
    with np.load(MODEL_PATH) as arrays:
        return HeadModel(
            vertices=arrays["vertices"].astype(np.float64),
            modes=np.ascontiguousarray(arrays["modes"].transpose(1, 2, 0) * MODE_UNIT_MM, np.float32),
            triangles=arrays["triangles"].astype(np.int64),
            outline_candidates=arrays["outline_candidates"].astype(np.int64),
            landmark_offsets=arrays["landmark_offsets"].astype(np.float64),
            expression_names=tuple(arrays["expression_names"].tolist()),
        )
