"""Finds the wrinkles of an aligned patch, and assigns each to a region."""

import cmath
import math
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import cv2
import numpy as np

from facestream.config import SkinMethod, SkinOptions
from facestream.geometry import Pixels, Points, SimilarityTransform, pairs_to_points
from facestream.skin.maps import compute_optical_density
from facestream.skin.patches import extract_patch
from facestream.skin.regions import FACE_EYE_DISTANCE, REGION_LABELS, REGION_NAMES, AlignedSkinPatch
from facestream.skin.wrinkles import find

# The paper's method needs the expected direction, in degrees clockwise from horizontal.
_PAPER_DIRECTIONS = {"forehead": 0, "between_brows": 90, "beside_eye_r": 0, "beside_eye_l": 0, "crop": 0}
_PAPER_DIRECTIONS |= {"under_eye_r": -10, "under_eye_l": 10, "beside_mouth_r": -60, "beside_mouth_l": 60}
WRINKLE_REGIONS: dict[SkinMethod, set[str]] = {
    "default": REGION_LABELS.keys() - {"nose", "jaw_r", "jaw_l"},
    "paper": set(_PAPER_DIRECTIONS),
}
_WIDTH_FACTORS = {"beside_mouth_r": 1.8, "beside_mouth_l": 1.8}  # relative to forehead wrinkles
_MAX_CONTRAST = 0.6  # a line of higher contrast is a hair or the frame of glasses
_MARGIN = 12  # pixels of context around a region
_MIN_PART_LENGTH = 16  # pixels; a shorter part of a wrinkle is not split off into its own region


class PatchWrinkle(NamedTuple):
    """A wrinkle in pixels of `AlignedSkinPatch.image`."""

    points: Points
    region: str
    contrast: float


def measure_wrinkles(aligned: AlignedSkinPatch, is_close_up: bool, options: SkinOptions) -> list[PatchWrinkle]:
    grey = np.asarray(cv2.cvtColor(aligned.image, cv2.COLOR_BGR2GRAY), np.uint8)
    is_searched = np.isin(np.arange(256), [REGION_LABELS[name] for name in WRINKLE_REGIONS[options.method]])
    regions = (aligned.regions * is_searched[aligned.regions]).repeat(2, axis=0).repeat(2, axis=1)
    spacing = 1 if is_close_up else FACE_EYE_DISTANCE / find.PAPER_EYE_DISTANCE
    if options.method == "paper" and not is_close_up:
        parts = list(_search_each_region(grey, regions, spacing, options))
    else:
        chains = find.find_wrinkles(grey, regions, options.method, options.sensitivity, is_close_up)
        parts = [part for points in chains for part in split_by_region(points, regions)]
    densities = compute_optical_density(grey)
    wrinkles = [
        PatchWrinkle(points, name, find.measure_contrast(densities, points, spacing * _WIDTH_FACTORS.get(name, 1)))
        for name, points in parts
    ]
    return [wrinkle for wrinkle in wrinkles if options.method == "paper" or wrinkle.contrast < _MAX_CONTRAST]


def split_by_region(points: Points, regions: Pixels) -> list[tuple[str, Points]]:
    """Split a polyline where it enters another region, and return each part with the name of its region."""
    midpoints, lengths = np.rint((points[1:] + points[:-1]) / 2), abs(np.diff(points))
    labels = regions[midpoints.imag.astype(int), midpoints.real.astype(int)]
    runs = [(label, list(indices)) for label, indices in groupby(range(len(labels)), labels.__getitem__) if label]
    if not runs:
        return []
    min_length = min(_MIN_PART_LENGTH, max(lengths[indices].sum() for _, indices in runs))
    long_runs = [(label, indices[0]) for label, indices in runs if lengths[indices].sum() >= min_length]
    first_runs = [next(group) for _, group in groupby(long_runs, lambda run: run[0])]
    starts = [0, *(start for _, start in first_runs[1:]), len(labels)]
    return [(REGION_NAMES[label], points[starts[i] : starts[i + 1] + 1]) for i, (label, _) in enumerate(first_runs)]


def _search_each_region(
    grey: Pixels, regions: Pixels, spacing: float, options: SkinOptions
) -> Iterator[tuple[str, Points]]:
    """Run the paper's method on each region, rotated so that its expected wrinkles are horizontal."""
    for name, direction in _PAPER_DIRECTIONS.items():
        region_mask = (regions == REGION_LABELS[name]).view(np.uint8)
        if region_mask.any():
            axis = cmath.rect(_WIDTH_FACTORS.get(name, 1) * spacing, math.radians(direction))
            transform, shape = _compute_bounding_patch(region_mask, axis)
            skin_mask = extract_patch(region_mask, transform, shape, smooth=False)
            for points in find.find_wrinkles(
                extract_patch(grey, transform, shape), skin_mask, "paper", options.sensitivity
            ):
                yield name, transform.transform_points(points)


def _compute_bounding_patch(mask: Pixels, axis: complex) -> tuple[SimilarityTransform, tuple[int, int]]:
    """Return the transform and shape of the patch that contains `mask` and whose x step is `axis`."""
    points = pairs_to_points(cv2.convexHull(cv2.findNonZero(mask))) / axis
    corner = complex(points.real.min(), points.imag.min()) - _MARGIN * (1 + 1j)
    height, width = (int(np.ptp(part)) + 2 * _MARGIN for part in (points.imag, points.real))
    return SimilarityTransform(corner * axis, axis), (height, width)
