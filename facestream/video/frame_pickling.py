"""Converts a decoded frame, which PyAV cannot pickle, to picklable values and back without loss."""

from typing import Any, NamedTuple

import av

_COLOR_ATTRIBUTES = ("colorspace", "color_range", "color_trc", "color_primaries")


class PackedFrame(NamedTuple):
    width: int
    height: int
    pixel_format: str
    data: bytes
    color_tags: dict[str, Any]

    @classmethod
    def from_frame(cls, frame: av.VideoFrame) -> "PackedFrame":
        """Pack with FFmpeg's rawvideo codec, which handles row padding, negative strides and palettes."""
        layout = frame.width, frame.height, frame.format.name
        encoder = _create_raw_codec("w", *layout)
        if frame.time_base:
            encoder.time_base = frame.time_base  # otherwise PyAV rescales the timestamps of `frame` in place
        color_tags = {name: int(getattr(frame, name)) for name in _COLOR_ATTRIBUTES}
        return cls(*layout, bytes(encoder.encode(frame)[0]), color_tags)

    def unpack_frame(self) -> av.VideoFrame:
        frame = _create_raw_codec("r", self.width, self.height, self.pixel_format).decode(av.Packet(self.data))[0]
        for name, value in self.color_tags.items():
            setattr(frame, name, value)
        return frame


def _create_raw_codec(mode: Any, width: int, height: int, pixel_format: str) -> av.VideoCodecContext:
    codec = av.CodecContext.create("rawvideo", mode)
    assert isinstance(codec, av.VideoCodecContext)
    codec.width, codec.height, codec.pix_fmt = width, height, pixel_format
    return codec
