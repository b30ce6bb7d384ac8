"""Wrinkles: scores by sensitivity and by face size, and the robustness of the total length."""

from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

import facestream
from facestream.render.chart import Chart, render_svg
from facestream.skin.wrinkles.find import PAPER_EYE_DISTANCE
from tools.evaluate.skin_scoring import (
    analyse_labelled_photos,
    apply_gains,
    compute_wrinkle_scores,
    recompress_jpeg,
    rescale_image,
    simulate_lower_resolution,
)
from tools.skin_datasets import read_skin_labels
from tools.tables import print_table

DEGRADATIONS = {
    "a fifth brighter": partial(apply_gains, gains=1.2),
    "a third darker": partial(apply_gains, gains=0.67),
    "JPEG quality 85": partial(recompress_jpeg, quality=85),
    "JPEG quality 60": partial(recompress_jpeg, quality=60),
}
CLIPS = ("brow_raise.mp4", "open_jaw.mp4", "hand_on_face.mp4", "phone_glasses.mp4")


def compute_scores(data: Path, weights_directory: Path | None, *transform, **options) -> dict[str, float]:
    labels = read_skin_labels(data, "wrinkles")
    skins = analyse_labelled_photos(data, labels, weights_directory, *transform, acne=False, **options)
    return compute_wrinkle_scores(data, labels, [[wrinkle.points for wrinkle in skin.wrinkles] for skin in skins])


def _sum_wrinkle_lengths(skin: facestream.Skin) -> float:
    return sum(wrinkle.length for wrinkle in skin.wrinkles)


def _format_relative_change(before: list[float], after: list[float]) -> str:
    """Format the mean signed change and the mean absolute change, in % of the mean of `before`."""
    percent_changes = 100 * np.subtract(after, before) / np.mean(before)
    return f"{percent_changes.mean():+.0f}, {abs(percent_changes).mean():.0f}"


def print_report(data: Path, weights_directory: Path | None, chart: Path | None) -> None:
    curves = {
        method: {
            level: compute_scores(data, weights_directory, method=method, sensitivity=level)
            for level in (0, 0.25, 0.5, 0.75, 1)
        }
        for method in ("default", "paper")
    }
    rows = [[method, str(level), *row.values()] for method, curve in curves.items() for level, row in curve.items()]
    print_table(["method", "sensitivity", *curves["default"][0]], rows)
    if chart:
        lines = {name: [(row["false"], row["detect"]) for row in curve.values()] for name, curve in curves.items()}
        chart.write_text(render_svg([Chart("Wrinkles", "false alarms, % of pixels", "detected, % of length", lines)]))

    sizes = (160, 128, 96, 80, 64, 48, 32)
    rows = [
        [
            size,
            *compute_scores(
                data, weights_directory, partial(simulate_lower_resolution, scale=size / PAPER_EYE_DISTANCE)
            ).values(),
        ]
        for size in sizes
    ]
    rows += [
        [f"JPEG {level}", *compute_scores(data, weights_directory, partial(recompress_jpeg, quality=level)).values()]
        for level in (60, 30)
    ]
    print_table(["pixels between the eyes, or quality", *curves["default"][0]], rows)

    wrinkled = [label for label in read_skin_labels(data, "wrinkles") if label["kind"] == "wrinkled"]
    frames = [result.image for name in CLIPS for result in islice(facestream.track(data / "clips" / name), 0, 200, 25)]

    def measure_forehead_lengths(*transform) -> list[float]:
        return [
            _sum_wrinkle_lengths(skin)
            for skin in analyse_labelled_photos(data, wrinkled, weights_directory, *transform, acne=False)
        ]

    def measure_face_lengths(transform=lambda image: image) -> list[float]:
        found = ((image, facestream.Tracker().update(image)) for image in map(transform, frames))
        return [
            _sum_wrinkle_lengths(facestream.analyse_skin(image, faces[0], acne=False)) if faces else 0
            for image, faces in found
        ]

    foreheads, faces = measure_forehead_lengths(), measure_face_lengths()
    transforms = {name: (transform, transform) for name, transform in DEGRADATIONS.items()}
    transforms["rescaled"] = partial(simulate_lower_resolution, scale=0.6), partial(rescale_image, scale=1.5)
    rows = [
        [
            name,
            _format_relative_change(foreheads, measure_forehead_lengths(forehead_transform)),
            _format_relative_change(faces, measure_face_lengths(face_transform)),
        ]
        for name, (forehead_transform, face_transform) in transforms.items()
    ]
    print_table(["change", "foreheads", f"video frames, with a mean total of {np.mean(faces):.2f}"], rows)
