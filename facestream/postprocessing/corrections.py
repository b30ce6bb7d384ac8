"""Applies a user's corrections exactly on their frames, and carries them over the neighbouring frames."""

import cmath
import math
import warnings
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from facestream.contour.model import FaceFrame
from facestream.detection import ibug
from facestream.errors import CsvWarning, InputError
from facestream.geometry import Points, pairs_to_points
from facestream.results import Contour, Face, FrameResult

POINT_NAMES = (*ibug.KEY_POINTS[:3], *"abcde")
FADE_FRAME_COUNT = 10
_LOOK_AHEAD = 2 * FADE_FRAME_COUNT  # corrections that are at most this many frames apart are interpolated
_MAX_MATCH_DISTANCE = 3.0  # face sizes
_JAW_END_POINTS = [POINT_NAMES.index(name) for name in "dbace"]  # at jaw landmarks 0, 4, 8, 12 and 16


class Correction(NamedTuple):
    face_id: int | None  # None for the nearest face
    points: Points  # of `POINT_NAMES`, in pixels; a coordinate that is not corrected is NaN


class _Offset(NamedTuple):
    position: int  # among the processed frames
    face_id: int
    point_index: int
    value: complex  # in the face frame, in face sizes


class CorrectionStage:
    """Delays results by at most `_LOOK_AHEAD` frames, so that a correction also reaches the frames before it."""

    def __init__(self, name: str, corrections: Mapping[int, Sequence[Correction]]) -> None:
        self._name, self._corrections = name, corrections
        self._pending, self._offsets, self._position = deque[FrameResult](), deque[_Offset](), 0

    def add_result(self, result: FrameResult) -> None:
        position = self._position + len(self._pending)
        self._pending.append(result)
        for correction in self._corrections.get(result.frame, ()):
            if face := self._find_face(result, correction):
                offsets = _compute_displacements(face, correction) / (face.contour.frame.axes.axis * face.size)
                is_given = np.isfinite(correction.points.real) | np.isfinite(correction.points.imag)
                self._offsets += (
                    _Offset(position, face.id, index, offsets[index]) for index in np.flatnonzero(is_given).tolist()
                )

    def pop_results(self, flush: bool = False) -> list[FrameResult]:
        """Return the corrected results that no later frame can change, or with `flush` all that remain."""
        results = []
        while len(self._pending) > (0 if flush else _LOOK_AHEAD):
            while self._offsets and self._offsets[0].position < self._position - _LOOK_AHEAD:
                self._offsets.popleft()
            result = self._pending.popleft()
            if self._offsets:
                result.faces = [self._correct_face(face, result.frame) for face in result.faces]
            results.append(result)
            self._position += 1
        return results

    def validate_frame_count(self, frame_count: int) -> None:
        if (last_index := max(self._corrections)) >= frame_count:
            raise InputError(f"{self._name}: has a frame {last_index}, and the video ends after {frame_count} frames")

    def _find_face(self, result: FrameResult, correction: Correction) -> Face | None:
        def compute_distance(face: Face) -> float:
            return abs(_compute_displacements(face, correction)).max() / face.size

        candidates = [face for face in result.faces if correction.face_id in (None, face.id)]
        face = min(candidates, key=compute_distance, default=None)
        if face and compute_distance(face) <= _MAX_MATCH_DISTANCE:
            return face
        message = f"{self._name}: frame {result.frame} has no face near the correction, which is ignored"
        warnings.warn(message, CsvWarning, stacklevel=2)
        return None

    def _correct_face(self, face: Face, frame_index: int) -> Face:
        offsets = np.array([self._interpolate_offset(face.id, index) for index in range(len(POINT_NAMES))])
        if not offsets.any():
            return face
        displacements = offsets * face.contour.frame.axes.axis * face.size
        eye_r, eye_l, mouth = (points := _get_points(face) + displacements)[:3]
        if abs(eye_l - eye_r) < 1 or ((mouth - eye_r) / (eye_l - eye_r)).imag < 0.05:
            raise InputError(
                f"{self._name}: in frame {frame_index}, the corrected mouth is not below two distinct eyes;"
                " eye_r is the person's right"
            )
        frame, landmarks = FaceFrame.from_anchors(points[:3]), None
        if face.has_landmarks:
            landmarks = pairs_to_points(face.landmarks)
            landmarks[ibug.JAW] += np.interp(range(17), range(0, 17, 4), displacements[_JAW_END_POINTS])
            for part, index in ((ibug.EYE_R, 0), (ibug.EYE_L, 1), (ibug.OUTER_LIPS, 2), (ibug.INNER_LIPS, 2)):
                landmarks[part] += displacements[index]
        axis = frame.axes.axis
        return replace(
            face,
            contour=Contour(frame, frame.compute_parameters(points[3:])),
            roll=math.degrees(cmath.phase(complex(axis.real * face.pixel_aspect, axis.imag))),
            key_points=face.key_points + np.r_[displacements[:3], 0, displacements[[2, 2]]],
            _landmarks=landmarks,
        )

    def _interpolate_offset(self, face_id: int, point_index: int) -> complex:
        offsets = [offset for offset in self._offsets if (offset.face_id, offset.point_index) == (face_id, point_index)]
        before = [offset for offset in offsets if offset.position <= self._position][-1:]
        after = [offset for offset in offsets if offset.position > self._position][:1]
        if before and after and (gap := after[0].position - before[0].position) <= _LOOK_AHEAD:
            return before[0].value + (after[0].value - before[0].value) * (self._position - before[0].position) / gap
        return sum(
            (
                offset.value * max(1 - abs(offset.position - self._position) / FADE_FRAME_COUNT, 0)
                for offset in before + after
            ),
            0j,
        )


def _get_points(face: Face) -> Points:
    return np.r_[face.key_points[:3], pairs_to_points(face.contour.end_points())]


def _compute_displacements(face: Face, correction: Correction) -> Points:
    return np.nan_to_num(correction.points - _get_points(face))
