"""Kampmann's contour model: four parabolic pieces, d-b-a-c-e, defined by eight parameters.

Kampmann, "MAP Estimation of Chin and Cheek Contours in Video Sequences" (2004), section 2.
A point of the face frame is the complex number W + iV, in pixels.
"""

from typing import NamedTuple

import numpy as np

from facestream.geometry import Floats, Points, SimilarityTransform
from facestream.imaging.luma import DisplayGeometry
from facestream.jit.compiler import jit_inner_loop, jit_kernel

PARAMETER_NAMES = ("a_w", "a_v", "b_w", "b_v", "c_w", "c_v", "d_w", "e_w")
A_W, A_V, B_W, B_V, C_W, C_V, D_W, E_W = range(8)
FIRST_CHEEK_PIECE = 2  # pieces 0 to 3 are right chin, left chin, right cheek and left cheek: the paper's P1 to P4
CHEEK_HEIGHT_RATIO = 0.15  # V coordinate of d and e, in eye-mouth distances

_CHIN_SEGMENT_COUNT, _CHEEK_SEGMENT_COUNT = 23, 15  # line segments per piece in `Contour.points`


class FaceFrame(NamedTuple):
    """The (W, V) coordinate system of a face, in display pixels.

    The origin is midway between the eyes. W points to the person's left eye, and V to the chin.
    """

    axes: SimilarityTransform
    eye_distance: float
    eye_mouth_distance: float

    @classmethod
    def from_anchors(cls, anchors: Points) -> "FaceFrame":
        """Build the frame from the centres of the right eye, the left eye and the mouth, shape (3,)."""
        origin, axis, eye_distance, eye_mouth_distance = compute_face_frame(np.ascontiguousarray(anchors))
        return cls(SimilarityTransform(origin, axis), eye_distance, eye_mouth_distance)

    @property
    def cheek_v(self) -> float:
        return CHEEK_HEIGHT_RATIO * self.eye_mouth_distance

    def compute_affine_map(
        self, transform: SimilarityTransform, geometry: DisplayGeometry
    ) -> tuple[complex, complex, complex]:
        """Return m such that m[0] + m[1] W + m[2] V is the point (W, V) in the local coordinates of `transform`.

        `transform` maps those local coordinates to square pixels.
        """
        (origin, axis), inverse_axis = self.axes, 1 / transform.axis
        basis = origin, axis, 1j * axis
        start, w_vector, v_vector = (
            basis if geometry.display_pixel_aspect == 1 else map(geometry.display_to_square, basis)
        )
        return (start - transform.origin) * inverse_axis, w_vector * inverse_axis, v_vector * inverse_axis

    def compute_end_points(self, parameters: Floats) -> Points:
        """Return a, b, c, d and e in display pixels, shape (5,)."""
        return parameters_to_end_points(parameters, self.cheek_v, *self.axes)

    def compute_parameters(self, end_points: Points) -> Floats:
        """Invert `compute_end_points`. The V coordinates of d and e are discarded."""
        return end_points_to_parameters(end_points, *self.axes)


@jit_inner_loop
def compute_parabola(parameters: Floats, cheek_v: float, piece: int) -> tuple[complex, complex, complex]:
    """Return a piece as start + linear * t + quadratic * t**2, with t from 0 (lower end) to 1 (upper end)."""
    side = piece & 1
    tip = complex(parameters[A_W], parameters[A_V])
    corner = complex(parameters[B_W + 2 * side], parameters[B_V + 2 * side])
    if piece < FIRST_CHEEK_PIECE:
        start, linear, quadratic = tip, complex(corner.real - tip.real, 0), complex(0, corner.imag - tip.imag)
    else:
        end, axis = complex(parameters[D_W + side], cheek_v), tip + corner
        start, linear, quadratic = corner, end - corner, 0j
        x0, x1 = (corner * axis.conjugate()).imag, (end * axis.conjugate()).imag
        if x0 * x1 >= 0 and abs(x1) > abs(x0):  # otherwise no parabola branch joins the ends: use a line
            rise = (linear * axis.conjugate()).real / (axis.real**2 + axis.imag**2)
            quadratic = axis * (rise * (x1 - x0) / (x1 + x0))
            linear -= quadratic
    return start, linear, quadratic


@jit_kernel
def compute_face_frame(anchors: Points) -> tuple[complex, complex, float, float]:
    """Kernel version of `FaceFrame.from_anchors`. Returns origin, axis, eye distance and eye-mouth distance."""
    origin, eye_vector = 0.5 * (anchors[0] + anchors[1]), anchors[1] - anchors[0]
    eye_distance = (eye_vector.real**2 + eye_vector.imag**2) ** 0.5
    axis = eye_vector * (1 / eye_distance)
    return origin, axis, eye_distance, ((anchors[2] - origin) * axis.conjugate()).imag


@jit_kernel
def sample_curve(parameters: Floats, cheek_v: float, origin: complex, axis: complex) -> Points:
    tip_index = _CHIN_SEGMENT_COUNT + _CHEEK_SEGMENT_COUNT
    points = np.empty(2 * tip_index + 1, np.complex128)
    for piece in range(4):
        start, linear, quadratic = compute_parabola(parameters, cheek_v, piece)
        first_index, segment_count = (
            (0, _CHIN_SEGMENT_COUNT) if piece < FIRST_CHEEK_PIECE else (_CHIN_SEGMENT_COUNT, _CHEEK_SEGMENT_COUNT)
        )
        for index in range(segment_count + 1):
            t = index / segment_count
            points[tip_index + (first_index + index) * (1 if piece & 1 else -1)] = origin + axis * (
                start + t * (linear + t * quadratic)
            )
    return points


@jit_kernel
def parameters_to_end_points(parameters: Floats, cheek_v: float, origin: complex, axis: complex) -> Points:
    points = np.empty(5, np.complex128)
    for i in range(5):
        w, v = (parameters[2 * i], parameters[2 * i + 1]) if i < 3 else (parameters[3 + i], cheek_v)
        points[i] = origin + axis * complex(w, v)
    return points


@jit_kernel
def end_points_to_parameters(end_points: Points, origin: complex, axis: complex) -> Floats:
    parameters = np.empty(8)
    for i in range(5):
        point = (end_points[i] - origin) * axis.conjugate()
        if i < 3:
            parameters[2 * i], parameters[2 * i + 1] = point.real, point.imag
        else:
            parameters[3 + i] = point.real
    return parameters
