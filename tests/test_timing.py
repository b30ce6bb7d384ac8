import numpy as np
import pytest

from facestream.timing import STAGES, Stopwatch, TimingHistogram


def test_stopwatch_accumulates_laps_and_excludes_discarded_time(monkeypatch):
    monkeypatch.setattr("facestream.timing.perf_counter", iter([0, 1, 5, 7, 10]).__next__)
    stopwatch = Stopwatch()
    stopwatch.record_lap("decode")
    stopwatch.discard_lap()
    stopwatch.record_lap("contour")
    stopwatch.record_lap("decode")
    assert stopwatch.milliseconds == dict.fromkeys(STAGES, 0) | {"decode": 4000, "contour": 2000}


@pytest.mark.parametrize("percent", [50, 95])
def test_histogram_percentiles_match_exact_percentiles(percent):
    timings, histogram = np.random.default_rng(0).lognormal(-1, 1, (3000, len(STAGES))), TimingHistogram()
    for row in timings:
        histogram.add_timings(dict(zip(STAGES, row, strict=True)))
    expected = np.percentile(np.c_[timings, timings.sum(1)], percent, axis=0)
    np.testing.assert_allclose(list(histogram.compute_percentile(percent).values()), expected, rtol=0.02)
