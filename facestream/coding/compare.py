"""Rate and distortion of x264, with and without regions of interest."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import av
import cv2
import numpy as np

from facestream.coding.distortion import DistortionMeter
from facestream.coding.importance import render_face_mask
from facestream.coding.maps import MapEncoder
from facestream.coding.regions import RoiFrame
from facestream.config import EncodeOptions, Region
from facestream.geometry import Floats, Pixels
from facestream.results import FrameResult
from facestream.video.converter import FrameConverter
from facestream.video.frame import get_padded_plane
from facestream.video.source import VideoSource

COMPARISON_CRFS = (18, 24, 30, 36, 42)


class RateDistortionPoint(NamedTuple):
    """One point of a rate-distortion curve."""

    crf: float
    rate: float  # kbit/s of the video stream
    psnr: dict[str, float]  # of luma, from the squared error over all frames; NaN where a part never occurs


class RoundTripCodec:
    """Encodes frames with x264, decodes the packets again, and gives the decoded luma to `meter`."""

    def __init__(
        self, converter: FrameConverter, time_base: Fraction, x264_options: dict[str, str], meter: DistortionMeter
    ) -> None:
        self._encoder, self._decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
        converter.configure_encoder(self._encoder)
        self._encoder.time_base, self._encoder.options = time_base, {**x264_options}
        self._pending_originals: deque[tuple[Pixels, Pixels]] = deque()
        self.meter, self.byte_count, self.first_packet_size = meter, 0, 0

    def encode_frame(self, frame: av.VideoFrame, luma: Pixels, face_mask: Pixels) -> None:
        self._pending_originals.append((luma, face_mask))
        self._decode_packets(self._encoder.encode(frame))

    def flush_frames(self) -> None:
        self._decode_packets([*self._encoder.encode(None), None])

    def _decode_packets(self, packets: "Sequence[av.Packet[Any] | None]") -> None:
        for packet in packets:
            self.byte_count += packet.size if packet else 0
            self.first_packet_size = self.first_packet_size or self.byte_count
            for frame in self._decoder.decode(packet):
                luma, face_mask = self._pending_originals.popleft()
                self.meter.add_frame(luma, get_padded_plane(frame, 0)[:, : frame.width], face_mask)


def measure_rate_distortion(
    source: VideoSource, results: Iterable[FrameResult], coding: EncodeOptions
) -> tuple[RateDistortionPoint, RateDistortionPoint]:
    """Encode `results` without and with regions of interest, and return the two rate-distortion points.

    The "face" PSNR is measured in the outline of each face, or for the region "jaw" in its contour's bounding box.
    """
    converter, maps = FrameConverter(source), MapEncoder(source, coding)
    plain_frame, roi_frame = converter.allocate_frame(), RoiFrame(converter.allocate_frame())
    codecs = [
        RoundTripCodec(converter, source.time_base, options.x264_options, DistortionMeter())
        for options in (replace(coding, strength=0), coding)
    ]
    times: list[float] = []
    for result in results:
        luma = converter.convert_frame(result.source, plain_frame)[0].copy()
        converter.convert_frame(result.source, roi_frame.frame)
        roi_frame.set_qp_offsets(maps.compute_offsets(result))
        face_mask = render_region_mask(result, coding.region, converter.size, luma.shape)
        for codec, frame in zip(codecs, (plain_frame, roi_frame.frame), strict=True):
            frame.pts, frame.time_base = result.source.pts, source.time_base
            codec.encode_frame(frame, luma, face_mask)
        times[1:] = [result.time]
    duration = times[-1] - times[0] + 1 / float(converter.rate)
    for codec in codecs:
        codec.flush_frames()
    plain_point, roi_point = (
        RateDistortionPoint(coding.crf, codec.byte_count / 125 / duration, codec.meter.compute_psnr())
        for codec in codecs
    )
    return plain_point, roi_point


def render_region_mask(result: FrameResult, region: Region, size: tuple[int, int], shape: tuple[int, ...]) -> Pixels:
    """Return the mask of `region` at `size` (width, height), padded to `shape`."""
    mask = render_face_mask(result.faces if region == "face" else (), result.source.geometry.display_size)
    for face in result.faces if region == "jaw" else ():
        top_left, bottom_right = np.rint(np.sort(face.contour.points(), axis=0)[[0, -1]]).astype(int).tolist()
        cv2.rectangle(mask, top_left, bottom_right, 255, cv2.FILLED)
    resized = np.asarray(cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST), np.uint8)
    return np.pad(resized, [(0, shape[0] - size[1]), (0, shape[1] - size[0])])


def compute_bd_rate(anchor: Sequence[RateDistortionPoint], test: Sequence[RateDistortionPoint], part: str) -> float:
    """Return the Bjøntegaard delta rate at equal PSNR, in %. It is negative if `test` needs fewer bits."""
    return 100 * (
        math.exp(
            _compute_mean_curve_difference(
                _build_rate_distortion_curve(anchor, part)[::-1], _build_rate_distortion_curve(test, part)[::-1]
            )
        )
        - 1
    )


def compute_bd_psnr(anchor: Sequence[RateDistortionPoint], test: Sequence[RateDistortionPoint], part: str) -> float:
    """Return the Bjøntegaard delta PSNR at equal rate, in dB. It is positive if `test` has the higher quality."""
    return _compute_mean_curve_difference(
        _build_rate_distortion_curve(anchor, part), _build_rate_distortion_curve(test, part)
    )


def _build_rate_distortion_curve(points: Sequence[RateDistortionPoint], part: str) -> Floats:
    return np.array([(math.log(point.rate), point.psnr[part]) for point in points]).T


def _compute_mean_curve_difference(first: Floats, second: Floats) -> float:
    """Return the mean of `second` - `first`, as cubic fits to (x, y), over their common x range, or NaN."""
    low, high = max(first[0].min(), second[0].min()), min(first[0].max(), second[0].max())
    if not (low < high and np.isfinite([first, second]).all() and min(len(set(x)) for x, _ in (first, second)) > 3):
        return math.nan
    areas = [np.polynomial.Polynomial.fit(x, y, 3).integ() for x, y in (first, second)]
    return float(np.diff([area(high) - area(low) for area in areas])[0] / (high - low))
