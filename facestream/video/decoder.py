"""Decodes the packets of one video stream, and records decoding errors."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import av

from facestream.config import MAX_IMAGE_PIXELS
from facestream.errors import InputError
from facestream.imaging.photo import read_image
from facestream.video.decoder_threads import Batch, DecoderThreads, PacketQueue
from facestream.video.deinterlace import deinterlace_frames
from facestream.video.fork_safety import register_thread_owner

_SUPPORTED_COLORSPACES = {*range(8), 9}  # FFmpeg's tags for RGB and for non-constant-luminance YCbCr
# Concatenating MPEG-TS files flags an intact packet as corrupt, at most this many packets before a keyframe.
_SPLICE_PACKET_COUNT = 3
_MAX_THREAD_COUNT = 16  # as in FFmpeg; each thread holds a frame
MAX_BATCH_PIXELS, _MAX_BATCH_BYTES = 13_000_000, 1 << 23


def configure_decoder(
    codec: av.VideoCodecContext,
    *,
    thread_count: int,
    is_live: bool = False,
    is_image_sequence: bool = False,
    is_yv12: bool = False,
) -> None:
    """Set the pixel limit, error detection and threading. Frame threading delays frames, so `is_live` disables it."""
    is_jpeg = is_image_sequence and codec.name == "mjpeg"  # a truncated JPEG is an error only with "explode"
    codec.options = {"max_pixels": MAX_IMAGE_PIXELS, "err_detect": "explode" if is_jpeg else "crccheck"}
    codec.thread_type = "SLICE" if is_live or is_image_sequence else "AUTO"
    codec.thread_count = min(thread_count, _MAX_THREAD_COUNT)
    if is_yv12:
        codec.codec_tag = "YV12"


class StreamDecoder:
    """Decodes `stream`, and appends the packets of other streams to `passthrough_packets`.

    A corrupt packet does not raise: it sets `error_message`, and decoding continues where possible.
    `name` identifies the source in errors. `tiff_paths` are the files of a TIFF sequence, indexed by pts.
    """

    def __init__(
        self,
        name: str,
        stream: av.VideoStream,
        passthrough_packets: "deque[av.Packet[Any]]",
        tiff_paths: Sequence[Path] = (),
    ) -> None:
        self.stream = stream
        self.error_message: str | None = None
        self.last_packet: av.Packet[Any] | None = None
        self._name, self._passthrough_packets, self._tiff_paths = name, passthrough_packets, tiff_paths
        self._is_transport_stream = stream.container.format.name == "mpegts"
        self._batch_size, self._is_closed = 1, False
        self.threads: DecoderThreads | None = None
        register_thread_owner(self)

    def decode_frames(self, packets: "Iterator[av.Packet[Any]]") -> Iterator[av.VideoFrame]:
        """Return an iterator over the deinterlaced frames of `packets`, in display order."""
        return deinterlace_frames(self._decode_packets(packets))

    def set_batch_size(self, packet_count: int, use_thread: bool) -> None:
        """Demux and then decode `packet_count` packets in one go, which keeps each step's code in the CPU caches.

        With `use_thread`, the next batch is decoded while the caller processes the current one. In either case,
        `error_message` can refer to a frame that was not yielded yet.
        """
        self._batch_size = packet_count
        if use_thread and not self.threads:
            self.threads = DecoderThreads(self.stream, self._decode_batch)

    def close(self) -> None:
        """Release the stream and its last packet. PyAV frees the decoder and its threads with the stream."""
        self._is_closed = True
        if self.threads:
            self.threads.close()
        self.last_packet = None
        vars(self).pop("stream", None)

    def _decode_packets(self, packets: "Iterator[av.Packet[Any]]") -> Iterator[av.VideoFrame]:
        groups = self._group_packets(packets)
        for group in groups:
            if self.threads:
                for frames in self.threads.iterate_batches(chain([group], groups)):
                    yield from self._validate_frames(frames)
                return
            while group and not self._is_closed:
                yield from self._validate_frames(self._decode_batch(self.stream, group)[0])

    def _decode_batch(self, stream: av.VideoStream, packets: PacketQueue) -> Batch:
        """Remove and decode `packets`, up to the batch size, to `MAX_BATCH_PIXELS`, or to one that is None."""
        frames: list[av.VideoFrame] = []
        for _ in range(self._batch_size):
            if not packets or self._is_closed:
                break
            frames += self._decode_packet(stream, packet := packets.popleft())
            if packet is None:
                stream.codec_context.flush_buffers()
                return frames, True
            if frames and len(frames) * frames[-1].width * frames[-1].height > MAX_BATCH_PIXELS:
                break
        return frames, False

    def _group_packets(self, packets: "Iterator[av.Packet[Any]]") -> Iterator[PacketQueue]:
        """Yield the stream's packets in groups of at most the batch size. The last group holds only None."""
        stream, packets_since_corruption = self.stream, None
        group, group_bytes = PacketQueue(), 0
        try:
            for packet in packets:
                if not (size := packet.size):
                    continue
                if packet.stream is not stream:
                    self._passthrough_packets.append(packet)
                    continue
                self.last_packet = packet
                if packets_since_corruption is not None and packets_since_corruption < _SPLICE_PACKET_COUNT:
                    is_splice = packet.is_keyframe and self._is_transport_stream
                    packets_since_corruption = None if is_splice else packets_since_corruption + 1
                if packet.is_corrupt and packets_since_corruption is None:
                    packets_since_corruption = 0
                group.append(packet)
                group_bytes += size
                if len(group) >= self._batch_size or group_bytes > _MAX_BATCH_BYTES:
                    yield group
                    group, group_bytes = PacketQueue(), 0
        except av.FFmpegError as error:
            demuxing_error = error.strerror
        else:
            demuxing_error = None
        yield group
        if packets_since_corruption is not None:
            demuxing_error = "a packet is truncated"
        self.error_message = demuxing_error or self.error_message
        yield PacketQueue([None])

    def _decode_packet(self, stream: av.VideoStream, packet: "av.Packet[Any] | None") -> list[av.VideoFrame]:
        """Decode one packet, or drain the decoder if `packet` is None."""
        try:
            return self._decode_tiff(packet) if self._tiff_paths else stream.decode(packet)
        except av.FFmpegError as error:
            self.error_message = error.strerror
            return []

    def _validate_frames(self, frames: list[av.VideoFrame]) -> Iterator[av.VideoFrame]:
        """Yield `frames`, and remove each from the list, so that the decoder can reuse its buffer sooner."""
        frames.reverse()
        while frames:
            frame = frames.pop()
            if frame.colorspace not in _SUPPORTED_COLORSPACES:
                raise InputError(
                    f"{self._name}: colour space {int(frame.colorspace)} is unsupported;"
                    " FFmpeg cannot convert YCgCo, ICtCp or constant-luminance BT.2020"
                )
            if frame.is_corrupt:
                self.error_message = "a frame is corrupt"
            yield frame

    def _decode_tiff(self, packet: "av.Packet[Any] | None") -> list[av.VideoFrame]:
        """Decode with Pillow, since FFmpeg decodes a JPEG-compressed TIFF as black."""
        if packet is None:
            return []
        try:
            frame = av.VideoFrame.from_ndarray(read_image(self._tiff_paths[packet.pts or 0]), format="bgr24")
        except InputError as error:
            self.error_message = str(error)
            return []
        frame.pts = packet.pts
        return [frame]
