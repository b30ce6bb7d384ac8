"""Face-aware encoding against plain x264, and the cost of the contour itself."""

from pathlib import Path

import numpy as np

import facestream
from facestream.app.comparison import compare_file
from facestream.cancellation import CancellationToken
from facestream.coding.compare import compute_bd_psnr, compute_bd_rate
from facestream.coding.cost import CostAccumulator
from facestream.coding.distortion import PSNR_REGIONS
from facestream.config import DecodeOptions, EncodeOptions, TrackingOptions
from tools.tables import print_table

CLIPS = ("akiyo_cif.mp4", "grid_brbk7n.mpg", "grid_lbax4n.mpg", "grid_swiz3n.mpg", "head_turns.mp4", "talking_face.mp4")


def print_report(data: Path) -> None:
    metrics = []
    for clip in CLIPS:
        curves = compare_file(
            str(data / "clips" / clip),
            DecodeOptions(),
            TrackingOptions(),
            EncodeOptions(),
            CancellationToken(),
            lambda *_: None,
        )
        metrics.append(
            [*(compute_bd_rate(*curves, part) for part in PSNR_REGIONS), compute_bd_psnr(*curves, PSNR_REGIONS[-1])]
        )
    rows = [[name, *row] for name, row in zip([*CLIPS, "mean"], [*metrics, np.mean(metrics, axis=0)], strict=True)]
    print_table(["clip", *(f"{part}, BD-rate %" for part in PSNR_REGIONS), "whole frame, dB at equal bits"], rows)
    faces, accumulator = [result.faces[0] for result in facestream.track(data / "clips" / CLIPS[0])], CostAccumulator()
    values = np.array([[*face.key_points[:3].view(float), *face.contour.parameters] for face in faces])
    accumulator.add_rows(values, np.zeros(len(values)))
    headings = ["step px", "bits a frame", "entropy", "error px", "% of eye distance"]
    print_table(headings, accumulator.compute_costs(), decimals=3)
