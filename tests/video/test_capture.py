import threading
import time
from functools import partial

import numpy as np
import pytest

from facestream.video import capture as capture_module
from facestream.video.capture import CaptureThread, LiveSource
from facestream.video.source import VideoSource
from tests import clips


def test_slow_consumer_gets_the_newest_frame_and_a_dropped_count(tmp_path):
    open_source = partial(LiveSource, clips.write_clip(tmp_path / "clip.mp4"), live=True)
    capture, frames, start_time = CaptureThread(open_source, True, lambda: True), [], time.perf_counter()
    for frame in capture:
        assert time.perf_counter() - start_time >= frame.time
        frames.append(frame)
        time.sleep(0.13)
    capture.close()
    assert [frame.index for frame in frames] == list(range(len(frames)))
    assert len(frames) < 7
    source_indices = np.cumsum([1 + frame.capture_info.dropped_count for frame in frames]) - 1
    assert source_indices.tolist() == [round(frame.time * clips.FRAME_RATE) for frame in frames]
    assert source_indices[-1] == clips.FRAME_COUNT - 1


@pytest.mark.parametrize("is_iterated", [True, False])
def test_one_thread_opens_reads_and_closes_the_source(tmp_path, is_iterated):
    path, calls, close_event = clips.write_clip(tmp_path / "clip.mp4"), set(), threading.Event()

    class RecordingSource(LiveSource):
        def __init__(self):
            calls.add(("open", threading.current_thread()))
            super().__init__(path, live=True)

        def _demux_packets(self):
            for packet in super()._demux_packets():
                calls.add(("read", threading.current_thread()))
                yield packet

        def close(self):
            calls.add(("close", threading.current_thread()))
            super().close()
            close_event.set()

    capture = CaptureThread(RecordingSource, False, lambda: True)
    if is_iterated:
        assert list(capture)
    capture.close()
    assert close_event.wait(30)
    assert sorted(name for name, _ in calls) == ["close", "open", "read"]
    assert len({thread for _, thread in calls} - {threading.current_thread()}) == 1
    assert threading.current_thread() not in {thread for _, thread in calls}


def test_decoding_time_excludes_the_wait_for_a_packet(tmp_path, monkeypatch):
    """The clock is simulated, so a result that came from `thread_time` would differ."""
    path, clock = clips.write_clip(tmp_path / "clip.y4m", codec="rawvideo"), [0.0]
    monkeypatch.setattr(capture_module, "perf_counter", lambda: clock[0])

    class SlowDevice(VideoSource):
        def _demux_packets(self):
            for packet in super()._demux_packets():
                clock[0] += 0.030
                yield packet

    class SlowDecoder(LiveSource, SlowDevice):
        def __iter__(self):
            for frame in super().__iter__():
                clock[0] += 0.002
                yield frame

    capture = CaptureThread(partial(SlowDecoder, path, live=True), False, lambda: True)
    assert {round(frame.capture_info.decode_seconds, 6) for frame in capture} == {0.002}
    capture.close()


def test_paced_frame_is_not_decoded_before_it_is_due(tmp_path):
    decode_times = []

    class RecordingSource(LiveSource):
        def __iter__(self):
            for frame in super().__iter__():
                decode_times.append((time.perf_counter(), frame.time))
                yield frame

    open_source = partial(RecordingSource, clips.write_clip(tmp_path / "clip.mp4"), live=True)
    capture = CaptureThread(open_source, True, lambda: True)
    capture.wait_for_source()
    start_time = time.perf_counter()
    assert list(capture)
    capture.close()
    assert len(decode_times) == clips.FRAME_COUNT
    assert all(now - start_time > due_time - 0.002 for now, due_time in decode_times)
