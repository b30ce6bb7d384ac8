"""Fit the linear regression from aligned landmarks to yaw and pitch.

The head model, fitted to each training face, supplies the angles. Its yaw saturates near 60 degrees, as the landmarks
do, so larger yaws come from the labels of Pointing'04 alone.
"""

import pickle
from pathlib import Path

import numpy as np

from facestream.detection.ibug import MIRROR_INDICES
from facestream.geometry import points_to_pairs
from facestream.head_model.camera import Camera
from facestream.head_model.fit import HeadFitter

RIDGE_PENALTY = 1e-4  # the variance of the landmark noise that the weights must tolerate, in squared face sizes
MAX_FITTED_YAW = 50  # degrees
CAMERA = Camera(0.5j, focal_length=20.0)  # in face sizes: a portrait from about 1.3 m


def fit_pose_weights(work_directory: Path) -> np.ndarray:
    """Return the weights, shape (2, 137). A pitch of 0 is the median over the training faces."""
    records = [
        record for record in pickle.loads((work_directory / "faces.pickle").read_bytes()) if not record["is_validation"]
    ]
    landmarks = np.array([record["landmarks"] for record in records], complex)
    yaws, pitches = np.degrees([HeadFitter(CAMERA).fit_frame(points).pose[:2] for points in landmarks]).T
    labelled_yaws = np.array([record["yaw"] for record in records], float)
    is_labelled = np.isfinite(labelled_yaws)
    yaws, pitches = np.where(is_labelled, labelled_yaws, yaws), pitches - np.median(pitches)
    yaw_weights = np.where(is_labelled, 10.0, abs(yaws) < MAX_FITTED_YAW)

    with_flips = np.r_[landmarks, -landmarks.conj()[:, MIRROR_INDICES]]
    features = np.c_[points_to_pairs(with_flips).reshape(len(with_flips), -1), np.ones(len(with_flips))]

    def solve_ridge_regression(targets: np.ndarray, sample_weights: np.ndarray) -> np.ndarray:
        weighted = features.T * sample_weights / sample_weights.sum()
        return np.linalg.solve(weighted @ features + RIDGE_PENALTY * np.eye(len(weighted)), weighted @ targets)

    return np.array(
        [
            solve_ridge_regression(np.r_[yaws, -yaws], np.tile(yaw_weights, 2)),
            solve_ridge_regression(np.tile(pitches, 2), np.tile(abs(yaws) < 40, 2) + 0.1),
        ]
    )
