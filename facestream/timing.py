"""Per-frame stage timings, and their percentiles in constant memory."""

import math
from time import perf_counter

import numpy as np

from facestream.geometry import Floats

STAGES = ("decode", "detect", "locate", "contour", "skin", "show", "draw", "encode", "export")
_ZERO_TIMINGS = dict.fromkeys(STAGES, 0.0)


class Stopwatch:
    """Accumulates elapsed time per stage in `milliseconds`, a dict whose keys are `STAGES`."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        """Start a new frame, with all stage timings at zero."""
        self.resume(_ZERO_TIMINGS.copy())

    def resume(self, milliseconds: dict[str, float]) -> None:
        """Add subsequent laps to `milliseconds`, the timings of an existing frame."""
        self.milliseconds, self._lap_start = milliseconds, perf_counter()

    def discard_lap(self) -> None:
        """Exclude the time since the last lap from all stages."""
        self._lap_start = perf_counter()

    def record_lap(self, stage: str) -> None:
        """Add the time since the last lap to `stage`."""
        now = perf_counter()
        self.milliseconds[stage] += 1000 * (now - self._lap_start)
        self._lap_start = now


class TimingHistogram:
    """Histograms of each stage's duration and of the total, with logarithmic bins that are 1% wide."""

    COLUMNS = (*STAGES, "total")
    _MIN_MILLISECONDS, _BIN_RATIO, _BIN_COUNT = 1e-4, 1.01, 2316  # bin 0 is for shorter durations, and reads 0

    def __init__(self) -> None:
        self._counts = np.zeros((len(self.COLUMNS), self._BIN_COUNT), np.int64)
        self._pending_timings: list[float] = []

    def add_timings(self, milliseconds: dict[str, float]) -> None:
        """Add one frame's timings, whose keys must be in the order of `STAGES`."""
        self._pending_timings += milliseconds.values()
        if len(self._pending_timings) > 16384:
            self._flush_pending_timings()

    def compute_percentile(self, percent: float) -> dict[str, float]:
        """Return the percentile (0 to 100) of each of `COLUMNS`, in milliseconds."""
        self._flush_pending_timings()
        cumulative_counts = self._counts.cumsum(axis=1)
        bin_indices = (cumulative_counts < percent / 100 * cumulative_counts[:, -1:]).sum(axis=1)
        lower_edges = (bin_indices > 0) * self._MIN_MILLISECONDS * self._BIN_RATIO ** (bin_indices - 1)
        return dict(zip(self.COLUMNS, lower_edges.tolist(), strict=True))

    def _flush_pending_timings(self) -> None:
        timings: Floats = np.fromiter(self._pending_timings, np.float32).reshape(-1, len(STAGES))
        ratios = np.c_[timings, timings.sum(axis=1)] / self._MIN_MILLISECONDS
        positions = np.log(ratios.clip(0.5)) / math.log(self._BIN_RATIO) + 1
        bin_indices = positions.clip(0, self._BIN_COUNT - 1).astype(np.intp)
        offsets = self._BIN_COUNT * np.arange(len(self.COLUMNS))
        self._counts += np.bincount((bin_indices + offsets).ravel(), minlength=self._counts.size).reshape(
            len(offsets), -1
        )
        self._pending_timings = []
