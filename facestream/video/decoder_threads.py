"""Decodes ahead of the consumer in a thread, or alternate segments of the stream in two.

FFmpeg's frame threads wait for each other's reference frames. A second decoder, on the next segment, fills that time.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import av

PacketQueue = deque["av.Packet[Any] | None"]  # None drains the decoder
Batch = tuple[list[av.VideoFrame], bool]  # the frames, and whether the decoder was drained

MIN_SEGMENT_LENGTH = 48  # packets
# With two decoders, each may be this many batches ahead. Packets are queued up to both limits, to reach a new segment.
_MAX_BATCH_COUNT, _MAX_QUEUED_PACKETS, _MAX_QUEUED_BYTES = 9, 512, 1 << 25


class _DecoderThread:
    def __init__(self, stream: av.VideoStream) -> None:
        self.stream, self.executor = stream, ThreadPoolExecutor(1, "decoder")
        self.packets, self.batches = PacketQueue(), deque[Future[Batch]]()


class DecoderThreads:
    """Calls `decode_batch` in a thread for each stream. It must remove the packets that it decodes from the queue."""

    def __init__(self, stream: av.VideoStream, decode_batch: Callable[[av.VideoStream, PacketQueue], Batch]) -> None:
        self._threads, self._decode_batch = [_DecoderThread(stream)], decode_batch
        self._is_restart_point: Callable[[av.Packet[Any]], bool] = lambda _: False
        self._input_index = self._segment_length = 0  # of the segment that is being queued

    def add_second_decoder(self, stream: av.VideoStream, is_restart_point: Callable[["av.Packet[Any]"], bool]) -> None:
        """Let `stream`, the same one in another container, decode every second segment."""
        self._threads.append(_DecoderThread(stream))
        self._is_restart_point = is_restart_point

    def iterate_batches(self, groups: Iterator[PacketQueue]) -> Iterator[list[av.VideoFrame]]:
        """Yield the frames of the packets in `groups`, in order."""
        output_index, batch = 0, None
        while self._threads:
            thread = self._threads[output_index]
            while self._needs_packets(thread) and (group := next(groups, None)) is not None:
                self._enqueue_packets(group)
            self._submit_batches()
            if batch is not None:
                yield batch  # only now, so that the next one is decoded meanwhile
            if not thread.batches:
                return
            batch, is_drained = thread.batches.popleft().result()
            output_index = (output_index + is_drained) % len(self._threads)

    def close(self) -> None:
        """Wait for the running batches, and release the streams."""
        while self._threads:
            thread = self._threads.pop()
            thread.executor.shutdown(cancel_futures=True)
            thread.batches.clear()
            thread.packets.clear()

    def _needs_packets(self, output_thread: _DecoderThread) -> bool:
        is_idle = not (output_thread.packets or output_thread.batches)
        if is_idle or len(self._threads) == 1:
            return is_idle
        sizes = [packet.size for thread in self._threads for packet in thread.packets.copy() if packet]
        return len(sizes) < _MAX_QUEUED_PACKETS and sum(sizes) < _MAX_QUEUED_BYTES

    def _enqueue_packets(self, group: PacketQueue) -> None:
        for packet in group:
            if packet and self._is_restart_point(packet) and self._segment_length >= MIN_SEGMENT_LENGTH:
                self._threads[self._input_index].packets.append(None)
                self._input_index, self._segment_length = 1 - self._input_index, 0
            self._threads[self._input_index].packets.append(packet)
            self._segment_length += 1

    def _submit_batches(self) -> None:
        for thread in self._threads:
            while thread.packets and len(thread.batches) < (_MAX_BATCH_COUNT if len(self._threads) > 1 else 1):
                thread.batches.append(thread.executor.submit(self._decode_batch, thread.stream, thread.packets))
