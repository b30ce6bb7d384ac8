"""Acne: detection scores, classification accuracy, false positives, and robustness to lighting and skin colour."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

import facestream
from tools.evaluate.skin_scoring import (
    analyse_labelled_photos,
    apply_gains,
    compute_acne_scores,
    simulate_lower_resolution,
    use_held_out_networks,
)
from tools.lesions import HAEMOGLOBIN, MELANIN, add_lesion
from tools.skin_datasets import read_skin_labels
from tools.tables import print_table

CHANNEL_GAINS = {
    "none": 1.0,
    "warmer light": (0.8, 1, 1.1),
    "cooler light": (1.2, 1, 0.87),
    "a quarter brighter": 1.25,
    "half as bright": 0.5,
    "darker skin, simulated": np.exp(-0.5 * MELANIN),
    "much darker skin, simulated": np.exp(-1.0 * MELANIN),
}
# The second spectrum of each kind follows the paper's matrix, and was not used in training.
SPECTRA = {
    "inflammatory": [HAEMOGLOBIN, np.array([0.48, 1, 0])],
    "hyperpigmentation": [MELANIN * 0.8, np.array([1.3, 0.8, 0.65])],
}
CLIPS = ("portrait_720p.mp4", "family_720p.mp4", "phone_glasses.mp4")
_LABELLED_EYE_DISTANCE = 190


def compute_scores(labels: list[dict], skins: list[facestream.Skin]) -> dict[str, float]:
    centres = [[(lesion.x, lesion.y) for lesion in skin.lesions if lesion.kind == "inflammatory"] for skin in skins]
    return compute_acne_scores(labels, centres)


def evaluate_simulated_lesions(data: Path, weights_directory: Path | None, method: str) -> list[list]:
    """Return detection and classification rates for lesions of one pigment plus up to 20% of the other."""
    rng, rows = np.random.default_rng(0), []
    smooth = [label for label in read_skin_labels(data, "wrinkles") if label["kind"] == "smooth"]
    for kind, other_kind in zip(SPECTRA, reversed(SPECTRA), strict=True):
        outcomes = []
        for label in smooth * 4:
            intensities = cv2.imread(str(data / label["path"])).astype(float)
            centres = np.array([70, 150, 230]) + 1j * rng.uniform(50, 100, 3)
            for centre in centres:
                main_spectrum, other_spectrum = (SPECTRA[name][rng.integers(2)] for name in (kind, other_kind))
                densities = (main_spectrum + rng.uniform(0, 0.2) * other_spectrum) * rng.uniform(0.15, 0.4)
                add_lesion(rng, intensities, centre, rng.uniform(4, 10), densities)
            with use_held_out_networks(weights_directory, label["fold"]):
                lesions = facestream.analyse_skin(
                    apply_gains(intensities, 1), close_up=True, wrinkles=False, method=method
                ).lesions
            outcomes += [
                [lesion.kind for lesion in lesions if abs(complex(lesion.x, lesion.y) - centre) < 8]
                for centre in centres
            ]
        found = [kinds[0] for kinds in outcomes if kinds]
        rows.append([method, kind, 100 * len(found) / len(outcomes), 100 * found.count(kind) / len(found)])
    return rows


def print_report(data: Path, weights_directory: Path | None) -> None:
    analyse_photos = partial(analyse_labelled_photos, data, weights_directory=weights_directory, wrinkles=False)
    sets = {name: read_skin_labels(data, name) for name in ("acne/faces", "acne/close-ups")}
    rows = [
        [name, method, *compute_scores(labels, analyse_photos(labels, method=method)).values()]
        for name, labels in sets.items()
        for method in ("default", "paper")
    ]
    faces = sets["acne/faces"]
    skins = analyse_photos(faces, faces=True)
    analysed_percent = 100 * np.mean([skin.acne_status == "ok" for skin in skins])
    rows.append(
        [
            f"acne/faces without --crop, {analysed_percent:.0f}% analysed",
            "default",
            *compute_scores(faces, skins).values(),
        ]
    )
    print_table(["photos", "method", "f1", "precision", "recall"], rows, decimals=3)

    rows = evaluate_simulated_lesions(data, weights_directory, "default")
    rows += evaluate_simulated_lesions(data, weights_directory, "paper")
    print_table(["method", "simulated", "found %", "right kind, % of those"], rows, decimals=0)

    clear_skins = {"foreheads": analyse_photos(read_skin_labels(data, "wrinkles"))}
    for name in CLIPS:
        results = facestream.track(data / "clips" / name, acne=True, max_faces=4, keyframe_every=1)
        clear_skins[name] = [keyframe.skin for result in results for keyframe in result.keyframes]
    counts = {
        name: [len(skin.lesions) for skin in skins if skin.acne_status == "ok"] for name, skins in clear_skins.items()
    }
    rows = [
        [name, len(lesion_counts), float(np.mean(lesion_counts)) if lesion_counts else ""]
        for name, lesion_counts in counts.items()
    ]
    print_table(["clear skin", "ok results", "lesions in each"], rows)

    face_subset = faces[::2]
    transforms = {name: partial(apply_gains, gains=gains) for name, gains in CHANNEL_GAINS.items()}
    for size in (96, 80, 64, 48, 32):
        transforms[f"{size} pixels between the eyes"] = partial(
            simulate_lower_resolution, scale=size / _LABELLED_EYE_DISTANCE
        )
    rows = []
    for name, transform in transforms.items():
        skins = analyse_photos(face_subset, transform=transform)
        kinds = [lesion.kind for skin in skins for lesion in skin.lesions]
        rows.append(
            [
                name,
                *(kinds.count(kind) / len(face_subset) for kind in SPECTRA),
                compute_scores(face_subset, skins)["f1"],
            ]
        )
    print_table(["change", "inflammatory in each", "pigmented in each", "f1"], rows)
