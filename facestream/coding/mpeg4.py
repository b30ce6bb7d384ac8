"""MPEG-4's feature points on the outline, and their CSV."""

from collections.abc import Mapping

import numpy as np

from facestream.geometry import Points, pairs_to_points
from facestream.results import Face, FrameResult

# Odd numbers are the person's left.
FEATURE_POINTS = ("2_1", "2_11", "2_12", "2_13", "2_14", "10_7", "10_8")
_POINT_COLUMNS = ",".join(f"fp_{name}_{axis}" for name in FEATURE_POINTS for axis in "xy")
CSV_HEADER = f"frame,time_s,face_id,neutral_frame,{_POINT_COLUMNS},fap_3_open_jaw,fap_15_shift_jaw,fap_50_head_roll\n"
_ROW_FORMAT = "%d,%.6f,%d,%s" + ",%.3f" * 2 * len(FEATURE_POINTS) + ",%s,%s,%s\n"
_FAP_NUMBERS = (3, 15, 50)
_CHIN_CORNER = 0.4  # fraction of the distance from the chin tip to the jaw corner, along W


def compute_feature_points(face: Face) -> Points:
    """Return FEATURE_POINTS: the chin tip and corners, and the contour at mouth and nose-base height."""
    frame = face.contour.frame
    curve = frame.axes.inverse_transform_points(pairs_to_points(face.contour.points()))
    nose = frame.axes.inverse_transform_points(complex(*face.nose))
    tip, (b, c) = curve[len(curve) // 2], face.contour.parameters[2:6].view(complex)
    corners = [tip + complex(_CHIN_CORNER * step.real, _CHIN_CORNER**2 * step.imag) for step in (c - tip, b - tip)]
    sides = curve[: len(curve) // 2 - 1 : -1], curve[: len(curve) // 2 + 1]  # left and right, from the top down
    heights = frame.eye_mouth_distance, nose.imag
    crossings = [np.interp(v, np.maximum.accumulate(side.imag), side) for v in heights for side in sides]
    return frame.axes.transform_points(np.array([tip, *corners, *crossings]))


def format_row(result: FrameResult, face: Face, neutral_frame: int | None, fap_values: Mapping[int, int]) -> str:
    """Return the CSV row of `face`. A FAP that is not in `fap_values`, by its number, gets an empty cell."""
    return _ROW_FORMAT % (
        result.frame,
        result.time,
        face.id,
        "" if neutral_frame is None else neutral_frame,
        *compute_feature_points(face).view(float).tolist(),
        *(fap_values.get(number, "") for number in _FAP_NUMBERS),
    )
