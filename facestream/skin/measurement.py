"""Runs wrinkle and acne detection on an aligned patch, and converts the findings to a `Skin`."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from facestream.config import SkinOptions
from facestream.geometry import Floats, Points, SimilarityTransform, pairs_to_points, points_to_pairs
from facestream.imaging.luma import DisplayGeometry
from facestream.results import Face
from facestream.results.skin import AnalysisMethod, Lesion, RegionTotals, Skin, SkinStatus, Wrinkle
from facestream.skin.acne.chromophores import compute_chromophores
from facestream.skin.acne.find import find_lesions
from facestream.skin.acne.peaks import KnownLesion
from facestream.skin.quality import measure_quality
from facestream.skin.regions import FACE_EYE_DISTANCE, REGION_NAMES, AlignedSkinPatch
from facestream.skin.wrinkles.find import compute_polyline_length
from facestream.skin.wrinkles.measure import WRINKLE_REGIONS, measure_wrinkles

METHOD_VERSION = 3  # increase it with every change that can alter a result, the weights included
_MIN_CHANNEL_RANGE = 2  # mean range of the 8-bit BGR values below which an image counts as greyscale
_MIN_OUTLINE_AREA = 12  # pixels of the region labels


def create_empty_result(status: SkinStatus, options: SkinOptions, eye_distance: float | None = None) -> Skin:
    """Create an empty `Skin` with `status` for each enabled analysis, and "not_run" for the others."""
    method = AnalysisMethod(METHOD_VERSION, options.method, float(options.sensitivity))
    return Skin(
        status if options.wrinkles else "not_run", status if options.acne else "not_run", eye_distance, method=method
    )


def measure_patch(
    aligned: AlignedSkinPatch,
    face: Face | None,
    options: SkinOptions,
    geometry: DisplayGeometry,
    known_lesions: Sequence[KnownLesion] | None = None,
) -> Skin:
    """Measure the patch of `face`, or of a close-up if `face` is None.

    `known_lesions` are those of a video's earlier keyframes, in display pixels; None for a photo or a first keyframe.
    """
    skin = create_empty_result("ok", options, FACE_EYE_DISTANCE * aligned.transform.scale if face else None)
    skin.image_size = geometry.display_size
    skin.alignment_points = np.array([face.eye_r, face.eye_l, face.mouth]) if face else None
    image, region_transform = aligned.downscale_image(), aligned.region_transform
    pixel_length = aligned.transform.scale / (skin.eye_distance or 1)
    pixel_area = (2 * pixel_length) ** 2  # of the region labels

    def convert_to_display(points: Points, transform: SimilarityTransform = region_transform) -> Floats:
        return points_to_pairs(geometry.square_to_display(transform.transform_points(points)))

    if options.wrinkles:
        skin.wrinkles = [
            Wrinkle(
                convert_to_display(points, aligned.transform),
                region,
                compute_polyline_length(points) * pixel_length,
                contrast,
            )
            for points, region, contrast in measure_wrinkles(aligned, face is None, options)
        ]
    colours = image[::2, ::2][aligned.regions[::2, ::2] > 0]
    if options.acne and len(colours) and np.ptp(colours, axis=1).mean() < _MIN_CHANNEL_RANGE:
        skin.acne_status = "no_colour"
    if skin.acne_status == "ok":
        skin.melanin, skin.haemoglobin = chromophores = compute_chromophores(image)
        known_lesions = known_lesions and [
            KnownLesion(region_transform.inverse_transform_points(geometry.display_to_square(centre)), kind)
            for centre, kind in known_lesions
        ]
        lesions = find_lesions(
            aligned.image, chromophores, aligned.regions > 0, options.method, options.sensitivity, known_lesions
        )
        for index, (centre, outline, area, kind) in enumerate(lesions):
            (x, y), region = convert_to_display(np.array(centre)).tolist(), _find_nearest_region(aligned, centre)
            skin.lesions.append(Lesion(x, y, kind, region, area * pixel_area, convert_to_display(outline), index))
    skin.regions = {
        REGION_NAMES[label]: _compute_region_totals(skin, REGION_NAMES[label], pixel_count * pixel_area, options)
        for label, pixel_count in enumerate(np.bincount(aligned.regions.ravel()).tolist())
        if label and pixel_count
    }
    skin.examined_outlines = [
        convert_to_display(pairs_to_points(cv2.approxPolyDP(outline, 0.7, True)[:, 0]))
        for outline in cv2.findContours(aligned.regions, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        if cv2.contourArea(outline) >= _MIN_OUTLINE_AREA
    ]
    skin.quality = measure_quality(image, aligned.regions, face, geometry) if skin.regions else None
    return skin


def _find_nearest_region(aligned: AlignedSkinPatch, point: complex) -> str:
    """Return the name of the region at `point`, or of the nearest: a lesion can straddle the examined outline."""
    if not (label := aligned.regions[round(point.imag), round(point.real)]):
        y, x = np.nonzero(aligned.regions)
        nearest = abs(x + 1j * y - point).argmin()
        label = aligned.regions[y[nearest], x[nearest]]
    return REGION_NAMES[label]


def _compute_region_totals(skin: Skin, region: str, skin_area: float, options: SkinOptions) -> RegionTotals:
    count = length = contrast = inflammatory = pigmented = area = None
    if skin.wrinkle_status == "ok" and region in WRINKLE_REGIONS[options.method]:
        wrinkles = [wrinkle for wrinkle in skin.wrinkles if wrinkle.region == region]
        count, length = len(wrinkles), math.fsum(wrinkle.length for wrinkle in wrinkles)
        contrast = math.fsum(wrinkle.contrast * wrinkle.length / length for wrinkle in wrinkles)
    if skin.acne_status == "ok":
        lesions = [lesion for lesion in skin.lesions if lesion.region == region]
        inflammatory = sum(lesion.kind == "inflammatory" for lesion in lesions)
        pigmented, area = len(lesions) - inflammatory, math.fsum(lesion.area for lesion in lesions)
    return RegionTotals(skin_area, count, length, contrast, inflammatory, pigmented, area)
