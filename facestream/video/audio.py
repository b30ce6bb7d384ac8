"""Copies or transcodes a source's audio into an output file."""

from contextlib import suppress
from fractions import Fraction

import av
from av.codec.context import Flags2
from av.container import OutputContainer

# The codecs that common players support in each container. Other codecs are transcoded to the first.
_SUPPORTED_CODECS = {
    "mp4": ("aac", "mp3", "ac3", "eac3", "alac", "opus", "flac"),
    "mov": ("aac", "mp3", "ac3", "eac3", "alac", "pcm_s16le", "pcm_s16be", "pcm_s24le"),
    "matroska": ("aac", "mp3", "mp2", "ac3", "eac3", "alac", "opus", "flac", "vorbis", "pcm_s16le", "pcm_s24le"),
    "webm": ("libopus", "opus", "vorbis"),
}


class AudioTrack:
    """One audio stream, copied if the container supports its codec, and otherwise transcoded."""

    def __init__(self, container: OutputContainer, source: av.AudioStream) -> None:
        self._container, self._source = container, source
        self._next_pts: int | None = None  # the end of the last packet, in the source's time base
        self._pts_offset = 0  # compensates for backward jumps of the timestamps
        codecs = _SUPPORTED_CODECS[container.format.name]
        self._is_copied = source.codec_context.codec.canonical_name in codecs
        if self._is_copied:
            self.stream = container.add_stream_from_template(source)
            # `initial_padding` counts the samples before time 0, which with an edit list may be seconds. `write`
            # drops their packets, so a decoder must not skip them again. Opus always needs its pre-skip.
            if source.codec_context.codec.canonical_name != "opus":
                self.stream.codec_context.initial_padding = 0
        else:
            source.codec_context.flags2 |= Flags2.skip_manual  # for the same reason
            channel_layout = {1: "mono", 6: "5.1"}.get(source.codec_context.channels, "stereo")
            stream = container.add_stream(codecs[0], rate=48000, layout=channel_layout)
            assert isinstance(stream, av.AudioStream)
            self.stream = stream

    def write(self, packet: "av.Packet[av.AudioStream]", origin: Fraction) -> None:
        """Mux `packet`, unless it ends before `origin`: the source time, in seconds, that is 0 in the output."""
        ticks_per_second, duration = 1 / (packet.time_base or 1), packet.duration or 0
        offset = self._pts_offset - round(origin * ticks_per_second)
        pts = (self._next_pts or 0) if packet.pts is None else packet.pts + offset
        if self._next_pts is not None and pts <= self._next_pts - max(duration, 1):
            if pts < self._next_pts - ticks_per_second / 4:  # concatenated recordings: shift, as for the video
                self._pts_offset += self._next_pts - pts
            pts = self._next_pts
        if self._next_pts is None and pts + duration <= 0 and pts < 0:
            return
        packet.pts = packet.dts = pts
        self._next_pts = pts + max(duration, 1)
        if self._is_copied:
            packet.stream = self.stream
            with suppress(av.InvalidDataError):  # some muxers parse the packet, and reject a corrupt one
                self._container.mux(packet)
        else:
            self._transcode_packet(packet)

    def flush_encoder(self) -> None:
        """Mux the audio that the decoder and the encoder still buffer."""
        if not self._is_copied:
            self._transcode_packet(None)
            self._container.mux(self.stream.encode(None))

    def _transcode_packet(self, packet: "av.Packet[av.AudioStream] | None") -> None:
        try:
            frames = self._source.decode(packet)
        except av.FFmpegError:  # a recording often begins or ends in mid-packet
            return
        for frame in frames:
            self._container.mux(self.stream.encode(frame))
