import weakref
from datetime import UTC, datetime

import numpy as np

from facestream.formats.skin_json import SkinRecord
from facestream.report.skin.series import MAX_SAMPLE_COUNT, MAX_SERIES_COUNT, SeriesKey, collect_history
from facestream.results.skin import Skin
from tests.skin_records import create_skin

SKIN = create_skin()


def test_photos_are_grouped_by_face_and_ordered_by_date():
    records = [
        SkinRecord(SKIN, "may", datetime(2026, 5, 1), face_id=0),
        SkinRecord(SKIN, "undated", face_id=0),
        SkinRecord(SKIN, "march", datetime(2026, 3, 1, tzinfo=UTC), face_id=0),
        SkinRecord(SKIN, "second face", datetime(2026, 3, 1), face_id=1),
        SkinRecord(SKIN, "close-up", datetime(2026, 4, 1)),
        SkinRecord(Skin("no_face", "no_face"), "wall"),
    ]
    history = collect_history(records)
    assert {key[:2]: [sample.record.image for sample in samples] for key, samples in history.series.items()} == {
        ("date", 0): ["march", "may"],
        ("order", 0): ["undated"],
        ("date", 1): ["second face"],
        ("date", None): ["close-up"],
    }
    assert history.unanalysed_records == records[-1:]


def test_concatenated_videos_stay_apart():
    records = [SkinRecord(SKIN, frame=frame, time_s=frame / 25, face_id=0) for frame in (0, 50, 100, 3, 60)]
    assert collect_history(records).sample_counts == {SeriesKey("video", 0, 0): 3, SeriesKey("video", 0, 1): 2}


def test_long_file_is_subsampled_evenly_in_bounded_memory():
    live_records, peak_counts, flagged_skin = weakref.WeakValueDictionary(), [], create_skin(flags=("blur",))

    def generate_records():
        for frame in range(4001):
            for face_id in (0, 1 + frame // 5):
                skin = flagged_skin if frame % 2 else SKIN
                live_records[frame, face_id] = record = SkinRecord(skin, frame=frame, time_s=frame, face_id=face_id)
                yield record
            peak_counts.append(len(live_records))

    history = collect_history(generate_records())
    assert max(peak_counts) < 3 * MAX_SAMPLE_COUNT
    assert len(history.series) == MAX_SERIES_COUNT
    assert sum(map(len, history.series.values())) <= MAX_SAMPLE_COUNT
    times = np.array([sample.time for sample in history.series[SeriesKey("video", 0)]])
    assert (times[0], times[-1], history.sample_counts[SeriesKey("video", 0)]) == (0, 4000, 4001)
    assert np.diff(times).max() < 3 * np.diff(times).mean()
    assert np.mean(times % 2) < 0.1
