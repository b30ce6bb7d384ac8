"""Reads a video's size, rate and length."""

import os
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from fractions import Fraction

import av

from facestream.config import DecodeOptions, convert_to_rate
from facestream.errors import DamagedInputError, InputError
from facestream.video.demuxing import open_container
from facestream.video.seeking import has_countable_packets, is_displayed
from facestream.video.source import VideoSource
from facestream.video.streams import select_video_stream


@dataclass(frozen=True)
class VideoInfo:
    """The properties of a video file.

    Attributes
    ----------
    width, height : int
        Of the first frame, in display orientation: the size of `FrameResult.image`.
    fps : float
        The mean frame rate.
    frame_count : int
        The number of results that `track` yields for an intact file.
    duration : float
        `frame_count` divided by `fps`, in seconds.
    """

    width: int
    height: int
    fps: float
    frame_count: int
    duration: float


def probe_video(
    source: str | os.PathLike[str],
    *,
    size: tuple[int, int] | None = None,
    fps: Fraction | float | None = None,
    pixel_format: str | None = None,
) -> VideoInfo:
    """Return the size, rate and length of a video file. The frames are counted, since headers can be wrong.

    Parameters
    ----------
    source : str or path-like
        A video file, or an image sequence such as "frame%04d.png".
    size, fps, pixel_format
        As for `track`.

    Raises
    ------
    InputError
        If `source` cannot be read, or is a pipe.

    Examples
    --------
    >>> probe_video("clip.mp4").frame_count
    120
    """
    path, options = os.fspath(source), DecodeOptions(size, convert_to_rate(fps), pixel_format)
    with VideoSource(path, options) as video:
        if video.is_stream:
            raise InputError(f"{video.name}: is a pipe, whose frames cannot be counted without consuming them")
        frame_count = _count_packets(path, options) or _count_decoded_frames(video)
    return VideoInfo(*video.geometry.display_size, float(video.rate), frame_count, float(frame_count / video.rate))


def _count_packets(path: str, options: DecodeOptions) -> int | None:
    """Return the number of frames without decoding them, or None if the packets do not give it."""
    with ExitStack() as resources, suppress(av.FFmpegError):
        container = open_container(path, options, resources)
        if (stream := select_video_stream(container)) and has_countable_packets(stream):
            codec_name = stream.codec_context.name
            return sum(is_displayed(packet, codec_name) for packet in container.demux(stream) if packet.size)
    return None


def _count_decoded_frames(video: VideoSource) -> int:
    frame_count = 0
    with suppress(DamagedInputError):
        for _ in video:
            frame_count += 1
    return frame_count
