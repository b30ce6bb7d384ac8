"""Track CSVs of the head model at known poses, which do not depend on the networks."""

from pathlib import Path

from facestream import Contour, Face, FrameResult
from facestream.contour.model import FaceFrame
from facestream.detection.ibug import compute_key_points
from facestream.formats.track_csv import RowFormatter
from tests.clips import FRAME_RATE
from tools.evaluate.head_model import create_head, project_landmarks


def create_face(yaw=0, pitch=0, roll=0, *, face_id=0, shift=0, confidence=0.9, **weights):
    """Return the projection of the mean head, moved by `shift` pixels. Angles are in degrees."""
    landmarks = project_landmarks(create_head(yaw, pitch, roll, **weights)) + shift
    key_points = compute_key_points(landmarks)
    frame = FaceFrame.from_anchors(key_points[:3])
    contour = Contour(frame, frame.compute_parameters(landmarks[[8, 4, 12, 0, 16]]))
    return Face(face_id, "tracked", confidence, contour, yaw, pitch, roll, 0, key_points, landmarks)


def write_track(name, frames, landmarks=True):
    """Write a CSV without metadata. `frames` has a list of faces for each frame."""
    formatter = RowFormatter(landmarks=landmarks)
    results = (FrameResult(index, index / FRAME_RATE, faces, {}, None) for index, faces in enumerate(frames))
    Path(name).write_text("".join(formatter.format_results(results)))
