"""Copies a source's subtitles and chapters into an output file."""

from fractions import Fraction
from typing import TYPE_CHECKING, Any

import av
from av.container import OutputContainer
from av.subtitles.stream import SubtitleStream

if TYPE_CHECKING:
    from av.container.core import Chapter

# The subtitle codecs of each muxer. Other text subtitles are converted to the first.
_SUPPORTED_CODECS = {
    "mp4": ("mov_text",),
    "mov": ("mov_text",),
    "matroska": ("subrip", "ass", "webvtt", "dvd_subtitle", "dvb_subtitle", "hdmv_pgs_subtitle"),
    "webm": ("webvtt",),
}
_MILLISECOND = Fraction(1, 1000)


def can_write_subtitles(container: OutputContainer, source: SubtitleStream) -> bool:
    """Return False for bitmap subtitles that the container cannot hold."""
    codec = source.codec_context.codec
    return codec.text_sub or codec.canonical_name in _SUPPORTED_CODECS[container.format.name]


class SubtitleTrack:
    """One subtitle stream, copied if the container supports its codec, and otherwise converted."""

    def __init__(self, container: OutputContainer, source: SubtitleStream, max_duration: float) -> None:
        self._container, self._source, self._max_duration = container, source, max_duration
        codecs = _SUPPORTED_CODECS[container.format.name]
        self._is_copied, self._last_pts = source.codec_context.codec.canonical_name in codecs, -1
        self._allows_equal_pts = container.format.name in ("matroska", "webm")
        if self._is_copied:
            self.stream = container.add_stream_from_template(source)
        else:
            stream = container.add_stream(codecs[0])
            assert isinstance(stream, SubtitleStream)
            source.codec_context.open(strict=False)  # creates the ASS header, which defines the styles
            stream.codec_context.subtitle_header = source.codec_context.subtitle_header
            stream.time_base = stream.codec_context.time_base = _MILLISECOND
            self.stream = stream

    def write(self, packet: "av.Packet[Any]", origin: Fraction) -> None:
        """Write the part of a cue that lies within `max_duration` seconds after the source time `origin`."""
        if packet.pts is None:
            return
        time_base = float(packet.time_base)
        start = packet.pts * time_base - origin
        end = min(start + (packet.duration or 0) * time_base, self._max_duration)
        if start < 0 and end <= 0:
            return
        if not self._is_copied:
            try:
                cue = self._source.codec_context.decode2(packet)
                if not cue:  # MP4 fills the gaps between cues with empty ones
                    return
                packet = self.stream.codec_context.encode_subtitle(cue)
            except av.FFmpegError:  # skip a corrupt cue
                return
        pts = max(round(1000 * start), self._last_pts + (not self._allows_equal_pts), 0)
        packet.stream, packet.time_base = self.stream, _MILLISECOND
        packet.pts = packet.dts = self._last_pts = pts
        packet.duration = max(round(1000 * end) - pts, 0)
        self._container.mux(packet)


def trim_chapters(chapters: "list[Chapter]", origin: float, max_duration: float) -> "list[Chapter]":
    """Clip `chapters` to `max_duration` seconds after the source time `origin`, and time them from `origin`."""
    trimmed: list[Chapter] = []
    for chapter in chapters:
        time_base = float(chapter["time_base"])
        start = round(1000 * max(chapter["start"] * time_base - origin, 0))
        end = round(1000 * min(chapter["end"] * time_base - origin, max_duration))
        if start < end:
            trimmed.append({**chapter, "start": start, "end": end, "time_base": _MILLISECOND})
    return trimmed
