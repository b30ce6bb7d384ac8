"""The pinhole camera and the rigid pose of a head. Camera coordinates are x right, y down and z away, in mm."""

import math
from typing import NamedTuple

import numpy as np

from facestream.geometry import Floats, Points
from facestream.jit.compiler import jit_kernel


class Camera(NamedTuple):
    """A pinhole camera. `focal_length` is in pixel heights, and `pixel_aspect` is a pixel's width over its height."""

    principal_point: complex
    focal_length: float
    pixel_aspect: float = 1.0

    @classmethod
    def from_picture_size(cls, width: int, height: int, pixel_aspect: float = 1.0) -> "Camera":
        """Assume a field of view of 53 degrees along the longer side, whose length is then the focal length."""
        return cls(complex(width - 1, height - 1) / 2, float(max(width * pixel_aspect, height)), float(pixel_aspect))

    def normalize_points(self, points: Points) -> Points:
        """Convert pixel coordinates to (x + iy) / z of camera coordinates."""
        normalized = (points - self.principal_point) * (1 / self.focal_length)
        if self.pixel_aspect != 1:
            normalized.real *= self.pixel_aspect
        return normalized

    def project_points(self, points: Floats) -> Points:
        """Convert camera coordinates, shape (count, 3), to pixel coordinates."""
        x, y, z = points.T
        return self.principal_point + self.focal_length * (x / self.pixel_aspect + 1j * y) / z


class HeadPose(NamedTuple):
    """Rotation in radians, and the camera coordinates of the midpoint between the eyes."""

    yaw: float  # positive when the face turns to the picture's right
    pitch: float  # positive when it looks up
    roll: float  # positive when it leans clockwise in the picture
    x_mm: float
    y_mm: float
    z_mm: float

    def transform_points(self, points: Floats) -> Floats:
        """Convert head coordinates, shape (count, 3), to camera coordinates."""
        return points @ compute_rotation(self.yaw, self.pitch, self.roll).T + self[3:]


@jit_kernel
def compute_rotation(yaw: float, pitch: float, roll: float) -> Floats:
    """Return the matrix that applies `yaw`, then `pitch`, then `roll`. This order is not singular in profile."""
    cos_yaw, sin_yaw, cos_pitch, sin_pitch = math.cos(yaw), math.sin(yaw), math.cos(pitch), math.sin(pitch)
    cos_roll, sin_roll = math.cos(roll), math.sin(roll)
    rotation = np.empty((3, 3))
    rotation[0, 0], rotation[0, 1], rotation[0, 2] = cos_yaw, 0.0, -sin_yaw
    rotation[1, 0], rotation[1, 1], rotation[1, 2] = sin_pitch * sin_yaw, cos_pitch, sin_pitch * cos_yaw
    rotation[2, 0], rotation[2, 1], rotation[2, 2] = cos_pitch * sin_yaw, -sin_pitch, cos_pitch * cos_yaw
    for column in range(3):
        x, y = rotation[0, column], rotation[1, column]
        rotation[0, column], rotation[1, column] = cos_roll * x - sin_roll * y, sin_roll * x + cos_roll * y
    return rotation
