"""Buffers a source's audio and subtitle packets until a sink muxes them."""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

import av

_MAX_INTERLEAVE_DELAY = 2  # seconds between a frame and the audio that is stored next to it in a file


class PassthroughQueue(deque["av.Packet[Any]"]):
    """A queue of packets that can be trimmed to a time range. Times are in seconds after `origin`."""

    origin = 0.0  # the container time of the first video frame, in seconds

    def append_if_needed(self, packet: "av.Packet[Any]", start: float) -> None:
        """Append `packet`, unless it ends too early for a selection that begins at `start`."""
        if not self._is_expired(packet, start):
            self.append(packet)

    def discard_expired(self, start: float) -> None:
        """Remove the leading packets that end too early for a selection that begins at `start`."""
        while self and self._is_expired(self[0], start):
            self.popleft()

    def fill_until(self, end: float, packets: "Iterable[av.Packet[Any]]") -> None:
        """Read ahead in `packets`, so that the queue holds all non-video packets before `end`, and no later one."""
        with suppress(av.FFmpegError):
            for packet in packets:
                if self._get_start_time(packet) > end + _MAX_INTERLEAVE_DELAY:
                    break
                if packet.size and not isinstance(packet.stream, av.VideoStream):
                    self.append(packet)
        selected_packets = [packet for packet in self if self._get_start_time(packet) < end]
        self.clear()
        self.extend(selected_packets)

    def create_reader(self, packets: "Iterable[av.Packet[Any]]", start: float) -> Callable[[float], None]:
        """Return a function that appends the next of `packets`, from `start` up to the time that it is given."""
        remaining_packets = (packet for packet in chain(list(self), packets) if packet.size)
        self.clear()
        next_packet = None

        def queue_until(end: float) -> None:
            nonlocal next_packet
            with suppress(av.FFmpegError, StopIteration):
                while self._get_start_time(next_packet := next_packet or next(remaining_packets)) < end:
                    self.append_if_needed(next_packet, start)
                    next_packet = None

        return queue_until

    def _is_expired(self, packet: "av.Packet[Any]", start: float) -> bool:
        end_time = self._get_start_time(packet) + (packet.duration or 0) * float(packet.time_base or 0)
        return end_time < start - _MAX_INTERLEAVE_DELAY

    def _get_start_time(self, packet: "av.Packet[Any]") -> float:
        return float((packet.pts or 0) * (packet.time_base or 0)) - self.origin
