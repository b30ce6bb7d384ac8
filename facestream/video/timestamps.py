"""Converts a decoder's timestamps to ones that start at 0 and strictly increase."""

from fractions import Fraction

import av

TIME_TOLERANCE = 1e-6  # seconds; absorbs the rounding of a time that was written in decimals


def convert_to_fraction(ratio: av.AVRational | Fraction | int) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)


class TimestampNormaliser:
    """Assigns a pts to each frame of one pass over a stream.

    `origin` is the first frame's timestamp, and `default_duration` applies to frames that have no duration.
    Both are in the stream's time base. `use_dts` is for AVI, which stores no presentation timestamps.
    """

    def __init__(self, origin: int, default_duration: int, use_dts: bool) -> None:
        self._origin, self._default_duration, self._use_dts = origin, default_duration, use_dts
        self._last_pts, self._next_pts = -1, 0

    def assign_pts(self, frame: av.VideoFrame) -> int:
        """Return the next frame's pts. A missing or non-increasing one becomes the end of the previous frame."""
        timestamp = frame.dts if self._use_dts else frame.pts
        if timestamp is None or (pts := timestamp - self._origin) <= self._last_pts:
            pts = self._next_pts
        self._last_pts, self._next_pts = pts, pts + max(frame.duration or self._default_duration, 1)
        return pts
