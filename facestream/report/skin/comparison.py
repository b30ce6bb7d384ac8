"""Decides whether two skin results are comparable, and which of their differences exceed the repeatability."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np

from facestream.config import DEFAULT_SENSITIVITY
from facestream.results.skin import Skin
from facestream.skin.regions import FACE_EYE_DISTANCE
from facestream.skin.repeatability import compute_repeatability_limit, match_lesions

TOTAL_NAMES = ("wrinkle_length", "wrinkle_count", "inflammatory", "hyperpigmentation", "lesion_area")
WHOLE_FACE = ""  # in place of a region's name
MAX_MARK_COUNT = 400  # of each type in one result; more are neither drawn nor matched
_MAX_AREA_RATIO = 1.25  # between the visible areas of one region
_MAX_RESOLUTION_RATIO = 1.5

Obstacle = Literal["unknown_method", "other_method", "close_up", "quality", "resolution"]
Verdict = Literal["within", "exceeds", "unmeasured", "other_area"]


class TotalChange(NamedTuple):
    before: float
    after: float
    verdict: Verdict


class LesionChanges(NamedTuple):
    """Indices into `lesions`. An unmatched lesion on skin that the other result did not examine is `unexamined`."""

    healed: list[int]
    unexamined_before: list[int]
    new: list[int]
    unexamined_after: list[int]


def find_obstacle(before: Skin, after: Skin) -> Obstacle | None:
    """Return why a difference between two results says nothing about the skin, or None if they are comparable."""
    if before.method != after.method:
        return "other_method"
    if before.method is None:
        return "unknown_method"
    if not (before.eye_distance and after.eye_distance):
        return "close_up"
    if any(skin.quality is None or skin.quality.flags for skin in (before, after)):
        return "quality"
    low, high = sorted((before.eye_distance, after.eye_distance))
    return "resolution" if min(high, FACE_EYE_DISTANCE) > _MAX_RESOLUTION_RATIO * low else None


def compare_totals(before: Skin, after: Skin, total_name: str) -> dict[str, TotalChange]:
    """Compare one total of two comparable results, in each region where both have it.

    `WHOLE_FACE` is the sum over those regions whose visible area is similar in both.
    """
    has_limits = before.method and (before.method.name, before.method.sensitivity) == ("default", DEFAULT_SENSITIVITY)

    def classify_change(old: float, new: float) -> TotalChange:
        if not has_limits or min(old, new) < 0:
            return TotalChange(old, new, "unmeasured")
        is_exceeded = abs(new - old) > compute_repeatability_limit(total_name, old, new)
        return TotalChange(old, new, "exceeds" if is_exceeded else "within")

    changes = {}
    for name in filter(after.regions.__contains__, before.regions):
        old, new = getattr(before.regions[name], total_name), getattr(after.regions[name], total_name)
        if old is not None and new is not None:
            low, high = sorted((before.regions[name].skin_area, after.regions[name].skin_area))
            is_same_area = high <= _MAX_AREA_RATIO * low
            changes[name] = classify_change(old, new) if is_same_area else TotalChange(old, new, "other_area")
    if summands := [change[:2] for change in changes.values() if change.verdict != "other_area"]:
        changes[WHOLE_FACE] = classify_change(*map(math.fsum, zip(*summands, strict=True)))
    return changes


def compare_lesions(before: Skin, after: Skin, has_lasting_ids: bool) -> LesionChanges | None:
    """Find the unmatched lesions of two comparable results. Return None if either lacks what matching needs."""
    if not all(
        skin.acne_status == "ok" and has_alignment(skin) and len(skin.lesions) <= MAX_MARK_COUNT
        for skin in (before, after)
    ):
        return None
    if has_lasting_ids and all(lesion.id is not None for lesion in (*before.lesions, *after.lesions)):
        indices_by_id = {lesion.id: index for index, lesion in enumerate(after.lesions)}
        pairs = [(index, indices_by_id[old.id]) for index, old in enumerate(before.lesions) if old.id in indices_by_id]
    else:
        pairs = match_lesions(before, after)
    return LesionChanges(
        *_partition_unmatched(before, after, [old for old, _ in pairs]),
        *_partition_unmatched(after, before, [new for _, new in pairs]),
    )


def has_alignment(skin: Skin) -> bool:
    """Whether `skin.alignment_points` is a triangle with an area of at least one pixel."""
    points = skin.alignment_points
    return points is not None and len(points) == 3 and bool(abs(np.linalg.det(points[1:] - points[0])) >= 2)


def _partition_unmatched(skin: Skin, other: Skin, matched_indices: Sequence[int]) -> tuple[list[int], list[int]]:
    """Return the indices of the unmatched lesions of `skin` inside, and outside, the skin that `other` examined."""
    assert skin.alignment_points is not None and other.alignment_points is not None
    affine_matrix = np.linalg.solve(np.c_[skin.alignment_points, np.ones(3)], other.alignment_points)
    outlines = [outline.astype(np.float32) for outline in other.examined_outlines]
    inside_indices, outside_indices = list[int](), list[int]()
    for index in sorted(set(range(len(skin.lesions))) - set(matched_indices)):
        point = ((skin.lesions[index].x, skin.lesions[index].y, 1) @ affine_matrix).tolist()
        depth = sum(cv2.pointPolygonTest(outline, point, False) >= 0 for outline in outlines)  # even inside a hole
        (inside_indices if depth % 2 else outside_indices).append(index)
    return inside_indices, outside_indices
