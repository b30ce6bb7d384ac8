"""Writes a video with the size, timestamps, colours, audio, subtitles and chapters of its source."""

import math
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av

from facestream.errors import OutputError
from facestream.video.audio import AudioTrack
from facestream.video.converter import FrameConverter
from facestream.video.frame import Frame
from facestream.video.source import VideoSource
from facestream.video.streams import get_stream_tags, set_stream_tags
from facestream.video.subtitles import SubtitleTrack, can_write_subtitles, trim_chapters

# MP4 stores a frame's duration in 31 bits: 6.6 hours at 90 kHz, but only 215 s in DirectShow's 10 MHz time base.
_MIN_TIME_BASE = Fraction(1, 90_000)


class VideoFormat(NamedTuple):
    """An FFmpeg muxer and video encoder, with their options."""

    container: str
    codec: str
    options: dict[str, str]
    container_options: dict[str, str] | None = None

    def adapt_to_live(self) -> "VideoFormat":
        """Select x264's fastest preset, to avoid dropped frames, and fragmented MP4, which plays if truncated."""
        if self.codec != "libx264":
            return self
        fragment_options = (
            None if self.container == "matroska" else {"movflags": "empty_moov", "frag_duration": "2000000"}
        )
        return self._replace(options=self.options | {"preset": "ultrafast"}, container_options=fragment_options)

    def adapt_to_size(self, width: int, height: int) -> "VideoFormat":
        """Above 1080p, reduce the frames that x264 buffers. Each takes about 45 MB at 4K."""
        if self.codec != "libx264" or width * height <= 1920 * 1088:
            return self
        return self._replace(options=self.options | {"x264-params": "rc-lookahead=2:bframes=1:sliced-threads=1"})

    @property
    def is_constant_rate(self) -> bool:
        """Whether the container has a fixed frame rate, and no timestamps or audio."""
        return self.container == "yuv4mpegpipe"


_H264 = "libx264", {"crf": "18", "preset": "veryfast"}
VIDEO_FORMATS = {
    ".mp4": VideoFormat("mp4", *_H264),
    ".m4v": VideoFormat("mp4", *_H264),
    ".mov": VideoFormat("mov", *_H264),
    ".mkv": VideoFormat("matroska", *_H264),
    ".webm": VideoFormat("webm", "libvpx-vp9", {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "6"}),
    ".y4m": VideoFormat("yuv4mpegpipe", "rawvideo", {}),
}


def select_video_format(path: Path, is_stream: bool = False) -> VideoFormat:
    """Select by suffix, or raise `OutputError`. Standard output, and a pipe without a suffix, get Y4M."""
    if path == Path("-") or (is_stream and not path.suffix):
        return VIDEO_FORMATS[".y4m"]
    if path.suffix.lower() not in VIDEO_FORMATS:
        raise OutputError(f"{path}: a video file name must end in one of {', '.join(VIDEO_FORMATS)}")
    return VIDEO_FORMATS[path.suffix.lower()]


class VideoSink:
    """Encodes frames, and muxes them with the source's audio, subtitles and chapters. The output starts at time 0.

    Parameters
    ----------
    url : str
        An FFmpeg URL, such as `file:out.mp4` or `pipe:1`.
    video_format : VideoFormat
    source : VideoSource
        Supplies the size, frame rate and colour tags, and the packets in `audio_packets`.
    scale : float
        The output size relative to the source's display size.

    Raises
    ------
    OutputError
        The scaled size is too large to encode. Write errors propagate as `av.FFmpegError` or `OSError`.

    Examples
    --------
    >>> sink = VideoSink("file:out.mp4", VIDEO_FORMATS[".mp4"], source)
    >>> for frame in source:
    ...     sink.converter.convert_frame(frame, output_frame := sink.converter.allocate_frame())
    ...     sink.write(output_frame, frame)
    >>> sink.close()
    """

    def __init__(self, url: str, video_format: VideoFormat, source: VideoSource, scale: float = 1) -> None:
        self._source, self.converter = source, FrameConverter(source, scale, is_y4m=video_format.is_constant_rate)
        self._container = av.open(
            url, "w", format=video_format.container, container_options=video_format.container_options
        )
        stream = self._container.add_stream(video_format.codec, rate=self.converter.rate, options=video_format.options)
        assert isinstance(stream, av.VideoStream)
        self._stream, self._is_constant_rate = stream, video_format.is_constant_rate
        self.converter.configure_encoder(stream.codec_context)
        min_time_base = min(_MIN_TIME_BASE, 1 / source.rate)
        self._time_base = 1 / self.converter.rate if self._is_constant_rate else max(source.time_base, min_time_base)
        self._pts_scale, self._last_pts = float(source.time_base / self._time_base), -1
        stream.time_base = stream.codec_context.time_base = self._time_base
        self._frame_duration = max(1, round(1 / (self.converter.rate * self._time_base)))
        set_stream_tags(stream, source.video_tags)
        self._audio_tracks: dict[int, AudioTrack] = {}
        self._subtitle_tracks: dict[int, SubtitleTrack] = {}
        if not self._is_constant_rate:
            self._add_passthrough_streams()
        self._frame_count, self._first_pts = 0, 0
        self._container.start_encoding()

    def _add_passthrough_streams(self) -> None:
        source, container = self._source, self._container
        max_duration = (source.decode_options.end or math.inf) - source.decode_options.start
        self._audio_tracks = {stream.index: AudioTrack(container, stream) for stream in source.audio_streams}
        self._subtitle_tracks = {
            stream.index: SubtitleTrack(container, stream, max_duration)
            for stream in source.subtitle_streams
            if can_write_subtitles(container, stream)
        }
        for stream in (*source.audio_streams, *source.subtitle_streams):
            if track := self._get_track(stream.index):
                set_stream_tags(track.stream, get_stream_tags(stream))
                track.stream.disposition = stream.disposition
        container.set_chapters(
            trim_chapters(source.chapters, source.start_time + source.decode_options.start, max_duration)
        )

    def _get_track(self, stream_index: int) -> AudioTrack | SubtitleTrack | None:
        return self._audio_tracks.get(stream_index) or self._subtitle_tracks.get(stream_index)

    def write(self, output_frame: av.VideoFrame, frame: Frame) -> None:
        """Encode `output_frame` with the timestamp of the source's `frame`."""
        if not self._frame_count:
            self._first_pts = frame.pts
        pts = 0 if self._is_constant_rate else round((frame.pts - self._first_pts) * self._pts_scale)
        output_frame.pts = self._last_pts = max(pts, self._last_pts + 1)
        output_frame.time_base = self._time_base
        self._frame_count += 1
        self._encode_and_mux(output_frame)

    def _encode_and_mux(self, output_frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(output_frame):
            packet.duration = packet.duration or self._frame_duration  # otherwise players skip the last frame
            self._container.mux(packet)
        while self._source.audio_packets:
            source_packet = self._source.audio_packets.popleft()
            if track := self._get_track(source_packet.stream_index):
                origin = self._source.start_time + self._first_pts * self._source.time_base
                track.write(source_packet, origin)

    def close(self) -> None:
        """Flush the encoders, and write the container's trailer."""
        with self._container:
            self._encode_and_mux(None)
            for track in self._audio_tracks.values():
                track.flush_encoder()
