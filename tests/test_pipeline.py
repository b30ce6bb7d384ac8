from itertools import count

import pytest

from facestream import pipeline
from facestream.cancellation import CancellationToken
from facestream.config import TrackingOptions
from facestream.video.source import VideoSource
from tests.scenes import DEMO_CLIP


@pytest.mark.parametrize(("seconds", "expected"), [(1e-3, [8, 112]), (0.4, [8] * 15), (3.2, [8] + [1] * 112)])
def test_batch_size_adapts_to_processing_time(monkeypatch, seconds, expected):
    clock = count()
    monkeypatch.setattr(pipeline, "perf_counter", lambda: next(clock) * seconds * 1.001)
    with VideoSource(DEMO_CLIP) as source:
        batches = list(pipeline.Pipeline(TrackingOptions()).iterate_batches(source, source, CancellationToken()))
    assert [len(batch) for batch in batches if batch] == expected
    assert [result.frame for batch in batches for result in batch] == list(range(120))
