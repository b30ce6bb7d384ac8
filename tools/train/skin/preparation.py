"""Builds the archive of labelled photos from the data sets."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from facestream import Tracker
from facestream.detection.landmarks import load_mean_shape
from facestream.geometry import SimilarityTransform, pairs_to_points
from facestream.skin.acne.find import PATCH_EYE_DISTANCE
from facestream.skin.acne.peaks import predict_peaks
from facestream.skin.maps import compute_optical_density
from facestream.skin.patches import extract_patch
from tools.datasets import read_labels
from tools.skin_datasets import FOLD_COUNT, parse_portrait_number, read_skin_labels
from tools.train.skin import drawn_skin
from tools.train.skin.archive import FOCUS_POINT_COUNT, SKIN, LabelledPhoto, encode_masks, write_archive
from tools.train.skin.face_labels import (
    BEARDS,
    MOUSTACHES,
    FaceZones,
    convert_box_to_polygon,
    label_skin,
    label_wrinkles,
)

PORTRAIT_EYE_DISTANCE, FOREHEAD_EYE_DISTANCE, ACNE_EYE_DISTANCE, ADULT_EYE_DISTANCE = 176, 256, 190, 64
_MIN_PEAK_PROBABILITY = 0.07
SYNTHETIC_COUNT, OBJECT_COUNT = 800, 350
ADULT_COUNTS = {"helen": 200, "lfpw": 120, "muct": 100, "pool": 200}  # of the pool, FairFace: mostly darker skin


def _encode_jpeg(image: np.ndarray, quality: int) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def _choose_focus_points(rng: Generator, mask: np.ndarray, preferred: np.ndarray | tuple = ()) -> np.ndarray:
    """Choose points in `mask`, and replace half of them by points of `preferred` if there are any."""
    y, x = np.nonzero(mask if mask.any() else ~mask)
    points = rng.choice(x + 1j * y, FOCUS_POINT_COUNT)
    if len(preferred):
        points[::2] = rng.choice(preferred, FOCUS_POINT_COUNT // 2)
    return points


def _detect_landmarks(image: np.ndarray, min_confidence: float) -> np.ndarray | None:
    faces = Tracker(max_faces=1).update(image)
    return pairs_to_points(faces[0].landmarks) if faces and faces[0].confidence > min_confidence else None


def _align_face(
    image: np.ndarray, landmarks: np.ndarray, eye_distance: int
) -> tuple[np.ndarray, np.ndarray, FaceZones, SimilarityTransform]:
    """Return an upright patch, the mask of its pixels inside `image`, its zones, and its transform to `image`."""
    transform = load_mean_shape().fit_transform(landmarks)
    transform = transform.compose_with(SimilarityTransform(-1.55 - 1.55j, 1 / eye_distance))
    shape = round(3.8 * eye_distance), round(3.1 * eye_distance)
    is_inside = extract_patch(np.ones(image.shape[:2], np.uint8), transform, shape, smooth=False) > 0
    zones = FaceZones(shape, transform.inverse_transform_points(landmarks))
    return extract_patch(image, transform, shape), is_inside, zones, transform


def _prepare_portraits(rng: Generator, data: Path, is_lined: bool) -> Iterator[LabelledPhoto]:
    for label in read_skin_labels(data, "portraits"):
        image, number = cv2.imread(str(data / label["path"])), parse_portrait_number(label)
        if ("boxes" in label) != is_lined or (landmarks := _detect_landmarks(image, 0.3)) is None:
            continue
        patch, is_inside, zones, transform = _align_face(image, landmarks, PORTRAIT_EYE_DISTANCE)
        skin, is_skin_known = label_skin(patch, zones, wears_mask=not is_lined)
        lines, is_wrinkle_known, preferred = np.zeros_like(skin), ~zones.folds | ~skin, zones.points[36:48]
        preferred = zones.transform.transform_points(preferred)
        if is_lined:
            boxes = {
                kind: [transform.inverse_transform_points(convert_box_to_polygon(box)) for box in kind_boxes]
                for kind, kind_boxes in label["boxes"].items()
            }
            lines, is_wrinkle_known = label_wrinkles(patch, zones, boxes, number)
            preferred = np.array([polygon.mean() for polygons in boxes.values() for polygon in polygons])
            is_skin_known &= ~(zones.beard & (number in BEARDS) | zones.moustache & (number in MOUSTACHES))
        masks = encode_masks(lines, is_wrinkle_known & is_inside, skin, is_skin_known & is_inside)
        focus_points = _choose_focus_points(rng, zones.head & is_inside, preferred)
        yield LabelledPhoto(_encode_jpeg(patch, 94), masks, PORTRAIT_EYE_DISTANCE, label["fold"], focus_points)


def _prepare_acne_photos(rng: Generator, data: Path, directory: str) -> Iterator[LabelledPhoto]:
    for label in read_skin_labels(data, directory):
        image = cv2.imread(str(data / label["path"]))
        first, last = pairs_to_points(np.reshape(label["boxes"], (-1, 2, 2))).T
        centres, sizes = (first + last) / 2 - 0.5 - 0.5j, np.sqrt((last - first).real * (last - first).imag)
        near_lesions, empty = np.zeros(image.shape[:2], np.uint8), np.zeros(image.shape[:2], bool)
        for centre, size in zip(centres, sizes, strict=True):
            cv2.circle(near_lesions, (round(centre.real), round(centre.imag)), round(0.7 * size), 1, -1)
        skin, is_skin_known, is_wrinkle_known = near_lesions > 0, near_lesions > 0, empty
        if directory.endswith("faces") and (landmarks := _detect_landmarks(image, 0.55)) is not None:
            zones = FaceZones(image.shape[:2], landmarks)
            face_skin, is_known = label_skin(image, zones)
            skin, is_skin_known = skin | face_skin, is_skin_known | is_known
            # These people are young, but some have nasolabial folds, or lines under the eyes or on the neck.
            under_eyes = zones.paint_line(zones.points[[36, 41, 40]] + 0.13j, 0.08)
            under_eyes |= zones.paint_line(zones.points[[45, 46, 47]] + 0.13j, 0.08)
            is_wrinkle_known = ~(zones.folds & ~zones.features & ~zones.nose | under_eyes | zones.neck & ~zones.head)
        masks = encode_masks(empty, is_wrinkle_known, skin, is_skin_known)
        focus_points = _choose_focus_points(rng, skin, centres)
        encoded_image = (data / label["path"]).read_bytes()
        yield LabelledPhoto(encoded_image, masks, ACNE_EYE_DISTANCE, label["fold"], focus_points, centres, sizes)


def _prepare_adults(rng: Generator, data: Path) -> Iterator[LabelledPhoto]:
    """Few of these people have acne, so they are negative examples of lips, nostrils, stubble and glasses."""
    for name, count in ADULT_COUNTS.items():
        labels = read_labels(data, f"faces/train/{name}")
        labels = [label for label in labels if name != "pool" or label["image"].startswith("fairface")]
        for index, label in enumerate(rng.permutation(labels)[:count]):
            landmarks = pairs_to_points(label.get("points_68", label["points"]))
            patch, is_inside, zones, _ = _align_face(
                cv2.imread(str(data / label["path"])), landmarks, ADULT_EYE_DISTANCE
            )
            skin, is_known = label_skin(patch, zones)
            empty = np.zeros_like(skin)
            masks = encode_masks(empty, empty, skin & is_inside, is_known & is_inside)
            focus_points = _choose_focus_points(rng, zones.face & is_inside)
            yield LabelledPhoto(_encode_jpeg(patch, 88), masks, ADULT_EYE_DISTANCE, index % FOLD_COUNT, focus_points)


def _create_full_frame_photo(
    rng: Generator, encoded_image: bytes, lines: np.ndarray, is_skin: bool, eye_distance: float, fold: int
) -> LabelledPhoto:
    full = np.ones(lines.shape, bool)
    masks = encode_masks(lines, full, full & is_skin, full)
    return LabelledPhoto(encoded_image, masks, eye_distance, fold, _choose_focus_points(rng, full))


def _prepare_foreheads(rng: Generator, data: Path) -> Iterator[LabelledPhoto]:
    for label in read_skin_labels(data, "wrinkles"):
        lines = cv2.imread(str(data / "wrinkles" / label["curves"]), cv2.IMREAD_GRAYSCALE)
        encoded_image = (data / label["path"]).read_bytes()
        yield _create_full_frame_photo(rng, encoded_image, lines, True, FOREHEAD_EYE_DISTANCE, label["fold"])


def _prepare_synthetic_skin(rng: Generator, data: Path, object_paths: list[Path]) -> Iterator[LabelledPhoto]:
    def read_log_intensities(path: Path) -> np.ndarray:
        grey = cv2.resize(
            cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), drawn_skin.SHAPE[::-1], interpolation=cv2.INTER_CUBIC
        )
        return -compute_optical_density(grey)

    smooth = [label for label in read_skin_labels(data, "wrinkles") if label["kind"] == "smooth"]
    for index in range(SYNTHETIC_COUNT):
        background, fold = None, index % FOLD_COUNT
        if rng.random() < 0.4:
            label = rng.choice([label for label in smooth if label["fold"] == fold])
            background = read_log_intensities(data / label["path"])
        log_intensities, lines = drawn_skin.generate_patch(
            rng, background, read_log_intensities(rng.choice(object_paths))
        )
        grey = np.uint8(np.clip(267 * np.exp(log_intensities) - 11.5, 0, 255))
        yield _create_full_frame_photo(rng, _encode_jpeg(grey, 92), lines, True, FOREHEAD_EYE_DISTANCE, fold)


def _prepare_objects(rng: Generator, paths: list[Path]) -> Iterator[LabelledPhoto]:
    for index, path in enumerate(rng.permutation(paths)[:OBJECT_COUNT]):
        lines = np.zeros_like(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))
        yield _create_full_frame_photo(rng, path.read_bytes(), lines, False, 90, index % FOLD_COUNT)


def add_false_peaks(photo: LabelledPhoto) -> LabelledPhoto:
    """Store as lesion centres the acne network's peaks on a face without acne."""
    planes, scale = photo.decode_planes(2 * PATCH_EYE_DISTANCE), photo.eye_distance / PATCH_EYE_DISTANCE
    probabilities, is_peak, _ = predict_peaks(np.ascontiguousarray(planes[..., :3]))
    is_near_skin = cv2.dilate(cv2.resize(planes[..., SKIN], is_peak.shape[::-1]), None, iterations=6) > 0
    y, x = np.nonzero(is_peak & is_near_skin & (probabilities > _MIN_PEAK_PROBABILITY))
    centres = (x + 1j * y + 0.5 + 0.5j) * scale - 0.5 - 0.5j
    return photo._replace(lesion_centres=centres, lesion_sizes=np.full(len(x), 0.12 * photo.eye_distance))


def prepare_archive(data: Path, work_directory: Path) -> None:
    rng, object_paths = np.random.default_rng(0), sorted((data / "no_faces").glob("*.jpg"))
    sources = {
        "lined": map(add_false_peaks, _prepare_portraits(rng, data, is_lined=True)),
        "children": map(add_false_peaks, _prepare_portraits(rng, data, is_lined=False)),
        "acne_faces": _prepare_acne_photos(rng, data, "acne/faces"),
        "acne_close_ups": _prepare_acne_photos(rng, data, "acne/close-ups"),
        "adults": map(add_false_peaks, _prepare_adults(rng, data)),
        "foreheads": _prepare_foreheads(rng, data),
        "synthetic": _prepare_synthetic_skin(rng, data, object_paths),
        "objects": _prepare_objects(rng, object_paths),
    }
    write_archive(work_directory, {name: list(photos) for name, photos in sources.items()})
