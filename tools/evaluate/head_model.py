"""Accuracy and speed of the head fit and of the openness measures."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import facestream
from facestream.coding.face_animation import compute_fap_values
from facestream.detection.alignment import fit_face_transform
from facestream.detection.head_pose import estimate_head_pose, load_pose_weights
from facestream.detection.landmarks import load_mean_shape
from facestream.geometry import Points, pairs_to_points
from facestream.head_model.camera import Camera, HeadPose
from facestream.head_model.eyelids import LOWER_EYELID_LANDMARKS, UPPER_EYELID_LANDMARKS, compute_gap_ratios
from facestream.head_model.fit import HeadFit, HeadFitter
from facestream.head_model.model import IDENTITY_COUNT, LANDMARK_COUNT, load_head_model
from facestream.head_model.openness import measure_openness
from facestream.head_model.residuals import compute_turn
from tools.datasets import IBUG_SETS, read_labels
from tools.tables import print_table

CAMERA = Camera.from_picture_size(352, 288)
NOISE_PX = 0.3
YAWS, PITCHES, PORTRAIT_PITCHES = (0, 15, 30, 45, 60, 75, 90), (-30, 0, 30), (-20, -10, 0, 10, 20)
EYE_HEADINGS = ("near eye", "far eye", "near blink weight", "far blink weight", "near eyelid FAP", "far eyelid FAP")


class PosedFace(NamedTuple):
    """A photo of Pointing'04: open eyes and a closed mouth. The angles are those that the person was told to face."""

    person: str
    yaw: int
    pitch: int
    landmarks: Points
    camera: Camera


def create_expression(**weights: float) -> np.ndarray:
    return np.array([weights.get(name, 0.0) for name in load_head_model().expression_names])


def create_head(yaw_deg=0.0, pitch_deg=0.0, roll_deg=0.0, *, identity=None, **weights: float) -> HeadFit:
    """Return a head half a metre in front of the camera. `weights` are expression weights by name."""
    pose = HeadPose(*np.radians([yaw_deg, pitch_deg, roll_deg]), 0.0, -30.0, 500.0)
    return HeadFit(pose, create_expression(**weights), np.zeros(IDENTITY_COUNT) if identity is None else identity)


def project_landmarks(head: HeadFit, camera: Camera = CAMERA) -> Points:
    """Return the landmarks of a known head, as the training labels would have them.

    The jaw's far side is the outline of the mesh at each landmark's height, and the eyelid gaps narrow with the yaw.
    """
    model = load_head_model()
    vertices = model.compute_vertices(head.identity, head.expression)
    vertices[:LANDMARK_COUNT] += model.landmark_offsets
    projected = camera.project_points(head.pose.transform_points(vertices))
    landmarks, outward = projected[:LANDMARK_COUNT].copy(), np.sign(head.pose.yaw) * np.exp(1j * head.pose.roll)
    for index in range(9, 17) if head.pose.yaw > 0 else range(8) if head.pose.yaw < 0 else ():
        row = projected[model.outline_candidates[index]]
        landmarks[index] = row[(row / outward).real.argmax()]
    upper, lower = list(UPPER_EYELID_LANDMARKS), list(LOWER_EYELID_LANDMARKS)
    ratios = np.repeat(compute_gap_ratios(compute_turn(np.array(head.pose))), 2)
    landmarks[upper] = landmarks[lower] + ratios * (landmarks[upper] - landmarks[lower])
    return landmarks


def evaluate_projections(max_yaw_deg: float) -> list[float]:
    """Return mean absolute errors on noisy projections of 20 random people, who turn, nod, talk and blink."""
    rng, errors, names = np.random.default_rng(0), [], load_head_model().expression_names
    jaw_index, blink_index = names.index("jaw_open"), names.index("eye_blink_left")
    for _ in range(20):
        identity, fitter = rng.normal(size=IDENTITY_COUNT), HeadFitter(CAMERA)
        for phase in np.linspace(0, 2 * np.pi, 60):
            angles = max_yaw_deg * np.sin(phase), 15 * np.sin(2 * phase), 10 * np.sin(3 * phase)
            jaw_open, blink = max(0.7 * np.sin(5 * phase), 0), max(4 * np.sin(4 * phase) - 3, 0)
            head = create_head(
                *angles, identity=identity, jaw_open=jaw_open, eye_blink_left=blink, eye_blink_right=blink
            )
            landmarks = project_landmarks(head) + pairs_to_points(rng.normal(0, NOISE_PX, (LANDMARK_COUNT, 2)))
            fit = fitter.fit_frame(landmarks)
            difference, weights = np.subtract(fit.pose, head.pose), fit.expression - head.expression
            openness_error = measure_openness(landmarks, *angles[:2])[0] - jaw_open
            errors.append(
                [*np.degrees(difference[:3]), difference[5], *weights[[jaw_index, blink_index]], openness_error]
            )
    return np.abs(errors).mean(axis=0).tolist()


def read_labelled_poses(data_directory: Path) -> list[PosedFace]:
    """Return the training labels of Pointing'04. The photos are crops, so the camera is assumed to aim at the face."""
    faces = []
    for label in read_labels(data_directory, "faces/train/pool"):
        if "yaw" in label:
            landmarks, person = pairs_to_points(label["points"]), label["image"].split("_")[1][:8]
            camera = Camera(landmarks.mean(), 10 * np.ptp(landmarks.imag))
            faces.append(PosedFace(person, label["yaw"], label["pitch"], landmarks, camera))
    return faces


def predict_poses(data_directory: Path) -> list[PosedFace]:
    """Return the landmarks that the networks find in the test photos of Pointing'04."""
    tracker, faces = facestream.Tracker(independent=True, max_faces=1), []
    for label in read_labels(data_directory, "poses"):
        image = cv2.imread(str(data_directory / label["path"]))
        camera = Camera.from_picture_size(*image.shape[1::-1])
        for face in tracker.update(image):
            landmarks = pairs_to_points(face.landmarks)
            faces.append(PosedFace(str(label["person"]), label["yaw"], label["pitch"], landmarks, camera))
    return faces


def estimate_pose(landmarks: Points) -> tuple[float, float]:
    """Return the yaw and the pitch in degrees, as the tracker estimates them."""
    transform = fit_face_transform(landmarks, load_mean_shape().pseudoinverse)
    return estimate_head_pose(landmarks, *transform, load_pose_weights())


def measure_posed_face(face: PosedFace) -> tuple[float, float, float]:
    return measure_openness(face.landmarks, *estimate_pose(face.landmarks))


def evaluate_closed_mouths(faces: Iterable[PosedFace]) -> list[float]:
    """Return the 95th percentile of jaw_open, and the mean yaw error of the fit, up to 45 degrees of yaw."""
    faces = [face for face in faces if abs(face.yaw) <= 45]
    fitted_yaws = np.degrees([HeadFitter(face.camera).fit_frame(face.landmarks).pose.yaw for face in faces])
    jaw_values = [measure_posed_face(face)[0] for face in faces]
    return [np.percentile(jaw_values, 95), abs(fitted_yaws - [face.yaw for face in faces]).mean()]


def evaluate_open_eyes(faces: Sequence[PosedFace], yaws: Sequence[int], pitches: Sequence[int]) -> list[float]:
    """Return the medians of `EYE_HEADINGS` over the faces at these absolute `yaws` and `pitches`.

    Each person's identity is fitted to their level photos up to 15 degrees of yaw.
    """
    fitters, identities = defaultdict(lambda: HeadFitter(Camera(0j, 1.0))), {}
    for face in faces:
        if abs(face.yaw) <= 15 and face.pitch == 0:
            landmarks = face.camera.normalize_points(face.landmarks)
            identities[face.person] = fitters[face.person].fit_frame(landmarks).identity
    blink_indices = [load_head_model().expression_names.index(f"eye_blink_{side}") for side in ("right", "left")]
    values = []
    for face in faces:
        if abs(face.yaw) in yaws and face.pitch in pitches:
            fit = HeadFitter(face.camera, identity=identities[face.person]).fit_frame(face.landmarks)
            fap_values = compute_fap_values(fit)
            pairs = measure_posed_face(face)[1:], fit.expression[blink_indices], (fap_values[20], fap_values[19])
            values.append(np.array(pairs)[:, :: -1 if face.yaw < 0 else 1].ravel())
    medians = np.median(values, axis=0)
    return [*medians[:4], *map(round, medians[4:])]


def evaluate_portrait_eyes(data_directory: Path) -> list[float]:
    """Return the median eye value of iBUG's labels within 5 degrees of each of `PORTRAIT_PITCHES`."""
    values = defaultdict(list)
    for name in IBUG_SETS:
        for label in read_labels(data_directory, f"faces/train/{name}"):
            yaw, pitch = estimate_pose(landmarks := pairs_to_points(label["points"]))
            values[round(pitch, -1)] += measure_openness(landmarks, yaw, pitch)[1:]
    return [np.median(values[pitch]) for pitch in PORTRAIT_PITCHES]


def evaluate_clip(path: Path) -> list[float]:
    """Return the highest jaw_open, the lowest eye_r_open, and the CPU microseconds of the openness and of the fit."""
    results = list(facestream.track(path, max_faces=1))
    faces = [face for result in results for face in result.faces]
    fitter = HeadFitter(Camera.from_picture_size(*results[0].image.shape[1::-1]))
    points = [(pairs_to_points(face.landmarks), pairs_to_points(face.contour.points())) for face in faces]
    fitter.fit_frame(*points[0])  # loads the kernels
    start = time.process_time()
    values = [measure_openness(pair[0], face.yaw, face.pitch) for pair, face in zip(points, faces, strict=True)]
    middle = time.process_time()
    for pair in points:
        fitter.fit_frame(*pair)
    durations = np.diff([start, middle, time.process_time()]) * 1e6 / len(faces)
    return [np.max(values, axis=0)[0], np.min(values, axis=0)[1], *durations]


def print_report(data_directory: Path) -> None:
    headings = ["yaw up to", "yaw", "pitch", "roll", "z mm", "jaw weight", "blink weight", "jaw_open"]
    print_table(headings, [[yaw, *evaluate_projections(yaw)] for yaw in (15, 45, 75)])
    test_faces = predict_poses(data_directory)
    print_table(["jaw_open, 95th percentile", "yaw error"], [evaluate_closed_mouths(test_faces)])
    for name, faces in ("test photos", test_faces), ("training labels", read_labelled_poses(data_directory)):
        rows = [[f"yaw {yaw}", *evaluate_open_eyes(faces, [yaw], [0])] for yaw in YAWS]
        rows += [[f"pitch {pitch}", *evaluate_open_eyes(faces, YAWS[:3], [pitch])] for pitch in PITCHES]
        print_table([name, *EYE_HEADINGS], rows)
    print_table(["pitch", *map(str, PORTRAIT_PITCHES)], [["iBUG's eyes", *evaluate_portrait_eyes(data_directory)]])
    rows = [[clip, *evaluate_clip(data_directory / "clips" / clip)] for clip in ("akiyo_cif.mp4", "open_jaw.mp4")]
    print_table(["clip", "highest jaw_open", "lowest eye_r_open", "openness us", "fit us"], rows)
