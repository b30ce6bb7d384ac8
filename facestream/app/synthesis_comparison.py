"""Compares synthesis with x264 at its lowest rates, in face PSNR and SSIM."""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

from facestream.app.synthesis import SynthesisTrack
from facestream.app.tracking import TrackingSession
from facestream.cancellation import CancellationToken
from facestream.coding.compare import RoundTripCodec, render_region_mask
from facestream.coding.distortion import DistortionMeter
from facestream.config import DecodeOptions, EncodeOptions, TrackingOptions
from facestream.errors import InputError
from facestream.formats.track_csv import read_csv
from facestream.render.chart import Chart, render_svg
from facestream.synthesis.synthesizer import Synthesizer
from facestream.video.converter import FrameConverter

COMPARISON_STEPS, COMPARISON_CRFS = (0.5, 1.0, 1.5, 2.0, 4.0), (36, 41, 46, 51)
# x264 gets the reference frame too: a nearly lossless first frame that is not counted, and no other keyframe.
_X264_PARAMETERS = {"x264-params": "zones=0,0,q=4:keyint=infinite:scenecut=0"}


class SynthesisPoint(NamedTuple):
    """One point of a rate-distortion curve."""

    codec: str
    setting: float  # the step in pixels, or the CRF
    rate: float  # kbit/s without the reference frame
    psnr: float  # dB
    ssim: float


def compare_synthesis(
    track: SynthesisTrack,
    path: str,
    decode_options: DecodeOptions,
    cancellation: CancellationToken,
    on_progress: Callable[[float, int], None],
) -> list[SynthesisPoint]:
    """Code the original video at `path` both ways, and score the faces in the frames after the reference frame."""
    tracking = TrackingSession(TrackingOptions(replay=track.path))
    streams = [track.build_stream(step, cancellation) for step in COMPARISON_STEPS]
    meters, frame_count, scored_count = [DistortionMeter(with_ssim=True) for _ in streams], 0, 0
    with tracking.open_source(path, decode_options) as source:
        converter = FrameConverter(source)
        codecs = [
            RoundTripCodec(
                converter,
                source.time_base,
                EncodeOptions(strength=0, crf=crf).x264_options | _X264_PARAMETERS,
                DistortionMeter(with_ssim=True),
            )
            for crf in COMPARISON_CRFS
        ]
        results = chain.from_iterable(tracking.pipeline.iterate_batches(source, source, cancellation))
        renderers = []
        for row, *landmark_sets in zip(read_csv(track.path), *(stream.frames for stream in streams), strict=False):
            if row.frame < track.reference.frame:
                continue
            if not (result := next((result for result in results if result.frame == row.frame), None)):
                break
            planes = converter.convert_frame(result.source, frame := converter.allocate_frame())
            face_mask = render_region_mask(result, "face", converter.size, planes[0].shape)
            if not frame_count:
                renderers = [Synthesizer(planes[:1], stream.reference_landmarks) for stream in streams]
                face_mask[:] = 0
            for meter, renderer, landmarks in zip(meters, renderers, landmark_sets, strict=True):
                meter.add_frame(planes[0], renderer.render_frame(landmarks)[0], face_mask)
            frame.pts, frame.time_base = result.source.pts, source.time_base
            for codec in codecs:
                codec.encode_frame(frame, planes[0].copy(), face_mask)
            frame_count, scored_count = frame_count + 1, scored_count + bool(face_mask.any())
            on_progress(frame_count, track.frame_count)
        if cancellation.is_set():
            return []
        if not scored_count:
            raise InputError(f"{track.path}: has no face after the reference frame, so there is nothing to compare")
        for codec in codecs:
            codec.flush_frames()
    settings = [
        *(("synthesis", step, stream.bit_rate or 0.0) for step, stream in zip(COMPARISON_STEPS, streams, strict=True)),
        *(
            ("x264", crf, float((codec.byte_count - codec.first_packet_size) * track.frame_rate / 125 / frame_count))
            for crf, codec in zip(COMPARISON_CRFS, codecs, strict=True)
        ),
    ]
    return [
        SynthesisPoint(*setting, meter.compute_psnr()["face"], meter.compute_face_ssim())
        for setting, meter in zip(settings, [*meters, *(codec.meter for codec in codecs)], strict=True)
    ]


def render_synthesis_plot(points: list[SynthesisPoint]) -> str:
    """Return an SVG with a chart of PSNR and one of SSIM."""
    charts = []
    for title, y_label, metric in (("Face PSNR", "luma PSNR, dB", "psnr"), ("Face SSIM", "luma SSIM", "ssim")):
        lines: dict[str, list[tuple[float, float]]] = {}
        for point in points:
            lines.setdefault(point.codec, []).append((point.rate, getattr(point, metric)))
        charts.append(Chart(title, "kbit/s, without the reference frame", y_label, lines, logarithmic=True))
    return render_svg(charts)


def format_synthesis_csv(points: list[SynthesisPoint]) -> str:
    rows = (f"{codec},{setting:g},{rate:.3f},{psnr:.3f},{ssim:.4f}\n" for codec, setting, rate, psnr, ssim in points)
    return "codec,setting,kbit_s,face_psnr_db,face_ssim\n" + "".join(rows)
