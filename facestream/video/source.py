"""Opens a video file, and selects its frames by time."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av

from facestream.config import DecodeOptions
from facestream.errors import InputError
from facestream.video.decoder import configure_decoder
from facestream.video.demuxing import get_display_name, is_raw_yv12, list_sequence_files, open_container
from facestream.video.frame import Frame, read_display_geometry
from facestream.video.frame_rate import estimate_mean_rate, measure_frame_rate
from facestream.video.h264 import RestartPointDetector, has_avcc_header
from facestream.video.reader import StreamReader
from facestream.video.seeking import RAW_DEMUXERS, PacketSkipper, seek_raw_frame
from facestream.video.timestamps import TIME_TOLERANCE

# Smaller frames decode faster than they are tracked, and larger ones would take too much memory.
_SECOND_DECODER_PIXELS = range(500_000, 2_400_000)


class VideoSource(StreamReader):
    """An open video. Iterating over it yields each selected `Frame` once, in display order.

    Parameters
    ----------
    path : str or path-like
        A video, a photo, an image sequence pattern such as `frame%04d.png`, or `-` for standard input.
    decode_options : DecodeOptions
        The format of raw video, and the frame selection.
    keep_audio : bool
        Queue audio and subtitle packets in `audio_packets`, from which a `VideoSink` removes them.
    live : bool
        Disable frame threading, which delays each frame.

    Attributes
    ----------
    name : str
        The source's name in messages.
    first_frame : av.VideoFrame
    geometry : DisplayGeometry
        The size, orientation and pixel aspect ratio of the first frame.
    rate, nominal_rate : Fraction
        The mean frame rate and the header's, in frames per second.
    time_base, start_time : Fraction
        The unit of `Frame.pts`, and the container time of the first frame, in seconds.
    frame_count : int or None
        The header's frame count, which may be wrong.
    decoded_frame_count : int or None
        The true frame count, once the stream has been decoded to its end without error.
    is_stream : bool
        Whether the source is a pipe or a device, so that a read can block.

    Raises
    ------
    InputError
        The source cannot be opened, or its first frame cannot be decoded. From iteration: the selection is empty.
    DamagedInputError
        From iteration, after the last decodable frame of a truncated or corrupt file.

    Examples
    --------
    >>> with VideoSource("clip.mp4", DecodeOptions(start=1, end=2)) as source:
    ...     images = [frame.convert_to_array() for frame in source]
    """

    is_stream = True
    _scannable_path: str | None = None  # set if the timestamps can be scanned through a second container
    _remaining_frames: Iterator[Frame] | None = None  # set once `decode_options.start` is reached

    def __init__(
        self,
        path: str | os.PathLike[str],
        decode_options: DecodeOptions = StreamReader.decode_options,
        *,
        keep_audio: bool = False,
        live: bool = False,
    ) -> None:
        self.decode_options, path = decode_options, os.fspath(path)
        with ExitStack() as resources:
            container = open_container(path, decode_options, resources)
            demuxer = container.format.name
            self.is_stream = path == "-" or Path(path).is_fifo()
            self._is_yv12 = is_raw_yv12(path, decode_options)
            if not self.is_stream and not decode_options.fps and demuxer not in (*RAW_DEMUXERS, "image2", "avi"):
                self._scannable_path = path
            if demuxer == "image2" and Path(path).suffix.lower() in (".tif", ".tiff"):
                self._tiff_paths = [file for _, file in sorted(list_sequence_files(path).items())]
            self._open_stream(get_display_name(path), container, live, keep_audio and not decode_options.fps)
            if self._scannable_path and not self.is_image_sequence:
                self.rate = estimate_mean_rate(path, self._decoder.stream, float(self.start_time), self.nominal_rate)
            self._resources.push(resources.pop_all())

    def set_batch_size(self, frame_count: int) -> None:
        """Also start a second decoder, if that is faster and is known to give the same frames."""
        had_threads = self._decoder.threads
        super().set_batch_size(frame_count)
        if (threads := self._decoder.threads) and not had_threads and (path := self._scannable_path):
            frame, stream_index = self.first_frame, self._decoder.stream.index
            if (
                "mp4" in self._demuxer
                and has_avcc_header(self._decoder.stream)
                and frame.format.name in ("yuv420p", "yuvj420p")
                and frame.width * frame.height in _SECOND_DECODER_PIXELS
                and not (self.decode_options.start or self.audio_streams or self.subtitle_streams)
            ):
                container = open_container(path, self.decode_options, self._resources)
                stream: Any = container.streams[stream_index]
                configure_decoder(stream.codec_context, thread_count=self._thread_count - 1)
                detector = RestartPointDetector(stream)
                detector.is_restart_point(next(container.demux(stream)))  # the first decoder has consumed it
                threads.add_second_decoder(stream, detector.is_restart_point)
                self._resources.callback(self._decoder.close)  # before the container

    def measure_selection_rate(self) -> Fraction:
        """Return the mean frame rate between the `start` and `end` options, for an output that has no timestamps."""
        if not self._scannable_path:
            return self.rate
        start, end = self.decode_options.start, self.decode_options.end or math.inf
        offset = self.start_time - TIME_TOLERANCE
        stream_index = self._decoder.stream.index
        return measure_frame_rate(self._scannable_path, stream_index, start + offset, end + offset, self.rate)

    def create_passthrough_reader(self, start: float) -> Callable[[float], None]:
        """Return a function that queues `audio_packets` from `start` up to its argument, in seconds.

        It replaces iteration, for a source whose frames are decoded elsewhere.
        """
        streams = [*self.audio_streams, *self.subtitle_streams]
        return self.audio_packets.create_reader(self._container.demux(*streams) if streams else (), start)

    def __iter__(self) -> Iterator[Frame]:
        options = self.decode_options
        if options.start or options.end is not None or options.every > 1:
            return self._iterate_selected_frames()
        return self._create_frames(enumerate(self._iterate_decoded_frames()))

    def _iterate_selected_frames(self) -> Iterator[Frame]:
        for _ in self.seek_to_start():
            pass
        end = (self.decode_options.end or math.inf) - TIME_TOLERANCE
        for offset, frame in enumerate(self._remaining_frames or ()):
            if frame.time >= end:
                if self.audio_streams or self.subtitle_streams:
                    self.audio_packets.fill_until(frame.time, self._demux_packets())
                self._raise_if_damaged(frame.index)
                if not offset:
                    raise self._build_empty_selection_error(frame.time)
                return
            if offset % self.decode_options.every == 0:
                yield frame

    def seek_to_start(self) -> Iterator[None]:
        """Advance to `decode_options.start`, yielding after each packet or frame so that the caller can cancel.

        Iteration does this itself if the caller has not.
        """
        if self._remaining_frames:
            return
        start, last_packet = self.decode_options.start - TIME_TOLERANCE, self._decoder.last_packet
        indexed_frames: Iterator[tuple[int, av.VideoFrame]] = enumerate(self._iterate_decoded_frames())
        if self._demuxer in RAW_DEMUXERS and not self.is_stream and last_packet and start > 0:
            # One frame early, for the deinterlacer.
            seek_raw_frame(self._container, last_packet.size, int(start * self.rate) - 1)
            self._decoded_frames = self._decoder.decode_frames(self._demux_packets())
            indexed_frames = ((decoded.pts or 0, decoded) for decoded in self._decoded_frames)
        elif self._skipper:
            yield from self._skip_packets(self._skipper, start)
            indexed_frames = self._skipper.enumerate_frames(self._iterate_decoded_frames())
        frames, time = self._create_frames(indexed_frames), 0.0
        for frame in frames:
            if (time := frame.time) >= start:
                self._remaining_frames = chain([frame], frames)
                return
            self.audio_packets.discard_expired(time)
            yield
        raise self._build_empty_selection_error(time)

    def _skip_packets(self, skipper: PacketSkipper, start: float) -> Iterator[None]:
        first_pts, forced_rate = self.first_frame.pts, self.decode_options.fps
        if first_pts is None:
            skipper.stop_counting()
            return
        start_index, start_pts = start * float(self.rate), first_pts + start / self._stream_time_base
        try:
            for packet in skipper.skip_packets(
                first_pts, lambda index, pts: index < start_index if forced_rate else pts < start_pts
            ):
                if packet.size and packet.stream is not self._decoder.stream:
                    self.audio_packets.append_if_needed(packet, start)
                yield
        except av.FFmpegError as error:
            self._decoder.error_message = error.strerror

    def _build_empty_selection_error(self, frame_time: float) -> InputError:
        start, end = self.decode_options.start, self.decode_options.end
        selection = f"from `start` {start:g}" + ("" if end is None else f" to `end` {end:g}")
        return InputError(f"{self.name}: has no frame {selection}; the last decoded frame is at {frame_time:.3f} s")

    def seek(self, index: int, time: float) -> Frame | None:
        """Return the frame at `time` seconds, labelled with `index`, by the container's own seek.

        Return None if the container's timestamps cannot locate the frame.
        """
        if self._demuxer == "avi" or (self.decode_options.fps and self._demuxer != "rawvideo"):
            return None
        time_base, first_pts = self._stream_time_base, self.first_frame.pts or 0
        pts, tolerance = round(time / time_base), 0.25 / (self.nominal_rate * time_base)
        target_pts, preroll = pts + first_pts, round(1 / time_base)
        with suppress(av.FFmpegError):
            self._container.seek(max(target_pts - preroll, first_pts), stream=self._decoder.stream)
            for decoded in self._decoder.decode_frames(self._demux_packets()):
                if decoded.pts is None or decoded.pts > target_pts + tolerance:
                    break
                if decoded.pts >= target_pts - tolerance:
                    geometry = read_display_geometry(decoded, self.geometry.pixel_aspect)
                    return Frame(decoded, geometry, index, pts, time_base)
        return None

    def close(self) -> None:
        super().close()
        self._remaining_frames = iter(())  # references the stream
