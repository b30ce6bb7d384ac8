"""Accuracy on labelled photos: overall, per subset, under degradations, and against confidence."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from scipy.stats import spearmanr

import facestream
from facestream.contour import learned
from facestream.contour.model import B_V, C_V
from facestream.geometry import SimilarityTransform, pairs_to_points, points_to_pairs
from facestream.tracking.tracker import CONTOUR_METHODS
from tools.evaluate.photos import FACE_SIZES, Still, StillResult, evaluate_stills, read_stills
from tools.evaluate.scoring import FAILURE_THRESHOLD, MISS_THRESHOLD, compute_signed_distances, fit_contour_to_label
from tools.synthetic_video import add_noise, warp_image
from tools.tables import print_table

METRIC_NAMES = ("faces", "found %", "error", "wrong %")


def compute_metrics(results: list[StillResult]) -> list:
    errors = np.array([result.error for result in results])
    return [
        len(errors),
        100 * np.mean(errors < MISS_THRESHOLD),
        errors[errors < MISS_THRESHOLD].mean(),
        100 * np.mean(errors > FAILURE_THRESHOLD),
    ]


def evaluate_prior_only(stills: list[Still]) -> list[StillResult]:
    estimator = partial(learned.estimate_contour, likelihood_weight=0.0)
    with patch.dict(CONTOUR_METHODS, learned=CONTOUR_METHODS["learned"]._replace(estimate_contour=estimator)):
        return evaluate_stills(stills)


def compute_point_errors(results: list[StillResult]) -> list[float]:
    """Return mean errors: eyes and mouth in % of the eye distance; a, b/c and d/e in pixels from the best fit.

    The last value is the distance of b and c from the labelled line, which excludes their tangential error.
    """
    rows = []
    for (_, truth, _), face, error in results:
        if error < MISS_THRESHOLD:
            anchor_errors = 100 * abs(pairs_to_points([face.eye_r, face.eye_l, face.mouth]) - truth.anchors)
            end_point_errors = abs(
                pairs_to_points(face.contour.end_points() - fit_contour_to_label(truth).end_points())
            )
            normal_error = abs(
                compute_signed_distances(pairs_to_points(face.contour.end_points()[1:3]), truth.interpolate_jaw())
            ).mean()
            anchor_errors /= truth.frame.eye_distance
            rows.append(
                [
                    anchor_errors[:2].mean(),
                    anchor_errors[2],
                    end_point_errors[0],
                    end_point_errors[1:3].mean(),
                    end_point_errors[3:].mean(),
                    normal_error,
                ]
            )
    return np.mean(rows, axis=0).tolist()


def extract_face_patch(still: Still) -> np.ndarray:
    axes, size, _ = still.truth.frame
    corner = axes.transform_points(size * (-0.8 + 0j))
    return warp_image(
        still.image, SimilarityTransform(-corner * 20 / size / axes.axis, 20 / size / axes.axis), (32, 30)
    ).mean(2)


def estimate_yaw(still: Still) -> float:
    """Estimate the absolute yaw in degrees, from the offset of the eyes between the ends of the jaw."""
    right, left = still.truth.frame.axes.inverse_transform_points(still.truth.jaw[[0, -1]]).real
    return np.degrees(np.arctan(abs(left + right) / (left - right)))


def compute_lighting_asymmetry(still: Still) -> float:
    """Return the absolute log ratio of the mean intensities of the two halves of the face."""
    return abs(np.log(np.divide(*(half.mean() + 1 for half in np.hsplit(extract_face_patch(still), 2)))))


SUBSET_FILTERS: dict[str, Callable[[Still], bool]] = {
    **{f"{size} px between the eyes": lambda still, size=size: still.size == size for size in FACE_SIZES},
    "turned under 10°": lambda still: estimate_yaw(still) < 10,
    "turned 10° to 20°": lambda still: 10 <= estimate_yaw(still) < 20,
    "turned over 20°": lambda still: estimate_yaw(still) >= 20,
    "dark in the picture (mean level under 110)": lambda still: extract_face_patch(still).mean() < 110,
    "bright (over 170)": lambda still: extract_face_patch(still).mean() > 170,
    "lit from one side (by 30%)": lambda still: compute_lighting_asymmetry(still) > np.log(1.3),
}


def rotate_still(still: Still, degrees: float) -> Still:
    rotation = np.exp(1j * np.radians(degrees))
    transform = SimilarityTransform(still.truth.anchors[2] * (1 - rotation), rotation)
    return Still(
        warp_image(still.image, transform, still.image.shape[1::-1]), still.truth.apply_transform(transform), still.size
    )


def downscale_still(still: Still, scale: float) -> Still:
    image = cv2.resize(still.image, None, None, scale, scale, cv2.INTER_AREA)
    return Still(
        image, still.truth.apply_transform(SimilarityTransform((scale - 1) * (0.5 + 0.5j), scale)), still.size * scale
    )


def compress_still(still: Still) -> Still:
    return still._replace(image=cv2.imdecode(cv2.imencode(".jpg", still.image, [cv2.IMWRITE_JPEG_QUALITY, 15])[1], 1))


DEGRADATIONS: dict[str, Callable[[Still], Still]] = {
    "rolled to 30°": lambda still: rotate_still(still, 30 - np.angle(still.truth.frame.axes.axis, deg=True)),
    "shrunk to QCIF": lambda still: downscale_still(still, 0.5),
    "shrunk to 13 px between the eyes": lambda still: downscale_still(still, 13 / still.truth.frame.eye_distance),
    "a fifth of the light, with noise": lambda still: still._replace(
        image=add_noise(still.image / 5, np.random.default_rng(0), 2)
    ),
    "JPEG at quality 15": compress_still,
}


def write_contact_sheet(results: list[StillResult], path: Path) -> None:
    """Write the 24 results with the largest errors as one image, with the labels in red."""
    tiles = []
    for (image, truth, size), face, error in sorted(results, key=lambda result: -result.error)[:24]:
        transform = SimilarityTransform(120 + 130j - truth.anchors[2] * 60 / size, 60 / size)
        tile = warp_image(facestream.draw(image, [face] if face else []), transform, (240, 240))
        for point in points_to_pairs(transform.transform_points(truth.jaw)).round().astype(int).tolist():
            cv2.circle(tile, point, 2, (0, 0, 255), -1)
        caption = f"{error:.1f}  conf {face.confidence:.2f}" if face else "missed"
        tiles.append(cv2.putText(tile, caption, (4, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (0, 255, 255)))
    cv2.imwrite(str(path), np.vstack([np.hstack(tiles[first : first + 6]) for first in range(0, 24, 6)]))


def print_report(data_directory: Path, set_names: list[str], sheet_path: Path | None) -> None:
    stills = [still for name in set_names for still in read_stills(data_directory, name)]
    results, paper_results = evaluate_stills(stills), evaluate_stills(stills, "paper")
    methods = {"learned": results, "learned prior alone": evaluate_prior_only(stills), "paper": paper_results}
    print_table(["method", *METRIC_NAMES], [[name, *compute_metrics(subset)] for name, subset in methods.items()])
    print_table(
        ["method", "eyes %", "mouth %", "a px", "b, c px", "d, e px", "b, c across the line"],
        [["learned", *compute_point_errors(results)], ["paper", *compute_point_errors(paper_results)]],
    )
    subsets = {
        name: [result for result in results if is_member(result.still)] for name, is_member in SUBSET_FILTERS.items()
    }
    subsets |= {
        f"all, {name}": evaluate_stills(map(degrade_still, stills)) for name, degrade_still in DEGRADATIONS.items()
    }
    print_table(
        ["faces that are", *METRIC_NAMES],
        [[name, *compute_metrics(subset)] for name, subset in subsets.items() if subset],
    )

    confidence_error_pairs = np.array(
        sorted((result.face.confidence, result.error) for result in results if result.error < MISS_THRESHOLD)
    )
    rows = [
        [f"{subset[0, 0]:.2f} to {subset[-1, 0]:.2f}", subset[:, 1].mean()]
        for subset in np.array_split(confidence_error_pairs, 5)
    ]
    print_table(["confidence, in fifths", "error"], rows)
    print(f"Rank correlation of confidence and error: {spearmanr(confidence_error_pairs).statistic:.2f}")
    heights = [
        result.face.contour.parameters[[B_V, C_V]] / result.face.contour.frame.eye_mouth_distance
        for result in results
        if result.face
    ]
    print("Height of b and c over the mouth's, 5th, 50th and 95th percentile:", np.percentile(heights, [5, 50, 95]))
    if sheet_path:
        write_contact_sheet(results, sheet_path)
