"""Finds the packets of an H.264 stream from which a second decoder gives the same frames as the first."""

from collections.abc import Iterator
from typing import Any

import av

_IDR_SLICE, _PARAMETER_SETS = 5, (7, 8)  # NAL unit types
_AVCC_VERSION = b"\x01"


def has_avcc_header(stream: av.VideoStream) -> bool:
    """Return whether `stream` is H.264 with its parameter sets in the header, and length-prefixed NAL units."""
    return stream.codec_context.name == "h264" and (stream.codec_context.extradata or b"").startswith(_AVCC_VERSION)


class RestartPointDetector:
    """Must see the packets of `stream` in order. `stream` must satisfy `has_avcc_header`."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._header = stream.codec_context.extradata or b""
        self._prefix_size, self._is_header_current = (self._header[4] & 3) + 1, True

    def is_restart_point(self, packet: "av.Packet[Any]") -> bool:
        """Return whether `packet` is an IDR picture, and the header's parameter sets have never been replaced.

        The keyframe flag does not suffice: the frames after an open GOP's keyframe refer to earlier ones.
        """
        is_idr = False
        self._is_header_current &= not packet.has_sidedata("new_extradata")
        for unit in self._iterate_nal_units(memoryview(packet)):
            is_idr |= unit[0] & 31 == _IDR_SLICE
            self._is_header_current &= unit[0] & 31 not in _PARAMETER_SETS or bytes(unit) in self._header
        return is_idr and self._is_header_current

    def _iterate_nal_units(self, data: memoryview) -> Iterator[memoryview]:
        while len(data) > self._prefix_size:
            end = self._prefix_size + int.from_bytes(data[: self._prefix_size])
            if unit := data[self._prefix_size : end]:
                yield unit
            data = data[end:]
