"""Demuxes a capture device whose packets point into driver memory."""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any, cast

import av
from av.container import InputContainer


def demux_copied_packets(container: InputContainer, stream: av.VideoStream) -> "Iterator[av.Packet[Any]]":
    """Yield packets that own their data, so that they and their decoded frames stay valid after `container.close()`.

    Closing a v4l2 device unmaps its buffers, and the rawvideo decoder does not copy. The demux generator also
    references the driver's buffer, so it is closed before each packet is yielded.
    """
    while True:
        with closing(cast("Generator[av.Packet[Any]]", container.demux(stream))) as packets:
            packet = _copy_packet(next(packets))
        if not packet.size:  # end of stream
            return
        yield packet


def _copy_packet(packet: "av.Packet[Any]") -> "av.Packet[Any]":
    copy = av.Packet(packet.size)
    if packet.size:
        copy.update(memoryview(packet))
        copy.stream, copy.time_base = packet.stream, packet.time_base
        copy.pts, copy.dts, copy.duration = packet.pts, packet.dts, packet.duration
        copy.is_keyframe, copy.is_corrupt = packet.is_keyframe, packet.is_corrupt
    return copy
