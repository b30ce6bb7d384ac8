"""Skips to a start time without decoding, and keeps the frame indices that decoding everything would give.

A container's own seek gives a timestamp, but no frame index. So packets are demuxed and counted instead.
"""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import av
from av.container import InputContainer

RAW_DEMUXERS = ("rawvideo", "yuv4mpegpipe")
_Y4M_FRAME_HEADER = b"FRAME\n"
_MAX_BUFFERED_BYTES = 256 << 20
# Inter-frame codecs in which each packet that `is_displayed` accepts decodes to exactly one frame.
_COUNTABLE_CODECS = {"h264", "hevc", "av1", "vp8", "vp9", "mpeg1video", "mpeg2video", "ffv1", "png"}
_PROGRESSIVE_FIELD_ORDER = 1  # 0 is unknown, and higher values are interlaced
_VP8_SHOW_FRAME_BIT = 0x10


def has_field_packets(stream: av.VideoStream) -> bool:
    """Return whether a packet may hold one field, which is half a frame."""
    return stream.codec_context.name in ("h264", "hevc") and stream.codec_context.field_order > _PROGRESSIVE_FIELD_ORDER


def has_countable_packets(stream: av.VideoStream) -> bool:
    """Return whether the packets give the frames' count and timestamps without decoding."""
    codec = stream.codec_context.codec
    if has_field_packets(stream) or (stream.container.format.name == "avi" and stream.codec_context.has_b_frames):
        return False
    return codec.intra_only or codec.canonical_name in _COUNTABLE_CODECS


def is_displayed(packet: "av.Packet[Any]", codec_name: str) -> bool:
    """Return False for a packet outside the edit list, and for a hidden VP8 reference frame."""
    return not packet.is_discard and (codec_name != "vp8" or bool(memoryview(packet)[0] & _VP8_SHOW_FRAME_BIT))


def seek_raw_frame(container: InputContainer, frame_bytes: int, index: int) -> None:
    """Seek a file of one of `RAW_DEMUXERS` to frame `index`, or to its last frames. A frame's pts is its index."""
    is_y4m = container.format.name == "yuv4mpegpipe"
    frame_count = (container.size or 0) // (frame_bytes + is_y4m * len(_Y4M_FRAME_HEADER))
    index = max(min(index, frame_count - 2), 0)
    # The rawvideo demuxer would read every frame before a timestamp, so it gets a byte offset.
    offset = index if is_y4m else index * frame_bytes
    container.seek(offset, stream=container.streams.video[0], unsupported_byte_offset=not is_y4m)


class PacketSkipper:
    """An iterator over `packets` from which `skip_packets` removes whole groups of pictures (GOPs) of `stream`.

    Decoding resumes at the second keyframe before the start. The extra GOP supplies the references of open GOPs,
    periodic intra refresh and the deinterlacer. Skipping ends early at a corrupt packet or an irregular timestamp,
    since from there on only decoding gives the frames' indices and times.
    """

    def __init__(self, packets: "Iterator[av.Packet[Any]]", stream: av.VideoStream) -> None:
        self._packets, self._stream, self._codec_name = packets, stream, stream.codec_context.name
        self._buffered_packets: deque[av.Packet[Any]] = deque()
        self._timestamps: list[int] = []  # pts of the frames that `_skipped_count` does not include
        self._skipped_count, self._last_dts = 0, -math.inf
        self._resume_pts: int | None = None
        self._is_counting = True

    def __iter__(self) -> "PacketSkipper":
        return self

    def __next__(self) -> "av.Packet[Any]":
        if self._buffered_packets:
            return self._buffered_packets.popleft()
        packet = next(self._packets)
        if self._is_counting and packet.size and packet.stream is self._stream:
            self._is_counting = self._count_packet(packet)
        return packet

    def _count_packet(self, packet: "av.Packet[Any]") -> bool:
        """Record the pts of a video packet. Return False if frames cannot be counted past it."""
        if packet.is_corrupt or packet.has_sidedata("new_extradata"):
            return False
        if not is_displayed(packet, self._codec_name):
            return True
        if packet.pts is None or (packet.dts is not None and packet.dts < self._last_dts):
            return False
        if packet.is_keyframe and self._timestamps and packet.pts <= max(self._timestamps):
            return False
        self._timestamps.append(packet.pts)
        self._last_dts = self._last_dts if packet.dts is None else packet.dts
        return True

    def skip_packets(self, first_pts: int, is_before_start: Callable[[int, int], bool]) -> "Iterator[av.Packet[Any]]":
        """Demux while `is_before_start(index, pts)` holds, and yield each packet, of any stream, as it is read.

        `first_pts` is that of frame 0. The caller keeps the other streams' packets that it needs.
        """
        gops: deque[list[av.Packet[Any]]] = deque([[]])
        buffered_bytes = 0
        # A recording that begins in mid-GOP has leading packets that decode to nothing.
        self._timestamps = [pts for pts in self._timestamps if pts >= first_pts]
        try:
            while (
                self._is_counting and buffered_bytes < _MAX_BUFFERED_BYTES and (packet := next(self, None)) is not None
            ):
                yield packet
                if not packet.size or packet.stream is not self._stream:
                    continue
                if self._is_counting and packet.pts is not None and is_displayed(packet, self._codec_name):
                    if packet.pts < first_pts:
                        self._timestamps.pop()
                    self._is_counting = is_before_start(self._skipped_count + len(self._timestamps), packet.pts)
                    if self._is_counting and packet.is_keyframe:
                        gops.append([])
                gops[-1].append(packet)
                buffered_bytes += packet.size
                if len(gops) > 2:
                    buffered_bytes -= sum(skipped.size for skipped in gops.popleft())
                    self._set_resume_pts(gops[0][0].pts or 0)
        finally:
            self.stop_counting()
            self._buffered_packets.extend(packet for gop in gops for packet in gop)

    def stop_counting(self) -> None:
        """Pass all further packets through unexamined."""
        self._is_counting = False

    def _set_resume_pts(self, resume_pts: int) -> None:
        if self._resume_pts is None:
            self._stream.codec_context.flush_buffers()
        remaining_timestamps = [pts for pts in self._timestamps if pts >= resume_pts]
        self._skipped_count += len(self._timestamps) - len(remaining_timestamps)
        self._timestamps, self._resume_pts = remaining_timestamps, resume_pts

    def enumerate_frames(self, frames: Iterator[av.VideoFrame]) -> Iterator[tuple[int, av.VideoFrame]]:
        """Pair the frames decoded after `skip_packets` with their indices in the whole video."""
        if self._resume_pts is None:
            yield from enumerate(frames)
            return
        for frame in frames:
            if frame.pts is not None and frame.pts >= self._resume_pts:
                index = self._skipped_count + bisect_left(sorted(self._timestamps), frame.pts)
                yield from enumerate(chain([frame], frames), index)
