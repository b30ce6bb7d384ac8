"""Importance maps for an encoder: a face mask, and quantiser offsets that increase with the distance from a face."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from facestream.config import EncodeOptions
from facestream.geometry import Pixels, Points, pairs_to_points, points_to_pairs
from facestream.jit.compiler import jit_kernel
from facestream.results import Face

Offsets = NDArray[np.int32]

JAW_FADE = 0.4  # face sizes beyond the contour over which the offset rises to that of the background
_JAW_BOX_WEIGHT = 0.6  # blends the contour (0) with its bounding box (1), since the neck moves with the jaw
FACE_INSET, FACE_FADE = 1.0, 16.0  # pixels: a block's offset rises as its centre leaves the face, over one block
_UNIT_SEMICIRCLE = np.exp(-1j * np.linspace(0, np.pi, 25))


def compute_face_outline(face: Face) -> Points:
    """Return the contour, closed by half an ellipse whose top is one eye-mouth distance above the eyes, in pixels."""
    frame, (right, left) = face.contour.frame, face.contour.parameters[6:]
    arc_w = (left + right) / 2 + (left - right) / 2 * _UNIT_SEMICIRCLE.real
    arc_v = frame.cheek_v + (frame.cheek_v + frame.eye_mouth_distance) * _UNIT_SEMICIRCLE.imag
    return np.concatenate([pairs_to_points(face.contour.points()), frame.axes.transform_points(arc_w + 1j * arc_v)])


def render_face_mask(faces: Sequence[Face], size: tuple[int, int]) -> Pixels:
    """Return a mask of `size` (width, height) that is 255 inside the outline of each face."""
    mask = np.zeros(size[::-1], np.uint8)
    for face in faces:
        cv2.fillPoly(mask, [np.rint(16 * points_to_pairs(compute_face_outline(face))).astype(np.int32)], 255, shift=4)
    return mask


def compute_qp_offsets(
    faces: Sequence[Face], size: tuple[int, int], options: EncodeOptions, block_size: int = 16
) -> Offsets:
    """Return each block's quantiser offset: 0 in `options.region`, rising to `options.strength`.

    All are 0 if `faces` is empty.
    """
    strength = options.strength
    offsets = np.full((-(-size[1] // block_size), -(-size[0] // block_size)), strength if faces else 0, np.int32)
    for face in faces:
        if options.region == "face":  # in profile, key points can lie outside the outline
            points, shape = np.append(compute_face_outline(face)[::2], face.key_points), (0.0, FACE_INSET, FACE_FADE)
        else:
            points, shape = pairs_to_points(face.contour.points()[::4]), (_JAW_BOX_WEIGHT, 0.0, JAW_FADE * face.size)
        axes = face.contour.frame.axes
        pairs = points_to_pairs(axes.inverse_transform_points(points)).astype(np.float32)
        hull = pairs_to_points(cv2.convexHull(pairs, clockwise=True).reshape(-1, 2))
        _lower_offsets_near_face(offsets, hull, *axes, *shape, strength, block_size)
    return offsets


@jit_kernel
def _lower_offsets_near_face(
    offsets: Offsets,
    outline: Points,
    origin: complex,
    axis: complex,
    box_weight: float,
    inset: float,
    fade_distance: float,
    strength: int,
    block_size: int,
) -> None:
    """Lower `offsets` in place around the convex `outline`, which is in the face frame.

    A block larger than 16 pixels takes the offset of its part nearest to the face.
    """
    left, top, right, bottom = np.inf, np.inf, -np.inf, -np.inf
    for point in outline:
        left = min(left, point.real)
        right = max(right, point.real)
        top = min(top, point.imag)
        bottom = max(bottom, point.imag)
    block_margin = (block_size - 16) / 2 - inset
    for row in range(offsets.shape[0]):
        for column in range(offsets.shape[1]):
            point = (complex(column + 0.5, row + 0.5) * block_size - (0.5 + 0.5j) - origin) * axis.conjugate()
            box_distance = max(left - point.real, point.real - right, top - point.imag, point.imag - bottom)
            if box_distance - block_margin < fade_distance:
                outline_distance = box_distance
                for i in range(len(outline)):
                    edge = outline[i] - outline[i - 1]
                    edge_distance = ((point - outline[i]) * edge.conjugate()).imag / (
                        edge.real**2 + edge.imag**2 + 1e-9
                    ) ** 0.5
                    outline_distance = max(outline_distance, edge_distance)
                distance = box_weight * box_distance + (1 - box_weight) * outline_distance - block_margin
                offsets[row, column] = min(
                    offsets[row, column], int(strength * max(distance, 0.0) / fade_distance + 0.5)
                )
