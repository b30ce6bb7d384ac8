"""Contour error and jitter of each tracker, on videos that are generated from labelled photos."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from facestream.geometry import SimilarityTransform, pairs_to_points
from tools.compare_peers.trackers import TrackerRunner
from tools.datasets import read_labels
from tools.evaluate.photos import Still, StillResult, find_nearest_face, load_scaled_photo, read_stills
from tools.evaluate.scoring import MISS_THRESHOLD, compute_signed_distances
from tools.evaluate.stills import METRIC_NAMES, compute_metrics
from tools.synthetic_video import CIF, add_noise, warp_image, write_video
from tools.tables import print_table

TRACKERS = ("facestream", "facestream --method paper", "dlib", "mediapipe-refined")
STATIC_FRAME_COUNT, MOVING_FRAME_COUNT = 30, 60  # in each shot
SETTLING_FRAME_COUNT = 5  # at the start of each shot; excluded from the jitter
SHOT_FACE_SIZE = 36  # approximate eye distance, in pixels


def score_tracker(
    runner: TrackerRunner, tracker: str, video: Path, stills: list[Still], *options: str
) -> list[StillResult]:
    """Match each of `stills`, the frames of `video`, to the nearest face that `tracker` reports."""
    frame_faces = runner.track_faces(tracker, video, "--max-faces", "4", *options)
    return [
        StillResult(still, *find_nearest_face(faces, still.truth))
        for still, faces in zip(stills, frame_faces, strict=True)
    ]


def print_still_errors(runner: TrackerRunner, data_directory: Path, set_name: str, max_photo_count: int | None) -> None:
    """Score each photo as one losslessly encoded CIF frame, without a warm start."""
    stills = read_stills(data_directory, set_name)[:max_photo_count]
    video = write_video(Path("stills.mkv"), (still.image for still in stills), codec="ffv1")
    rows = [
        [tracker, *compute_metrics(score_tracker(runner, tracker, video, stills, "--independent"))]
        for tracker in TRACKERS
    ]
    print_table([f"faces/{set_name}", *METRIC_NAMES], rows)


def generate_shot(data_directory: Path, label: dict, rng: np.random.Generator) -> Iterator[Still]:
    """Yield noisy frames of one photo: first static, then with sinusoidal translation, roll and zoom."""
    photo, truth = load_scaled_photo(data_directory, label, SHOT_FACE_SIZE)
    centre = complex(*CIF) / 2 + complex(*rng.integers(-30, 31, 2))
    frequencies = rng.uniform(0.05, 0.2, 4) * rng.choice([-1, 1], 4)  # radians per frame
    for time in np.arange(-STATIC_FRAME_COUNT, MOVING_FRAME_COUNT).clip(0):
        x, y, roll, zoom = np.sin(frequencies * time) * min(time / 10, 1)
        axis = (1 + 0.15 * zoom) * np.exp(-1j * np.radians(15 * roll))
        transform = SimilarityTransform(centre + complex(35 * x, 15 * y) - axis * truth.anchors[2], axis)
        image = add_noise(warp_image(photo, transform, CIF), rng, 4)
        yield Still(image, truth.apply_transform(transform), SHOT_FACE_SIZE)


def compute_jitter(results: list[StillResult]) -> list[float]:
    """Return the mean frame-to-frame change of the contour's offset from the label, in % of the eye distance.

    The first value is for the static frames (jitter), and the second for the moving frames (wobble).
    """
    static_changes, moving_changes, previous_offsets = [], [], None
    for index, ((_, truth, _), face, error) in enumerate(results):
        shot_frame_index, jaw_curve = index % (STATIC_FRAME_COUNT + MOVING_FRAME_COUNT), truth.interpolate_jaw()
        if shot_frame_index == 0:
            is_scored = np.isin(jaw_curve, truth.select_scored_points(jaw_curve))
        offsets = None
        if error < MISS_THRESHOLD:
            distances = compute_signed_distances(jaw_curve[is_scored], pairs_to_points(face.contour.points()))
            offsets = 100 * distances / truth.frame.eye_distance
        if shot_frame_index >= SETTLING_FRAME_COUNT and offsets is not None and previous_offsets is not None:
            changes = static_changes if shot_frame_index < STATIC_FRAME_COUNT else moving_changes
            changes.append(abs(offsets - previous_offsets).mean())
        previous_offsets = offsets
    return [np.mean(changes or [np.inf]) for changes in (static_changes, moving_changes)]


def print_motion_errors(runner: TrackerRunner, data_directory: Path, shot_count: int) -> None:
    """Score `shot_count` shots of photos from faces/wild, concatenated into one H.264 video."""
    rng, labels = np.random.default_rng(0), read_labels(data_directory, "faces/wild")
    labels = labels[:: len(labels) // shot_count][:shot_count]
    stills = [still for label in labels for still in generate_shot(data_directory, label, rng)]
    video = write_video(Path("motion.mp4"), (still.image for still in stills), crf=20)
    results = {tracker: score_tracker(runner, tracker, video, stills) for tracker in TRACKERS}
    rows = [[tracker, *compute_metrics(scores), *compute_jitter(scores)] for tracker, scores in results.items()]
    print_table(["motion", *METRIC_NAMES, "jitter", "wobble"], rows)
