"""Tracking against independent frames: evaluation counts, jitter, lag and drift."""

from pathlib import Path

import numpy as np

import facestream
from facestream import Face, Tracker
from facestream.config import METHODS
from facestream.contour.model import PARAMETER_NAMES
from facestream.geometry import pairs_to_points
from tools.datasets import read_labels
from tools.evaluate.photos import create_still, find_nearest_face
from tools.evaluate.scoring import compute_signed_distances
from tools.synthetic_video import add_noise
from tools.tables import print_table

JAW_CLIPS = ("open_jaw.mp4", "grid_brbk7n.mpg", "grid_lbax4n.mpg", "grid_swiz3n.mpg")


def track_first_face(path: Path, **options) -> list[Face]:
    """Return the first face of every frame."""
    return [result.faces[0] for result in facestream.track(path, **options)]


def compute_contour_distance(first: Face, second: Face) -> float:
    """Return the mean distance between two contours, in % of the eye distance."""
    curves = [pairs_to_points(face.contour.points()) for face in (first, second)]
    return 100 * abs(compute_signed_distances(curves[0][4:-4], curves[1])).mean() / first.eye_distance


def measure_chin_response(path: Path, every: int = 1) -> tuple[float, float]:
    """Return the amplitude of the tracked chin in % of that in independent frames, and its lag in frames.

    The amplitude is the standard deviation of the chin's V coordinate. The lag is the time shift that
    maximises the correlation of the two signals.
    """
    heights = []
    for tracker in Tracker(), Tracker(independent=True):
        results = (result for result in facestream.track(path) if result.frame % every == 0)
        contours = [tracker.update(result.image, result.time)[0].contour for result in results]
        heights.append(
            [
                contour.frame.axes.inverse_transform_points(pairs_to_points(contour.points())).imag.max()
                for contour in contours
            ]
        )
    (tracked, independent), frame_indices = np.array(heights), np.arange(len(heights[0]))
    shifts = np.linspace(-2, 2, 81)
    # Each signal is shifted by half, so that interpolation smooths both equally.
    correlations = [
        np.corrcoef(
            np.interp(frame_indices + shift / 2, frame_indices, tracked),
            np.interp(frame_indices - shift / 2, frame_indices, independent),
        )
        for shift in shifts
    ]
    return 100 * tracked.std() / independent.std(), shifts[np.argmax(np.array(correlations)[:, 0, 1])]


def measure_warm_start(path: Path, method: str, frame_count: int = 2400) -> list[float]:
    """Loop the clip. Return evaluations per estimate (cold, warm), then the contour distances between passes.

    The distances are first pass to cold start, last pass to cold start, and first pass to last pass.
    """
    images = [result.image for result in facestream.track(path)]
    looped_images, tracker = images + images[::-1], Tracker(method=method)
    warm_faces = [tracker.update(looped_images[frame % len(looped_images)])[0] for frame in range(frame_count)]
    cold_faces = track_first_face(path, method=method, independent=True)
    first_pass, last_pass = warm_faces[: len(cold_faces)], warm_faces[-len(looped_images) :][: len(cold_faces)]
    evaluation_counts = (
        round(np.mean([face.evaluations for face in faces if face.evaluations])) for faces in (cold_faces, warm_faces)
    )
    return [
        *evaluation_counts,
        *(
            np.mean(list(map(compute_contour_distance, faces_a, faces_b)))
            for faces_a, faces_b in ((first_pass, cold_faces), (last_pass, cold_faces), (first_pass, last_pass))
        ),
    ]


def measure_jitter(data_directory: Path, fps: int, photo_count: int = 16, frame_count: int = 30) -> list[float]:
    """Return each parameter's mean change per frame, in % of the eye distance, on photos with sensor noise."""
    rng, labels, changes = np.random.default_rng(0), read_labels(data_directory, "faces/wild"), []
    for label in labels[:: len(labels) // photo_count][:photo_count]:
        (image, truth, _), tracker = create_still(data_directory, label, 36), Tracker(max_faces=4)
        faces = [
            find_nearest_face(tracker.update(add_noise(image, rng, 4), i / fps), truth)[0] for i in range(frame_count)
        ]
        differences = np.diff([face.contour.parameters for face in faces[4:]], axis=0)
        changes.append(100 * abs(differences).mean(0) / truth.frame.eye_distance)
    return np.mean(changes, axis=0).tolist()


def print_report(data_directory: Path) -> None:
    clip_directory = data_directory / "clips"
    rows = [
        [name, *measure_chin_response(clip_directory / name), *measure_chin_response(clip_directory / name, every=3)]
        for name in JAW_CLIPS
    ]
    print_table(["clip", "travel %", "lag", "every third frame: travel %", "lag"], rows)
    print_table(
        ["frames a second", *PARAMETER_NAMES], [[fps, *measure_jitter(data_directory, fps)] for fps in (10, 30, 60)]
    )
    print_table(
        ["method", "cold evaluations", "warm", "first pass from cold", "last pass from cold", "last from first"],
        [[method, *measure_warm_start(clip_directory / "akiyo_cif.mp4", method)] for method in METHODS],
    )
