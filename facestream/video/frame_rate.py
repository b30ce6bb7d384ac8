"""Measures the mean frame rate of a variable-rate video, whose nominal rate may be several times higher."""

import math
from contextlib import ExitStack, suppress
from fractions import Fraction

import av

from facestream.config import DecodeOptions
from facestream.errors import InputError
from facestream.video.demuxing import open_container
from facestream.video.seeking import has_field_packets, is_displayed
from facestream.video.timestamps import TIME_TOLERANCE, convert_to_fraction

# Bounds on the demuxing, which cannot be interrupted. The rate of a longer selection is that of its beginning.
_MAX_SCANNED_BYTES, _MAX_SCANNED_FRAMES = 256 << 20, 100_000
_MAX_REORDERED_FRAMES = 16
_RATE_TOLERANCE = 0.01  # relative difference between the nominal and the average rate of a constant-rate video
_PROBE_DURATION = 20  # seconds


def estimate_mean_rate(path: str, stream: av.VideoStream, start_time: float, nominal_rate: Fraction) -> Fraction:
    """Return the mean rate of `stream`: from the header if that is reliable, or else over `_PROBE_DURATION`."""
    average_rate = convert_to_fraction(stream.average_rate or 0)
    if abs(average_rate / nominal_rate - 1) <= _RATE_TOLERANCE:
        return nominal_rate
    if average_rate and "mp4" in stream.container.format.name:  # only MP4 and MOV derive it from all timestamps
        return average_rate.limit_denominator(1001)
    start = start_time - TIME_TOLERANCE
    return measure_frame_rate(path, stream.index, start, start + _PROBE_DURATION, nominal_rate)


def measure_frame_rate(path: str, stream_index: int, start: float, end: float, nominal_rate: Fraction) -> Fraction:
    """Return the mean rate of the frames with timestamps from `start` up to `end`, in seconds.

    Return `nominal_rate` if it is accurate to half a frame over that span, or if the timestamps are unusable.
    """
    times: list[float] = []
    with ExitStack() as resources, suppress(av.FFmpegError, InputError):
        container = open_container(path, DecodeOptions(), resources)
        stream, scanned_bytes, last_dts = container.streams[stream_index], 0, -math.inf
        assert isinstance(stream, av.VideoStream)
        if has_field_packets(stream):
            return nominal_rate
        time_base, codec_name = float(stream.time_base), stream.codec_context.name
        if start > (stream.start_time or 0) * time_base + 1:
            container.seek(int(start / time_base), stream=stream)
        for packet in container.demux(stream):
            if not packet.size or not is_displayed(packet, codec_name):
                continue
            if packet.pts is None or (packet.dts is not None and packet.dts < last_dts):
                return nominal_rate
            last_dts = last_dts if packet.dts is None else packet.dts
            if last_dts * time_base >= end:
                break
            if start <= (time := packet.pts * time_base) < end:
                times.append(time)
            scanned_bytes += packet.size
            if scanned_bytes > _MAX_SCANNED_BYTES or len(times) > _MAX_SCANNED_FRAMES:
                times = sorted(times)[:-_MAX_REORDERED_FRAMES]
                break
    interval_count, span = len(times) - 1, (max(times) - min(times) if times else 0.0)
    if not span or abs(span * float(nominal_rate) - interval_count) < 0.5:
        return nominal_rate
    return Fraction(interval_count / span).limit_denominator(1001) or nominal_rate
