"""Run MediaPipe or dlib on a video, and pickle each frame's jaw landmarks as lists of (x, y).

Does not import facestream, so that it runs in the peers' own environment.
"""

import argparse
import importlib.util
import pickle
from pathlib import Path

import av
import numpy as np

# The indices of MediaPipe's face oval, from the person's right ear over the chin to the left ear.
MESH_JAW_INDICES = [127, 234, 93, 132, 58, 172, 136, 150, 149, 176, 148, 152]
MESH_JAW_INDICES += [377, 400, 378, 379, 365, 397, 288, 361, 323, 454, 356]
IBUG_JAW_COUNT = 17
DETECTION_INTERVAL = 30  # frames between dlib's detections


class MediaPipeTracker:
    def __init__(self, independent: bool, max_faces: int, refine_landmarks: bool) -> None:
        import mediapipe

        self._mesh = mediapipe.solutions.face_mesh.FaceMesh(independent, max_faces, refine_landmarks)

    def find_jaws(self, frame: av.VideoFrame) -> list[np.ndarray]:
        faces = self._mesh.process(frame.to_ndarray(format="rgb24")).multi_face_landmarks or []
        jaws = ([(face.landmark[index].x, face.landmark[index].y) for index in MESH_JAW_INDICES] for face in faces)
        return [np.multiply(jaw, (frame.width, frame.height)) - 0.5 for jaw in jaws]


class DlibTracker:
    """dlib in its fastest use on video: between detections, each box follows the centroid of its landmarks."""

    def __init__(self, independent: bool) -> None:
        import dlib

        model_directory = Path(importlib.util.find_spec("face_recognition_models").origin).parent / "models"
        self._predictor = dlib.shape_predictor(str(model_directory / "shape_predictor_68_face_landmarks.dat"))
        self._dlib, self._detector, self._independent = dlib, dlib.get_frontal_face_detector(), independent
        self._boxes, self._initial_offsets, self._frame_index = [], [], 0

    def find_jaws(self, frame: av.VideoFrame) -> list[np.ndarray]:
        grey = np.ascontiguousarray(frame.to_ndarray(format="gray"))
        needs_detection = self._independent or not self._boxes or self._frame_index % DETECTION_INTERVAL == 0
        self._frame_index += 1
        if needs_detection:  # the second argument is the number of times that the image is upsampled
            self._boxes = list((not self._independent and self._detector(grey, 0)) or self._detector(grey, 1))
        shapes = [
            np.array([(point.x, point.y) for point in self._predictor(grey, box).parts()], float) for box in self._boxes
        ]
        offsets = [shape.mean(0) - (box.left(), box.top()) for shape, box in zip(shapes, self._boxes, strict=True)]
        if needs_detection:
            self._initial_offsets = offsets
        self._boxes = [
            self._dlib.translate_rect(box, self._dlib.point(*map(round, offset - initial_offset)))
            for box, offset, initial_offset in zip(self._boxes, offsets, self._initial_offsets, strict=True)
        ]
        return [shape[:IBUG_JAW_COUNT] for shape in shapes]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tracker", choices=["dlib", "mediapipe", "mediapipe-refined", "decode"])
    parser.add_argument("video")
    parser.add_argument("output", type=Path)
    parser.add_argument("--independent", action="store_true", help="detect in every frame")
    parser.add_argument("--max-faces", type=int, default=1, help="for MediaPipe; dlib reports every face")
    arguments = parser.parse_args()
    tracker = None
    if arguments.tracker == "dlib":
        tracker = DlibTracker(arguments.independent)
    elif arguments.tracker != "decode":
        tracker = MediaPipeTracker(arguments.independent, arguments.max_faces, arguments.tracker.endswith("refined"))
    with av.open(arguments.video) as container:
        frames = container.decode(video=0)
        jaws = [[jaw.tolist() for jaw in tracker.find_jaws(frame)] if tracker else [] for frame in frames]
    arguments.output.write_bytes(pickle.dumps(jaws))
