"""Compares face-aware encoding with plain x264, at each of several qualities."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from facestream.app.tracking import TrackingSession
from facestream.cancellation import CancellationToken
from facestream.coding.compare import (
    COMPARISON_CRFS,
    RateDistortionPoint,
    compute_bd_rate,
    measure_rate_distortion,
)
from facestream.coding.distortion import PSNR_REGIONS
from facestream.config import DecodeOptions, EncodeOptions, TrackingOptions
from facestream.pipeline import Pipeline
from facestream.render.chart import Chart, render_svg
from facestream.results import FrameResult
from facestream.video.source import VideoSource

Curve = list[RateDistortionPoint]
CURVE_NAMES = ("plain", "face-aware")


def compare_file(
    path: str,
    decode_options: DecodeOptions,
    tracking_options: TrackingOptions,
    encode_options: EncodeOptions,
    cancellation: CancellationToken,
    on_progress: Callable[[float, int], None],
) -> tuple[Curve, Curve]:
    """Return the plain and the face-aware rate-distortion curve of the video at `path`.

    The file is decoded again for each CRF, so that only two encoders are in memory at a time.
    `on_progress` gets the fractional number of finished CRFs, and their count.
    """
    point_pairs: list[tuple[RateDistortionPoint, RateDistortionPoint]] = []

    def iterate_results(pipeline: Pipeline, source: VideoSource) -> Iterator[FrameResult]:
        for result in chain.from_iterable(pipeline.iterate_batches(source, source, cancellation)):
            if cancellation.is_set():
                break
            on_progress(len(point_pairs) + min(result.frame / (source.frame_count or 1e9), 1), len(COMPARISON_CRFS))
            yield result
        if cancellation.is_set():
            raise InterruptedError  # skips the flush of the encoders, whose result is not needed

    for crf in COMPARISON_CRFS:
        tracking = TrackingSession(tracking_options)
        with suppress(InterruptedError), tracking.open_source(path, decode_options) as source:
            results = iterate_results(tracking.pipeline, source)
            point_pairs.append(measure_rate_distortion(source, results, replace(encode_options, crf=crf, bitrate=None)))
        if cancellation.is_set():
            break
    return [plain for plain, _ in point_pairs], [face_aware for _, face_aware in point_pairs]


def get_default_plot_path(source: str, video_path: Path | None) -> Path:
    """Return NAME.compare.svg beside the encoded video, or, without one, in the working directory."""
    return (video_path.parent if video_path else Path()) / f"{Path(video_path or source).stem}.compare.svg"


def render_comparison_plot(plain: Curve, face_aware: Curve) -> str:
    """Return an SVG with a chart of both curves for each region that has a PSNR."""
    charts = []
    for region in PSNR_REGIONS:
        if not math.isnan(plain[0].psnr[region]):
            curves = zip(CURVE_NAMES, (plain, face_aware), strict=True)
            lines = {name: [(point.rate, point.psnr[region]) for point in curve] for name, curve in curves}
            bd_rate = format_measurement(compute_bd_rate(plain, face_aware, region), "+.1f")
            charts.append(Chart(f"{region.capitalize()}: BD-rate {bd_rate}%", "kbit/s", "luma PSNR, dB", lines, True))
    return render_svg(charts)


def format_comparison_csv(plain: Curve, face_aware: Curve) -> str:
    """Return a CSV with a row for each rate-distortion point. A PSNR that does not exist is empty."""
    lines = ["encoder,crf,kbit_s,face_psnr_db,background_psnr_db,frame_psnr_db"]
    for name, curve in zip(CURVE_NAMES, (plain, face_aware), strict=True):
        for point in curve:
            psnr_cells = ("" if math.isnan(psnr := point.psnr[region]) else f"{psnr:.3f}" for region in PSNR_REGIONS)
            lines.append(f"{name},{point.crf:g},{point.rate:.3f},{','.join(psnr_cells)}")
    return "\n".join(lines) + "\n"


def format_measurement(value: float, format_spec: str) -> str:
    return "n/a" if math.isnan(value) else format(value, format_spec)
