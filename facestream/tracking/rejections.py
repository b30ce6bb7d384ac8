"""Remembers the candidates that were no faces, so that a face-like object is not verified in every scan."""

import math
from collections import deque
from typing import NamedTuple

from facestream.detection.alignment import compute_transform_distance
from facestream.geometry import Floats, SimilarityTransform
from facestream.imaging.luma import LumaImage
from facestream.tracking.appearance import compute_correlation, sample_appearance

CAPACITY = 24
MIN_UNCHANGED_CORRELATION = 0.75  # a face that takes an object's place correlates far less with it
MIN_DOUBTFUL_CORRELATION = 0.9  # for a doubtful face, which a small turn may make clear
DOUBT_TIMEOUT = 1.0  # seconds
MAX_DISTANCE = 1.0  # in face sizes, between two detections of one object


class _Rejection(NamedTuple):
    transform: SimilarityTransform
    appearance: Floats
    min_correlation: float
    expiry_time: float


class RejectionCache:
    """The position and appearance of the last rejected candidates."""

    def __init__(self) -> None:
        self._entries: deque[_Rejection] = deque(maxlen=CAPACITY)

    def add_rejection(self, luma: LumaImage, transform: SimilarityTransform, doubt_time: float | None = None) -> None:
        """Remember a candidate. Pass the current time as `doubt_time` if it may be a face after all."""
        appearance = sample_appearance(luma.packed, *transform, transform.scale)
        if doubt_time is None:
            self._entries.appendleft(_Rejection(transform, appearance, MIN_UNCHANGED_CORRELATION, math.inf))
        else:
            self._entries.appendleft(
                _Rejection(transform, appearance, MIN_DOUBTFUL_CORRELATION, doubt_time + DOUBT_TIMEOUT)
            )

    def is_rejected(self, luma: LumaImage, transform: SimilarityTransform, time: float) -> bool:
        """Return whether a candidate near `transform` was rejected, and the image there still looks the same."""
        return any(
            time < expiry_time
            and compute_transform_distance(other, transform) < MAX_DISTANCE
            and compute_correlation(appearance, sample_appearance(luma.packed, *other, other.scale)) > min_correlation
            for other, appearance, min_correlation, expiry_time in self._entries
        )
