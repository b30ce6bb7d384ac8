"""Renders frames by warping the reference frame to new landmarks."""

from collections.abc import Sequence

import cv2
import numpy as np

from facestream.geometry import Floats, Pixels, Points
from facestream.synthesis.control_mesh import build_control_mesh
from facestream.synthesis.motion import FaceMotion
from facestream.synthesis.mouth import MouthPainter
from facestream.synthesis.rasterizer import rasterize_triangles

_ODDS_EPSILON = 1e-3


class Synthesizer:
    """Renders any number of frames from one reference frame. It keeps no state between them.

    Parameters
    ----------
    planes
        The reference frame as 8-bit planes: Y alone, or Y, U and V with any chroma subsampling.
    reference_landmarks
        Shape (face_count, 68): the faces of the reference frame, as x + iy in luma pixels.

    Raises
    ------
    ValueError
        If a face's landmarks are not finite or coincide.
    """

    def __init__(self, planes: Sequence[Pixels], reference_landmarks: Points) -> None:
        self._planes = [np.array(plane) for plane in planes]
        self._motions = [FaceMotion(landmarks) for landmarks in reference_landmarks]
        self._painters = [MouthPainter(planes, motion.nodes, abs(motion.axis)) for motion in self._motions]

    def render_frame(self, landmarks: Points) -> list[Pixels]:
        """Return new planes in which the reference's faces have `landmarks`, shape (face_count, 68)."""
        meshes = [motion.deform_mesh(face) for motion, face in zip(self._motions, landmarks, strict=True)]
        flow = _compute_flow(self._motions, meshes, self._planes[0].shape)
        planes = [_warp_plane(plane, flow) for plane in self._planes]
        for painter, (_, targets) in zip(self._painters, meshes, strict=True):
            painter.paint_mouth(planes, targets)
        return planes


def _compute_flow(
    motions: Sequence[FaceMotion], meshes: Sequence[tuple[Points, Points]], shape: tuple[int, ...]
) -> Floats:
    """Return x and y of the offset from each pixel to its source, shape (2, height, width).

    Several faces and the still background are averaged by the odds of their mobility, so each head moves alone and the
    flow between the heads is continuous.
    """
    mesh, totals = build_control_mesh(), np.zeros((3, *shape), np.float32)
    for motion, (sources, targets) in zip(motions, meshes, strict=True):
        offsets, field = sources - targets, totals if len(meshes) == 1 else np.zeros_like(totals)
        rasterize_triangles(targets, np.array([offsets.real, offsets.imag, mesh.mobility]), motion.triangles, field)
        if len(meshes) == 1:
            return field[:2]
        field /= 1 + _ODDS_EPSILON - field[2]
        totals += field
    return totals[:2] / (1 + totals[2])


def _warp_plane(plane: Pixels, flow: Floats) -> Pixels:
    x, y = flow
    if plane.shape != x.shape:
        size = plane.shape[::-1]
        x, y = cv2.resize(x, size) * (size[0] / x.shape[1]), cv2.resize(y, size) * (size[1] / y.shape[0])
    warped = cv2.remap(plane, x, y, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(warped, np.uint8)
