"""The named values of a face: the columns of the track CSV, and the keys of `Face.to_dict`."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from facestream.contour.model import CHEEK_HEIGHT_RATIO, PARAMETER_NAMES
from facestream.detection.ibug import KEY_POINTS, LANDMARK_COUNT
from facestream.geometry import Floats, Points
from facestream.head_model.model import load_head_model

if TYPE_CHECKING:
    from facestream.results.face import Face


class ColumnGroup(NamedTuple):
    """Adjacent numeric columns that describe a face."""

    names: Sequence[str]
    get_values: Callable[[Sequence["Face"]], Floats]  # a row for each of one or more faces; NaN is an empty cell
    decimals: int = 3
    is_required: bool = True  # by the reader; False for derived columns, and for any that release 0.1.0 lacks


def _list_xy_columns(point_names: Iterable[str]) -> list[str]:
    return [f"{name}_{axis}" for name in point_names for axis in "xy"]


def compute_end_points(origins: Points, axes: Points, eye_mouth_distances: Floats, parameters: Floats) -> Points:
    """Apply `FaceFrame.compute_end_points` to n frames and `parameters` (n, 8). Return shape (n, 5)."""
    points = np.empty((len(parameters), 5), complex)
    points.real = parameters[:, [0, 2, 4, 6, 7]]
    points.imag[:, :3], points.imag[:, 3:] = parameters[:, 1:6:2], CHEEK_HEIGHT_RATIO * eye_mouth_distances[:, None]
    return origins[:, None] + axes[:, None] * points


def _stack_arrays(arrays: list[Any]) -> Any:
    return np.concatenate(arrays).reshape(len(arrays), -1)


def _stack_numbers(rows: Iterable[Iterable[float] | None], column_count: int) -> Floats:
    """Return a matrix of `rows`, with NaN for those that are None."""
    empty_row = [np.nan] * column_count
    numbers = chain.from_iterable([empty_row if row is None else row for row in rows])
    return np.fromiter(numbers, float).reshape(-1, column_count)


def _get_key_points(faces: Sequence["Face"]) -> Floats:
    return _stack_arrays([face.key_points for face in faces]).view(float)


def _get_parameters(faces: Sequence["Face"]) -> Floats:
    return _stack_arrays([face.contour.parameters for face in faces])


def _get_end_points(faces: Sequence["Face"]) -> Floats:
    frames = [face.contour.frame for face in faces]
    origins, axes = np.fromiter(chain.from_iterable([frame.axes for frame in frames]), complex).reshape(-1, 2).T
    distances = np.array([frame.eye_mouth_distance for frame in frames])
    return compute_end_points(origins, axes, distances, _get_parameters(faces)).view(float)


def _get_landmarks(faces: Sequence["Face"]) -> Floats:
    unknown = np.full((LANDMARK_COUNT, 2), np.nan)
    pairs = np.array([face.landmarks if face.has_landmarks else unknown for face in faces])
    return pairs.transpose(0, 2, 1).reshape(len(faces), -1)


def _get_head_positions(faces: Sequence["Face"]) -> Floats:
    return _stack_numbers([face.head.position_mm if face.head else None for face in faces], 3)


def _get_weights(faces: Sequence["Face"]) -> Floats:
    unknown = np.full(len(list_weight_columns()), np.nan)
    return _stack_arrays([face.head.weights if face.head else unknown for face in faces])


ANCHOR_COLUMNS = _list_xy_columns(KEY_POINTS[:3])
FEATURE_COLUMNS = _list_xy_columns(KEY_POINTS[3:])
END_POINT_COLUMNS = _list_xy_columns("abcde")
POSE_COLUMNS = ["yaw_deg", "pitch_deg", "roll_deg"]
OPENNESS_COLUMNS = ["jaw_open", "eye_r_open", "eye_l_open"]
LANDMARK_COLUMNS = [f"{axis}_{index}" for axis in "xy" for index in range(LANDMARK_COUNT)]
HEAD_POSITION_COLUMNS = ["head_x_mm", "head_y_mm", "head_z_mm"]

# The one definition of the columns after `status`, in file order. The header, the writer and the reader follow it.
COLUMN_GROUPS = (
    ColumnGroup(["confidence"], lambda faces: np.array([face.confidence for face in faces], float)[:, None]),
    ColumnGroup(ANCHOR_COLUMNS, lambda faces: _get_key_points(faces)[:, :6]),
    ColumnGroup(PARAMETER_NAMES, _get_parameters),
    ColumnGroup(END_POINT_COLUMNS, _get_end_points, is_required=False),
    ColumnGroup(FEATURE_COLUMNS, lambda faces: _get_key_points(faces)[:, 6:]),
    ColumnGroup(POSE_COLUMNS, lambda faces: _stack_numbers(map(attrgetter("yaw", "pitch", "roll"), faces), 3), 2),
    ColumnGroup(
        OPENNESS_COLUMNS, lambda faces: _stack_numbers([face.openness for face in faces], 3), is_required=False
    ),
)
FACE_COLUMNS = [name for group in COLUMN_GROUPS for name in group.names]
_LANDMARK_GROUP = ColumnGroup(LANDMARK_COLUMNS, _get_landmarks)


@cache
def list_weight_columns() -> list[str]:
    """Return the columns of the expression weights. A name that a default column has gets the suffix `_weight`."""
    return [f"{name}_weight" if name in FACE_COLUMNS else name for name in load_head_model().expression_names]


def list_column_groups(landmarks: bool, expressions: bool) -> list[ColumnGroup]:
    """Return `COLUMN_GROUPS`, followed by the optional groups."""
    groups = [*COLUMN_GROUPS, *[_LANDMARK_GROUP] * landmarks]
    if expressions:
        groups += [
            ColumnGroup(HEAD_POSITION_COLUMNS, _get_head_positions, decimals=1),
            ColumnGroup(list_weight_columns(), _get_weights),
        ]
    return groups
