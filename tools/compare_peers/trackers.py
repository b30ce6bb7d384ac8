"""Runs facestream or a peer as a process, and reads its contours."""

import pickle
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

import facestream
from facestream.geometry import pairs_to_points, points_to_pairs
from tools.benchmark.measurement import FACESTREAM
from tools.evaluate.scoring import GroundTruth

_PEER_SCRIPT = Path(__file__).with_name("peer_script.py")
_CSV_PATH, _PICKLE_PATH = Path("faces.csv"), Path("faces.pickle")  # in the working directory


class PeerContour(NamedTuple):
    """A peer's jaw landmarks, with the `points` method of `facestream.Contour`."""

    landmarks: list[list[float]]

    def points(self) -> np.ndarray:
        """Return the spline through the landmarks, interpolated as the labels are."""
        return points_to_pairs(GroundTruth(pairs_to_points(self.landmarks), np.empty(0)).interpolate_jaw())


class PeerFace(NamedTuple):
    contour: PeerContour


class TrackerRunner(NamedTuple):
    """A `tracker` is "facestream" followed by any options, or a name that peer_script.py accepts."""

    peer_python: Path

    def build_command(self, tracker: str, video: Path) -> list:
        name, *options = tracker.split()
        if name == "facestream":
            return [*FACESTREAM, "track", video, "--csv", _CSV_PATH, "--overwrite", *options]
        return [self.peer_python, _PEER_SCRIPT, name, video, _PICKLE_PATH]

    def track_faces(self, tracker: str, video: Path, *options: str) -> list[list]:
        """Return the faces of each frame of `video`."""
        process = subprocess.run([*self.build_command(tracker, video), *options], capture_output=True, text=True)
        if process.returncode:
            raise SystemExit(f"{tracker} exited with status {process.returncode}:\n{process.stderr}")
        if tracker.startswith("facestream"):
            return [list(result.faces) for result in facestream.read_csv(_CSV_PATH)]
        return [[PeerFace(PeerContour(jaw)) for jaw in jaws] for jaws in pickle.loads(_PICKLE_PATH.read_bytes())]
