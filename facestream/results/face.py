"""The result types of tracking."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from facestream.contour.model import PARAMETER_NAMES, FaceFrame, sample_curve
from facestream.detection import ibug
from facestream.geometry import Floats, Pixels, Points, points_to_pairs
from facestream.head_model.model import load_head_model
from facestream.head_model.openness import measure_openness
from facestream.results.columns import HEAD_POSITION_COLUMNS, list_column_groups, list_weight_columns
from facestream.results.equality import ValueEquality
from facestream.results.provenance import Provenance
from facestream.results.skin import Keyframe, Mark

if TYPE_CHECKING:
    from facestream.head_model.camera import Camera
    from facestream.head_model.fit import HeadFit
    from facestream.video.frame import Frame  # only for annotations, since it imports av

Status = Literal["detected", "tracked"]
PixelCoordinates = tuple[float, float]
_BROW_HEIGHT_RATIO = 0.35  # above the eyes, in eye-mouth distances


@dataclass(frozen=True, slots=True, eq=False)
class Contour(ValueEquality):
    """A chin and cheek contour.

    Attributes
    ----------
    frame : FaceFrame
        The (W, V) coordinate system.
    parameters : ndarray, shape (8,)
        a_w, a_v, b_w, b_v, c_w, c_v, d_w and e_w, in pixels.

    Examples
    --------
    >>> chin_x, chin_y = face.contour.end_points()[0]
    """

    frame: FaceFrame
    parameters: Floats

    def points(self) -> Floats:
        """Return the curve as (x, y) image pixels, shape (77, 2), from d (the person's right) to e."""
        return points_to_pairs(sample_curve(self.parameters, self.frame.cheek_v, *self.frame.axes))

    def end_points(self) -> Floats:
        """Return a, b, c, d and e as (x, y) image pixels, shape (5, 2)."""
        return points_to_pairs(self.frame.compute_end_points(self.parameters))

    def to_dict(self) -> dict[str, float]:
        """Return the eight parameters, by their columns in the CSV."""
        return dict(zip(PARAMETER_NAMES, self.parameters.tolist(), strict=True))


@dataclass(slots=True, eq=False)
class Head(ValueEquality):
    """The head model, fitted to one face. docs/head-model.md states its assumptions.

    Attributes
    ----------
    position_mm : (float, float, float)
        The midpoint between the eyes: x to the image's right, y down and z away from the camera.
    weights : ndarray, shape (53,)
        The values of `expressions`.
    """

    position_mm: tuple[float, ...]
    weights: Floats = field(repr=False)
    projection: "tuple[HeadFit, Camera] | None" = field(default=None, repr=False, compare=False)  # not from a CSV

    @property
    def expressions(self) -> dict[str, float]:
        """Each weight from 0 to 1, by its ARKit name in snake case."""
        return dict(zip(load_head_model().expression_names, self.weights.tolist(), strict=True))

    def to_dict(self) -> dict[str, float]:
        """Return the position and the weights, by their columns in the CSV."""
        values = [*map(float, self.position_mm), *self.weights.tolist()]
        return dict(zip(HEAD_POSITION_COLUMNS + list_weight_columns(), values, strict=True))


@dataclass(slots=True, eq=False)
class Face(ValueEquality):
    """One face in one frame.

    Attributes
    ----------
    id : int
        Constant for a person, also after an absence.
    status : {"detected", "tracked"}
        Whether the contour is from a cold start or from a warm start.
    confidence : float
        From 0 to 1.
    contour : Contour
    yaw, pitch, roll : float
        In degrees; positive for a face that turns to the image's right, looks up, and leans clockwise.
    evaluations : int
        Objective function evaluations in this frame; 0 if the contour only followed the landmarks.
    key_points : complex ndarray, shape (6,)
        eye_r, eye_l, mouth, nose, mouth_r and mouth_l, as x + iy in pixels.
    marks : sequence of Mark
        The wrinkles and lesions of the last keyframe, projected to this frame.
    head : Head or None
        The fitted head model, if `expressions` was requested.
    pixel_aspect : float
        The width of the frame's pixels over their height.
    """

    id: int
    status: Status
    confidence: float
    contour: Contour = field(repr=False)
    yaw: float
    pitch: float
    roll: float
    evaluations: int = field(repr=False)
    key_points: Points = field(repr=False)
    _landmarks: Points | None = field(repr=False)
    marks: Sequence[Mark] = field(default=(), repr=False)
    head: Head | None = field(default=None, repr=False)
    pixel_aspect: float = field(default=1.0, repr=False)
    _stored_openness: tuple[float, ...] | None = field(default=None, repr=False)

    @property
    def openness(self) -> tuple[float, ...] | None:
        """jaw_open, eye_r_open and eye_l_open, each from 0 (closed) to 1. None if a CSV does not give them."""
        if self._stored_openness or (landmarks := self._landmarks) is None:
            return self._stored_openness
        if self.pixel_aspect != 1:
            landmarks = landmarks.real * self.pixel_aspect + 1j * landmarks.imag
        return measure_openness(landmarks, self.yaw, self.pitch)

    @property
    def size(self) -> float:
        """The eye distance of a frontal view in pixels, which does not shrink as the head turns."""
        return max(self.contour.frame.eye_distance, self.contour.frame.eye_mouth_distance / 1.2)

    @property
    def has_landmarks(self) -> bool:
        """Whether all 68 `landmarks` are known. False for a face from a CSV without them."""
        return self._landmarks is not None

    @property
    def landmarks(self) -> Floats:
        """iBUG's 68 points, shape (68, 2): jaw 0-16, brows 17-26, nose 27-35, eyes 36-47, lips 48-67.

        Without `has_landmarks`, all but the base of the nose and the mouth's corners are NaN.
        """
        if self._landmarks is not None:
            return points_to_pairs(self._landmarks)
        landmarks = np.full((ibug.LANDMARK_COUNT, 2), np.nan)
        landmarks[ibug.KEY_LANDMARKS] = points_to_pairs(self.key_points[3:])
        return landmarks

    @property
    def eye_r(self) -> PixelCoordinates:
        return _convert_to_coordinates(self.key_points[0])

    @property
    def eye_l(self) -> PixelCoordinates:
        return _convert_to_coordinates(self.key_points[1])

    @property
    def mouth(self) -> PixelCoordinates:
        """Midway between the mouth's corners."""
        return _convert_to_coordinates(self.key_points[2])

    @property
    def nose(self) -> PixelCoordinates:
        """The base of the nose."""
        return _convert_to_coordinates(self.key_points[3])

    @property
    def eye_distance(self) -> float:
        return self.contour.frame.eye_distance

    @property
    def bounding_box(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom of the contour and the landmarks, so from the brows to the chin.

        It can extend beyond the image. Without `has_landmarks`, the height of the brows is estimated.
        """
        frame = self.contour.frame
        brows = self.key_points[:2] - 1j * frame.axes.axis * _BROW_HEIGHT_RATIO * frame.eye_mouth_distance
        features = np.append(self.key_points, brows if self._landmarks is None else self._landmarks)
        pairs = np.r_[self.contour.points(), points_to_pairs(features)]
        (left, top), (right, bottom) = pairs.min(axis=0).tolist(), pairs.max(axis=0).tolist()
        return left, top, right, bottom

    def to_dict(self, *, landmarks: bool = False) -> dict[str, Any]:
        """Return this face's cells of the CSV by column, as JSON types. An empty cell is None.

        `landmarks` adds the 68 landmarks. The columns of `head` are present if it was fitted.
        """
        cells: dict[str, Any] = {"face_id": int(self.id), "status": self.status}
        for group in list_column_groups(landmarks, self.head is not None):
            for name, value in zip(group.names, group.get_values([self])[0].tolist(), strict=True):
                cells[name] = round(value, group.decimals) if math.isfinite(value) else None
        return cells


@dataclass(eq=False)
class FrameResult(ValueEquality):
    """One frame of a video, and the faces in it. `==` ignores `timings` and `image`; a pickle includes both.

    Attributes
    ----------
    frame : int
        The index of the frame in display order, from 0.
    time : float
        Seconds from the first frame.
    faces : sequence of Face
        In order of id.
    timings : dict of str to float
        Milliseconds spent in each stage; empty for a result that was read from a CSV.
    keyframes : sequence of Keyframe
        The earlier frames whose skin analysis finished at this frame.
    """

    frame: int
    time: float
    faces: Sequence[Face]
    timings: dict[str, float] = field(compare=False)
    _source: "Frame | None" = field(repr=False, compare=False)
    keyframes: Sequence[Keyframe] = ()
    provenance: Provenance | None = field(default=None, repr=False, compare=False)

    @property
    def source(self) -> "Frame":
        """The decoded frame. Raises `ValueError` for a result that was read from a CSV."""
        if self._source is None:
            raise ValueError("a result that was read from a CSV has no image")
        return self._source

    @cached_property
    def image(self) -> Pixels:
        """The frame as BGR, shape (height, width, 3). It is converted on first access."""
        return self.source.convert_to_array()

    def to_dict(self, *, landmarks: bool = False) -> dict[str, Any]:
        """Return `frame`, `time_s`, and `faces` and `keyframes` as lists of their `to_dict`."""
        return {
            "frame": self.frame,
            "time_s": round(self.time, 6),
            "faces": [face.to_dict(landmarks=landmarks) for face in self.faces],
            "keyframes": [keyframe.to_dict() for keyframe in self.keyframes],
        }

    def copy_with_source(self, source: "Frame", keyframes: Sequence[Keyframe]) -> "FrameResult":
        """Return a copy that has the index and time of `source`, and `keyframes`."""
        return FrameResult(source.index, source.time, self.faces, self.timings, source, keyframes)


def _convert_to_coordinates(point: complex) -> PixelCoordinates:
    return float(point.real), float(point.imag)
