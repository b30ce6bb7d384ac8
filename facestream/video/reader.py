"""Reads the properties of an open container's video stream, and its frames in order."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any, Self

import av
from av.container import InputContainer

from facestream.background import count_usable_cores
from facestream.config import MAX_IMAGE_PIXELS, DecodeOptions
from facestream.errors import DamagedInputError, InputError
from facestream.video import raw
from facestream.video.decoder import StreamDecoder, configure_decoder
from facestream.video.demuxing import validate_image_size
from facestream.video.device_packets import demux_copied_packets
from facestream.video.fork_safety import register_thread_owner
from facestream.video.frame import Frame, read_display_geometry
from facestream.video.passthrough import PassthroughQueue
from facestream.video.seeking import PacketSkipper, has_countable_packets
from facestream.video.streams import get_stream_tags, select_audio_streams, select_video_stream
from facestream.video.timestamps import TimestampNormaliser, convert_to_fraction
from facestream.video.truncation import is_truncated


class StreamReader:
    """The base class of `VideoSource`, which documents the attributes. A subclass calls `_open_stream`."""

    decode_options = DecodeOptions()
    decoded_frame_count: int | None = None
    _is_yv12 = False
    _tiff_paths: Sequence[Path] = ()  # the files of a TIFF sequence, indexed by pts

    def _open_stream(self, name: str, container: InputContainer, live: bool, keep_audio: bool = False) -> None:
        """Take ownership of `container`, read the stream's properties, and decode its first frame."""
        self.name, self._container, self._resources = name, container, ExitStack()
        self._resources.callback(container.close)
        self._demuxer = container.format.name
        self.audio_packets = PassthroughQueue()
        self._skipper: PacketSkipper | None = None
        register_thread_owner(self)
        try:
            self._create_decoder(live)
            self._read_header(keep_audio)
            self._decode_first_frame()
        except BaseException:
            self.close()
            raise

    def _create_decoder(self, live: bool) -> None:
        if not (stream := select_video_stream(self._container)):
            raise InputError(f"{self.name}: has no video stream that can be decoded")
        validate_image_size(self.name, stream.codec_context.width, stream.codec_context.height)
        self.is_image_sequence = self._demuxer == "image2" or self._demuxer.endswith("_pipe")
        self._thread_count = self.decode_options.threads or count_usable_cores()  # FFmpeg would start one more
        configure_decoder(
            stream.codec_context,
            thread_count=self._thread_count,
            is_live=live,
            is_image_sequence=self.is_image_sequence,
            is_yv12=self._is_yv12,
        )
        self._decoder = StreamDecoder(self.name, stream, self.audio_packets, self._tiff_paths)
        self._resources.callback(self._decoder.close)

    def _read_header(self, keep_audio: bool) -> None:
        container, stream, forced_rate = self._container, self._decoder.stream, self.decode_options.fps
        self._codec_name, self.video_tags = stream.codec_context.name, get_stream_tags(stream)
        self.audio_streams = select_audio_streams(container) if keep_audio else []
        self.subtitle_streams = [track for track in container.streams.subtitles if keep_audio and track.codec_context]
        self.chapters = container.chapters() if keep_audio else []
        header_rate = stream.guessed_rate or stream.average_rate or raw.DEFAULT_RATE
        self.rate = self.nominal_rate = convert_to_fraction(forced_rate or header_rate)
        self._stream_time_base = convert_to_fraction(stream.time_base or 1 / self.rate)
        self.time_base = 1 / forced_rate if forced_rate else self._stream_time_base
        self.frame_count = stream.frames or None
        pixel_aspect = convert_to_fraction(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1)
        self.pixel_aspect = pixel_aspect if 0.1 <= pixel_aspect <= 10 else Fraction(1)  # else the header is corrupt

    def _decode_first_frame(self) -> None:
        stream, packets = self._decoder.stream, self._demux_packets()
        if self.decode_options.start and has_countable_packets(stream):
            packets = self._skipper = PacketSkipper(packets, stream)
        self._decoded_frames = self._decoder.decode_frames(packets)
        if (first_frame := next(self._decoded_frames, None)) is None:
            limit = f", or over the limit of {MAX_IMAGE_PIXELS // 10**6} megapixels"
            cause = "is damaged" + ("" if stream.codec_context.width else limit)
            raise InputError(f"{self.name}: {cause}; no frame can be decoded")
        self.first_frame = first_frame
        # In Matroska, a frame before time 0 has no pts.
        container_start = Fraction(min(self._container.start_time or 0, 0), av.time_base)
        self.start_time = container_start if first_frame.pts is None else first_frame.pts * self._stream_time_base
        self.audio_packets.origin = float(self.start_time)
        self.geometry = read_display_geometry(first_frame, float(self.pixel_aspect))

    def set_batch_size(self, frame_count: int) -> None:
        """Decode `frame_count` frames at a time, and on a spare core. Nothing is decoded past `decode_options.end`."""
        if self.decode_options.end is None:
            self._decoder.set_batch_size(frame_count, use_thread=self._thread_count > 1)

    def _demux_packets(self) -> "Iterator[av.Packet[Any]]":
        if "v4l2" in self._demuxer:
            return demux_copied_packets(self._container, self._decoder.stream)
        return self._container.demux(self._decoder.stream, *self.audio_streams, *self.subtitle_streams)

    def _iterate_decoded_frames(self) -> Iterator[av.VideoFrame]:
        return chain([self.first_frame], self._decoded_frames)

    def _create_frames(self, indexed_frames: Iterator[tuple[int, av.VideoFrame]]) -> Iterator[Frame]:
        """Add the display geometry and a normalised pts to each (index, decoded frame) pair."""
        geometry, has_forced_rate, use_dts = self.geometry, bool(self.decode_options.fps), self._demuxer == "avi"
        origin = (self.first_frame.dts or 0) if use_dts else round(self.start_time / self._stream_time_base)
        assign_pts = TimestampNormaliser(origin, max(1, round(1 / (self.rate * self.time_base))), use_dts).assign_pts
        index = 0
        for index, frame in indexed_frames:
            if frame.width != geometry.stored_width or frame.height != geometry.stored_height or self.is_image_sequence:
                geometry = read_display_geometry(frame, geometry.pixel_aspect)
            yield Frame(frame, geometry, index, index if has_forced_rate else assign_pts(frame), self.time_base)
        self._validate_end_of_stream(index + 1)
        self.decoded_frame_count = index + 1

    def _validate_end_of_stream(self, frame_count: int) -> None:
        packet = self._decoder.last_packet
        if packet and is_truncated(Path(self.name), self._demuxer, (packet.pos or 0) + packet.size):
            self._decoder.error_message = "the file is truncated"
        self._raise_if_damaged(frame_count)

    def _raise_if_damaged(self, frame_count: int) -> None:
        if cause := self._decoder.error_message:
            total = f" of {self.frame_count}" if (self.frame_count or 0) > frame_count else ""
            raise DamagedInputError(f"{self.name}: is damaged ({cause}); {frame_count}{total} frames were decoded")

    @property
    def format_description(self) -> str:
        """The size, frame rate and codec as text, such as "352x288 at 30 frames a second, h264"."""
        width, height = self.geometry.display_size
        encoding = self.first_frame.format.name if self._codec_name == "rawvideo" else self._codec_name
        return f"{width}x{height} at {float(self.rate):.4g} frames a second, {encoding}"

    def close(self) -> None:
        """Close the container, and end the decoder's threads without waiting for garbage collection."""
        self._resources.close()
        self._decoded_frames, self._skipper = iter(()), None  # both reference the stream

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
