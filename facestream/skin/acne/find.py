"""Lesion detection in a skin patch: candidate segmentation by either method, shape test and classification."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from facestream.config import DEFAULT_SENSITIVITY, SkinMethod
from facestream.geometry import Floats, Pixels, Points, pairs_to_points
from facestream.results.skin import LesionKind
from facestream.skin.acne.chromophores import Chromophores
from facestream.skin.acne.field import classify_pixels
from facestream.skin.acne.peaks import KnownLesion, Peak, select_peaks

Mask = NDArray[np.bool_]

PATCH_EYE_DISTANCE = 96  # eye distance in pixels for which the lengths below are defined
_MAX_RADIUS = 12  # pixels from a lesion's peak to its boundary
_MIN_AREA = 4
_PAPER_CLASS_COUNTS = range(2, 6)
_Y, _X = np.mgrid[-_MAX_RADIUS : _MAX_RADIUS + 1, -_MAX_RADIUS : _MAX_RADIUS + 1]
_DISTANCE = np.hypot(_X, _Y).astype(np.float32)


class PatchLesion(NamedTuple):
    """A lesion in patch pixels."""

    centre: complex
    outline: Points
    area: float
    kind: LesionKind


class _Candidates(NamedTuple):
    components: NDArray[np.int32]  # connected-component label of each pixel, or 0
    boxes: list[tuple[slice, slice]]  # bounding box of each component, starting with label 1
    redness: Floats  # positive in inflammatory lesions
    peaks: Sequence[Peak] = ()  # the centre of each component; without them, its centroid is used


def find_lesions(
    image: Pixels,
    chromophores: Chromophores,
    skin_mask: Mask,
    method: SkinMethod = "default",
    sensitivity: float = DEFAULT_SENSITIVITY,
    known_lesions: Sequence[KnownLesion] | None = None,
) -> list[PatchLesion]:
    """Find the lesions whose centres lie in `skin_mask`.

    Parameters
    ----------
    image : ndarray of uint8, shape (2 * height, 2 * width, 3)
        The BGR patch at twice its resolution.
    chromophores : Chromophores
        Those of the patch, which is scaled to PATCH_EYE_DISTANCE.
    skin_mask : ndarray of bool, shape (height, width)
    method, sensitivity
        As for `analyse_skin`.
    known_lesions : sequence of KnownLesion, optional
        Those of earlier keyframes, in patch pixels, as for `select_peaks`.

    Returns
    -------
    list of PatchLesion
        Points are x + iy in patch pixels, and areas are in square patch pixels.

    Examples
    --------
    >>> lesions = find_lesions(image, compute_chromophores(patch), np.ones(patch.shape[:2], bool))
    """
    if not skin_mask.any():
        return []
    if method == "paper":
        lesions = _extract_lesions(_segment_with_paper_method(chromophores, skin_mask))
        return [lesion for lesion in lesions if skin_mask[round(lesion.centre.imag), round(lesion.centre.real)]]
    peaks = select_peaks(image, skin_mask, sensitivity, known_lesions)
    return list(_extract_lesions(_segment_around_peaks(chromophores, peaks)))


def _segment_with_paper_method(chromophores: Chromophores, skin_mask: Mask) -> _Candidates:
    """Select the class with the highest melanin + haemoglobin, each standardised over `skin_mask`."""
    melanin, haemoglobin = (
        (plane - plane[skin_mask].mean()) / (plane[skin_mask].std() + 1e-3) for plane in chromophores
    )
    labels = classify_pixels(melanin + haemoglobin, skin_mask, _PAPER_CLASS_COUNTS)
    acne_mask = labels == max(labels.max(), 1)
    _, components, statistics, _ = cv2.connectedComponentsWithStats(acne_mask.view(np.uint8))
    boxes = [np.s_[top : top + height, left : left + width] for left, top, width, height, _ in statistics[1:]]
    redness = haemoglobin - melanin
    return _Candidates(np.asarray(components, np.int32), boxes, redness - redness[skin_mask & ~acne_mask].mean())


def _segment_around_peaks(chromophores: Chromophores, peaks: Sequence[Peak]) -> _Candidates:
    """Segment a lesion around each of `peaks`, with the field on peak-normalised pigment."""
    melanin, haemoglobin = chromophores
    pigment = cv2.GaussianBlur(melanin + 3 * haemoglobin, (0, 0), 1)  # equalises the rows of the matrix
    evidence = np.zeros_like(pigment)
    redness = np.zeros(pigment.shape, np.float32)
    nearest_distance = np.full_like(pigment, _MAX_RADIUS)
    peak_labels, boxes = np.zeros(pigment.shape, np.int32), []
    for component, (y, x, kind) in enumerate(peaks, 1):
        box = np.s_[max(y - _MAX_RADIUS, 0) : y + _MAX_RADIUS + 1, max(x - _MAX_RADIUS, 0) : x + _MAX_RADIUS + 1]
        window = pigment[box]
        distance = _DISTANCE[max(_MAX_RADIUS - y, 0) :, max(_MAX_RADIUS - x, 0) :][: len(window), : window.shape[1]]
        rim, is_nearest = distance > min(_MAX_RADIUS - 4, 0.7 * distance.max()), distance < nearest_distance[box]
        baseline = np.median(window[rim])
        boxes.append(box)
        relative_height = (window - baseline) / max(window[distance < 2.5].max() - baseline, 0.03)
        # Fades to 0 at _MAX_RADIUS, and is 1 at the peak so that a pustule's pale centre is included.
        strength = np.maximum(
            np.clip(relative_height, 0, 1) ** 1.2 * np.minimum((_MAX_RADIUS - distance) / 7, 1), 1.4 - distance / 2.5
        )
        evidence[box][is_nearest] = np.minimum(strength[is_nearest], 1)
        nearest_distance[box][is_nearest] = distance[is_nearest]
        peak_labels[box][is_nearest] = component
        redness[box][is_nearest] = 1 if kind == "inflammatory" else -1
    acne_mask = classify_pixels(np.asarray(evidence, np.float32), peak_labels > 0, [2]) == 1
    components = np.zeros_like(peak_labels)
    for component, (box, (y, x, _)) in enumerate(zip(boxes, peaks, strict=True), 1):
        window_components = cv2.connectedComponents(
            ((peak_labels[box] == component) & acne_mask[box]).view(np.uint8), connectivity=4
        )[1]
        if peak_component := window_components[y - box[0].start, x - box[1].start]:
            components[box][window_components == peak_component] = component
    return _Candidates(components, boxes, redness, peaks)


def _extract_lesions(candidates: _Candidates) -> Iterator[PatchLesion]:
    for component, box in enumerate(candidates.boxes, 1):
        mask = (candidates.components[box] == component).astype(np.uint8)
        outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        if not outlines:
            continue
        outline = outlines[0]
        # Filled, so that a pustule's ring of red passes the shape test.
        filled = cv2.drawContours(np.zeros_like(mask), [outline], 0, 1, cv2.FILLED) > 0
        y, x = np.nonzero(filled)
        # The shape test of section 4.3: reject a component whose centroid lies outside it.
        if len(x) >= _MIN_AREA and len(outline) > 2 and filled[round(y.mean()), round(x.mean())]:
            corner, centre = complex(box[1].start, box[0].start), complex(x.mean(), y.mean())
            radial_offsets = pairs_to_points(outline[:, 0]) - centre
            radial_offsets += 0.5 * np.exp(1j * np.angle(radial_offsets))  # from pixel centres to pixel edges
            kind: LesionKind = "inflammatory" if candidates.redness[box][filled].mean() >= 0 else "hyperpigmentation"
            peak = candidates.peaks[component - 1] if candidates.peaks else None
            position = complex(peak.x, peak.y) if peak else corner + centre
            yield PatchLesion(position, corner + centre + radial_offsets, len(x), kind)
