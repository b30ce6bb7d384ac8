"""Groups skin records into time series, and subsamples them to a bounded size."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

import numpy as np

from facestream.formats.skin_json import SkinRecord

MAX_SERIES_COUNT = 12
MAX_SAMPLE_COUNT = 600  # over all series
MAX_UNANALYSED_COUNT = 50
_FLAGGED_WEIGHT = 0.2  # subsampling prefers a sample without quality flags by this factor
_EPOCH = datetime(1970, 1, 1)

TimeAxis = Literal["date", "order", "video"]


class SeriesKey(NamedTuple):
    axis: TimeAxis
    face_id: int | None  # None for close-ups
    video_index: int = 0  # greater than 0 in a concatenation of several videos' files


class Sample(NamedTuple):
    time: float  # seconds since 1970 in local time, the photo's index in its series, or seconds of video
    record: SkinRecord


@dataclass
class SkinHistory:
    """The retained part of a file. The counts include the records that were not retained."""

    series: dict[SeriesKey, list[Sample]] = field(default_factory=dict)  # each in order of time
    sample_counts: Counter[SeriesKey] = field(default_factory=Counter)
    unanalysed_records: list[SkinRecord] = field(default_factory=list)
    unanalysed_count: int = 0


def collect_history(records: Iterable[SkinRecord]) -> SkinHistory:
    """Group `records` in one pass, holding at most a few times `MAX_SAMPLE_COUNT` of them."""
    history, last_frames, video_index, retained_count = SkinHistory(), dict[int | None, int](), 0, 0
    for record in records:
        if record.frame is not None:
            if record.frame <= last_frames.get(record.face_id, -1):
                last_frames, video_index = {}, video_index + 1
            last_frames[record.face_id] = record.frame
        if not record.skin.regions:
            history.unanalysed_count += 1
            if history.unanalysed_count <= MAX_UNANALYSED_COUNT:
                history.unanalysed_records.append(record)
            continue
        if record.time_s is not None:
            key, time = SeriesKey("video", record.face_id, video_index), record.time_s
        elif record.taken_at:
            key = SeriesKey("date", record.face_id)
            time = (record.taken_at.replace(tzinfo=None) - _EPOCH).total_seconds()
        else:
            key = SeriesKey("order", record.face_id)
            time = history.sample_counts[key] + 1
        history.sample_counts[key] += 1
        history.series[key] = history.series.pop(key, [])  # the most recently extended series is last
        history.series[key].append(Sample(time, record))
        if (retained_count := retained_count + 1) > 2 * MAX_SAMPLE_COUNT:
            _reduce_history(history, recent_series_count=2 * MAX_SERIES_COUNT)
            retained_count = sum(map(len, history.series.values()))
    _reduce_history(history, recent_series_count=0)
    return history


def _reduce_history(history: SkinHistory, recent_series_count: int) -> None:
    """Keep the longest series, and the most recently extended ones, which may yet become the longest."""
    keys = list(history.series)
    retained_keys = sorted(keys, key=lambda key: -history.sample_counts[key])[:MAX_SERIES_COUNT]
    retained_keys += keys[::-1][:recent_series_count]
    series = {key: sorted(history.series[key], key=lambda sample: sample.time) for key in keys if key in retained_keys}
    limit = compute_fair_limit([len(samples) for samples in series.values()], MAX_SAMPLE_COUNT)
    history.series = {
        key: [samples[index] for index in select_evenly(samples, limit)] for key, samples in series.items()
    }


def compute_fair_limit(lengths: Sequence[int], total_limit: int) -> int:
    """Return the largest limit on each of `lengths` that keeps their sum within `total_limit`."""
    return next(limit for limit in range(total_limit, -1, -1) if np.minimum(lengths, limit).sum() <= total_limit)


def select_evenly(samples: Sequence[Sample], count: int) -> list[int]:
    """Return the indices of at most `count` samples: the first, the last, and others that are spread over time."""
    indices, times = np.arange(len(samples)), np.array([sample.time for sample in samples], float)
    qualities = (sample.record.skin.quality for sample in samples)
    weights = np.array([_FLAGGED_WEIGHT if quality and quality.flags else 1 for quality in qualities])
    while len(indices) > max(count, 2):
        removal_costs = (times[indices[2:]] - times[indices[:-2]]) * weights[indices[1:-1]]
        indices = np.delete(indices, removal_costs.argmin() + 1)
    return indices.tolist()
