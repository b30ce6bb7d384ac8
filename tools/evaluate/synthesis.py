"""Face PSNR, bit rate and speed of synthesis from frame 0."""

import json
import time
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

import facestream
from facestream.geometry import pairs_to_points, points_to_pairs
from facestream.synthesis.assignment import FaceAssigner
from facestream.synthesis.bitstream import compute_bit_rate, decode_landmarks, encode_landmarks
from facestream.synthesis.synthesizer import Synthesizer
from tools.tables import print_table

CLIP_SETS = {
    "Akiyo and three GRID clips": ("akiyo_cif.mp4", "grid_brbk7n.mpg", "grid_lbax4n.mpg", "grid_swiz3n.mpg"),
    "four other clips": ("talking_face.mp4", "carphone_qcif.mp4", "mother_daughter_cif.mp4", "head_turns.mp4"),
}
FRAME_COUNT = 75
STEPS = (None, 1.0, 1.5, 2.0, 4.0)


def build_face_mask(label: dict, shape: tuple[int, ...]) -> np.ndarray:
    """Return the convex hull of the labelled jaw and an arc that reaches one eye-mouth distance above the eyes."""
    eye_r, eye_l, mouth = (complex(*label[key]) for key in ("eye_r", "eye_l", "mouth"))
    origin = (eye_r + eye_l) / 2
    arc = origin + np.array([-0.9, -0.55, 0, 0.55, 0.9]) * (eye_l - eye_r)
    arc -= np.array([0.5, 0.85, 1, 0.85, 0.5]) * (mouth - origin)
    hull = cv2.convexHull(np.int32(np.r_[label["jaw"], points_to_pairs(arc)].round()))
    return cv2.fillConvexPoly(np.zeros(shape, np.uint8), hull, 1) > 0


def read_planes(path: Path) -> tuple[list[list[np.ndarray]], Fraction]:
    """Return the Y, U and V planes of the first frames, and the frame rate."""
    with av.open(path) as container:
        packed = [frame.to_ndarray(format="yuv420p") for frame in islice(container.decode(video=0), FRAME_COUNT)]
        height, frame_rate = len(packed[0]) * 2 // 3, container.streams.video[0].guessed_rate
    return [[frame[:height], *frame[height:].reshape(2, height // 2, -1)] for frame in packed], frame_rate


def evaluate_clip(path: Path) -> list[tuple[float, float, float, float]]:
    """Return, for each step: kbit/s, face PSNR, its gain over repeating frame 0, and frames per CPU second."""
    frames, frame_rate = read_planes(path)
    labels = json.loads(path.with_name("reference.json").read_text())[path.name]["faces"]
    labels = [label for label in labels if 0 < label["frame"] < len(frames)]
    masks = [(label["frame"], build_face_mask(label, frames[0][0].shape)) for label in labels]

    def compute_psnr(outputs: list[list[np.ndarray]]) -> float:
        errors = [((outputs[i][0][mask].astype(float) - frames[i][0][mask]) ** 2).mean() for i, mask in masks]
        return 10 * np.log10(255**2 / np.mean(errors))

    results = islice(facestream.track(path, max_faces=8), len(frames))
    faces = [{face.id: pairs_to_points(face.landmarks) for face in result.faces} for result in results]
    assigner = FaceAssigner(faces[0])
    tracked, rows = [assigner.assign_faces(frame_faces) for frame_faces in faces], []
    for step in STEPS:
        reference, landmarks, bit_rate = assigner.reference_landmarks, tracked, np.nan
        if step:
            bitstream = encode_landmarks(reference, tracked, step=step, frame_rate=frame_rate)
            _, reference, landmarks = decode_landmarks(bitstream)
            bit_rate = compute_bit_rate(bitstream, len(frames), frame_rate)
        synthesizer = Synthesizer(frames[0], reference)
        synthesizer.render_frame(reference)  # loads the kernel
        start = time.process_time()
        outputs = [synthesizer.render_frame(frame_landmarks) for frame_landmarks in landmarks]
        speed, psnr = len(outputs) / (time.process_time() - start), compute_psnr(outputs)
        rows.append((bit_rate, psnr, psnr - compute_psnr(frames[:1] * len(frames)), speed))
    return rows


def print_report(data_directory: Path) -> None:
    cv2.setNumThreads(1)
    for name, clips in CLIP_SETS.items():
        figures = np.array([evaluate_clip(data_directory / "clips" / clip) for clip in clips])
        columns = zip(STEPS, figures[..., 0].max(axis=0), figures.mean(axis=0), strict=True)
        print(name)
        headings = ["step px", "highest kbit/s", "mean kbit/s", "face PSNR dB", "gain dB", "frames a second"]
        print_table(headings, [[step or "unquantised", max_rate, *means] for step, max_rate, means in columns])
