"""Mine the negative examples of the landmark networks: regions that the bundled networks take for faces."""

import cmath
import pickle
from pathlib import Path

import cv2
import numpy as np

from facestream.detection.detector import FACE_CENTRE, compute_tiles, detect_candidates
from facestream.detection.landmarks import LandmarkPredictor
from facestream.geometry import SimilarityTransform
from facestream.imaging.luma import LumaImage
from tools.synthetic_video import warp_image

MIN_PHOTO_SIZE = 160  # in pixels; smaller photos are crops of one face
MIN_CANDIDATE_SCORE, MIN_FACE_PROBABILITY = 0.2, 0.1


def is_false_positive(transform: SimilarityTransform, record: dict) -> bool:
    """Return whether `transform` is clear of every ignored box, and of every face of a similar size and roll."""
    centre, size = transform.transform_points(FACE_CENTRE), transform.scale
    similar_faces = [face for face in record["faces"] if (face[1] / transform.axis).real > 0.45]
    return not any(
        abs(origin + FACE_CENTRE * axis - centre) < 1.5 * max(size, abs(axis)) and abs(axis) > size / 3
        for origin, axis in similar_faces + record["ignored"]
    )


def mine_false_positives(work_directory: Path, view_count: int, seed: int = 0) -> np.ndarray:
    """Return rows of (index among the training scenes, origin, axis), from `view_count` random views of each scene."""
    records = [
        record
        for record in pickle.loads((work_directory / "scenes.pickle").read_bytes())
        if not record["is_validation"]
    ]
    rng, network, rows = np.random.default_rng(seed), LandmarkPredictor().wide, []
    for index, record in enumerate(records):
        photo = cv2.imdecode(np.frombuffer(record["image"], np.uint8), cv2.IMREAD_GRAYSCALE)
        for _ in range(view_count if min(photo.shape) > MIN_PHOTO_SIZE else 0):
            scale, photo_size = rng.uniform(0.7, 1.4), complex(*photo.shape[::-1])
            axis = cmath.rect(scale, rng.normal(0, 0.3))
            view = SimilarityTransform(photo_size * (scale - axis) / 2, axis)
            luma = LumaImage(warp_image(photo, view, (round(scale * photo_size.real), round(scale * photo_size.imag))))
            for tile in compute_tiles(*luma.geometry.square_size):
                for candidate in detect_candidates(luma, tile, MIN_CANDIDATE_SCORE):
                    for rotation in (1, rng.choice([1j, -1, -1, -1j])):
                        start = candidate.transform.compose_with(
                            SimilarityTransform(FACE_CENTRE * (1 - rotation), rotation)
                        )
                        _, (origin, face_axis), _, probability = network.refine_landmarks(
                            luma, SimilarityTransform(*map(complex, start))
                        )
                        in_photo = SimilarityTransform(view.inverse_transform_points(origin), face_axis / axis)
                        if probability > MIN_FACE_PROBABILITY and is_false_positive(in_photo, record):
                            rows.append((index, *in_photo))
    return np.array(rows, np.complex64)
