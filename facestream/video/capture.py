"""Reads a source in its own thread. Only the newest frame is buffered, so latency stays bounded."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from threading import Condition, Event, Thread
from time import perf_counter
from typing import Any

import av

from facestream.errors import DamagedInputError
from facestream.video.frame import CaptureInfo, Frame
from facestream.video.source import VideoSource

STALL_TIMEOUT = 3.0  # seconds without a frame after which the capture fails
_POLL_INTERVAL = 0.03  # seconds


class LiveSource(VideoSource):
    """A source that records when its last packet arrived, which separates decoding time from waiting time.

    `thread_time` would do so too, but on Windows it advances in steps of 15.6 ms.
    """

    packet_arrival_time = 0.0  # by `perf_counter`

    def _demux_packets(self) -> "Iterator[av.Packet[Any]]":
        for packet in super()._demux_packets():
            self.packet_arrival_time = perf_counter()
            yield packet


class CaptureThread:
    """Opens, reads and closes a source on one thread, since DirectShow initialises COM on the thread that opens it.

    Iterating yields the newest `Frame`, with its `capture_info`. `Frame.index` counts the delivered frames.

    Parameters
    ----------
    open_source : callable
        Returns the open source. It is called on the capture thread.
    paced : bool
        Deliver each frame at its timestamp, so that a file simulates a camera.
    keep_waiting : callable
        Polled while no frame is available. Returning False ends the iteration.
    tolerate_stall : callable
        Called after each `STALL_TIMEOUT` without a frame. Returning True keeps waiting.

    Raises
    ------
    DamagedInputError
        From iteration, if no frame arrives for `STALL_TIMEOUT` seconds. The source's errors are also re-raised.

    Examples
    --------
    >>> capture = CaptureThread(lambda: LiveSource("clip.mp4", live=True), True, lambda: True)
    >>> dropped_count = sum(frame.capture_info.dropped_count for frame in capture)
    >>> capture.close()
    """

    def __init__(
        self,
        open_source: Callable[[], LiveSource],
        paced: bool,
        keep_waiting: Callable[[], bool],
        tolerate_stall: Callable[[], bool] = lambda: False,
    ) -> None:
        self._is_paced, self._keep_waiting, self._tolerate_stall = paced, keep_waiting, tolerate_stall
        self._source_future: Future[LiveSource] = Future()
        self._thread = Thread(target=self._run_thread, args=[open_source], daemon=True)
        self._start_event, self._close_event = Event(), Event()
        self._condition = Condition()  # guards `_pending_frame` and `_has_ended`
        self._pending_frame: Frame | None = None
        self._has_ended, self._frame_due_time = False, 0.0
        self._error: Exception | None = None
        self._thread.start()

    def wait_for_source(self) -> LiveSource:
        """Block until `open_source` has returned, or raise its error."""
        return self._source_future.result()

    def __iter__(self) -> Iterator[Frame]:
        source = self.wait_for_source()
        self._frame_due_time = perf_counter()
        self._start_event.set()
        delivered_count = 0
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._pending_frame or self._has_ended, _POLL_INTERVAL)
                frame, self._pending_frame, has_ended = self._pending_frame, None, self._has_ended
            if frame:
                yield frame.copy_with_position(delivered_count, frame.pts)
                delivered_count += 1
            elif self._error and has_ended:
                raise self._error
            elif has_ended or not self._keep_waiting():
                return
            elif perf_counter() > self._frame_due_time + STALL_TIMEOUT:
                if not self._tolerate_stall():
                    raise DamagedInputError(
                        f"{source.name}: sent nothing for {STALL_TIMEOUT:.0f} s; {delivered_count} frames were captured"
                    )
                self._frame_due_time = perf_counter()

    def discard_pending_frame(self) -> None:
        """Discard the buffered frame without counting it as dropped. Call this after a pause."""
        with self._condition:
            self._pending_frame = None

    def close(self) -> None:
        self._close_event.set()
        self._start_event.set()
        self._thread.join(0.5)  # a read that hangs cannot be interrupted, and ends with the process

    def _run_thread(self, open_source: Callable[[], LiveSource]) -> None:
        try:
            source = open_source()
        except Exception as error:
            self._source_future.set_exception(error)
        else:
            self._source_future.set_result(source)
            self._read_frames(source)

    def _read_frames(self, source: LiveSource) -> None:
        try:
            with source:
                self._start_event.wait()
                start_time = request_time = perf_counter()
                frame_interval = float(1 / max(source.rate, source.nominal_rate))
                for frame in source:
                    decode_seconds = perf_counter() - max(request_time, source.packet_arrival_time)
                    self._frame_due_time = max(start_time + frame.time if self._is_paced else 0, perf_counter())
                    if self._close_event.wait(self._frame_due_time - perf_counter()):
                        return
                    with self._condition:
                        replaced_info = self._pending_frame and self._pending_frame.capture_info
                        frame.capture_info = CaptureInfo(
                            perf_counter() - decode_seconds,
                            decode_seconds,
                            replaced_info.dropped_count + 1 if replaced_info else 0,
                        )
                        self._pending_frame = frame
                        self._condition.notify()
                    if self._is_paced:  # as with a camera, the next frame is not decoded while this one is tracked
                        self._frame_due_time = max(start_time + frame.time + frame_interval, perf_counter())
                        self._close_event.wait(self._frame_due_time - perf_counter())
                    request_time = perf_counter()
        except Exception as error:
            self._error = error
        finally:
            with self._condition:
                self._has_ended = True
                self._condition.notify()
