"""Measures the conditions under which two images of the same skin give different results."""

from dataclasses import replace

import cv2
import numpy as np

from facestream.config import MIN_RELIABLE_CONFIDENCE
from facestream.detection.landmarks import load_mean_shape
from facestream.geometry import Pixels, Points, pairs_to_points
from facestream.imaging.luma import DisplayGeometry
from facestream.results import Face
from facestream.results.skin import ImageQuality, QualityFlag
from facestream.skin.maps import apply_triangle_blur

MIN_SHARPNESS = 0.7
MIN_EXPOSURE = 0.2
MAX_CLIPPED_FRACTION = 0.1
MAX_LIGHT_CONTRAST = 3.5  # stops
MAX_EXPRESSION = 0.5
MAX_POSE_ANGLE = 20.0  # degrees
_GAMMA = 2.2
_NEUTRAL_SMILE, _FULL_SMILE = 0.6, 0.85  # mouth width plus the lift of its corners
_NEUTRAL_BROWS, _RAISED_BROWS = 0.34, 0.58  # height above the eyes' corners, in eye distances


def measure_quality(image: Pixels, regions: Pixels, face: Face | None, geometry: DisplayGeometry) -> ImageQuality:
    """Measure a BGR patch with 96 pixels between the eyes. Its skin, where `regions` is nonzero, must not be empty."""
    is_skin, grey = regions > 0, cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(np.float32)
    blue, green, red = image[is_skin].T
    shading = apply_triangle_blur(grey * is_skin, 15)[is_skin] / apply_triangle_blur(np.float32(is_skin), 15)[is_skin]
    dark, bright = np.maximum(np.percentile(shading, (5, 95)), 0) + 4
    quality = ImageQuality(
        _measure_sharpness(grey, regions),
        float(np.median(np.maximum(np.maximum(blue, green), red))) / 255,
        float(np.mean((red >= 250) & (green >= 235))),
        _GAMMA * float(np.log2(bright / dark)),
    )
    conditions: dict[QualityFlag, bool] = {
        "blur": quality.sharpness < MIN_SHARPNESS,
        "underexposed": quality.exposure < MIN_EXPOSURE,
        "overexposed": quality.clipped_fraction > MAX_CLIPPED_FRACTION,
        "harsh_light": quality.light_contrast > MAX_LIGHT_CONTRAST,
    }
    if face:
        smile, brow_raise = measure_expression(geometry.display_to_square(pairs_to_points(face.landmarks)))
        quality = replace(quality, yaw=face.yaw, pitch=face.pitch, roll=face.roll, smile=smile, brow_raise=brow_raise)
        conditions |= {
            "smile": smile > MAX_EXPRESSION,
            "raised_brows": brow_raise > MAX_EXPRESSION,
            "turned": max(abs(face.yaw), abs(face.pitch)) > MAX_POSE_ANGLE,
            "uncertain_fit": face.confidence < MIN_RELIABLE_CONFIDENCE,
        }
    return replace(quality, flags=tuple(flag for flag, applies in conditions.items() if applies))


def _measure_sharpness(grey: np.ndarray, regions: Pixels) -> float:
    """Compare the strongest gradients with those of a blurred copy. Eyes and lips count, and noise hardly does."""
    hull = cv2.fillConvexPoly(np.zeros_like(regions), cv2.convexHull(cv2.findNonZero(regions)), 1) > 0
    fine, coarse = (  # not cv2.magnitude, whose rounding varies between calls with the same input
        np.percentile(np.hypot(cv2.Sobel(values, -1, 1, 0)[hull], cv2.Sobel(values, -1, 0, 1)[hull]), 99.5)
        for values in (grey, cv2.GaussianBlur(grey, (0, 0), 2))
    )
    return float(max((fine + 1) / (coarse + 1) - 1, 0))


def measure_expression(landmarks: Points) -> tuple[float, float]:
    """Return the smile and the brow raise, each about 0 when neutral and 1 when pronounced."""
    points = load_mean_shape().fit_transform(landmarks).inverse_transform_points(landmarks)
    mouth_width = abs(points[54] - points[48]) / abs(points[45] - points[36])
    corner_lift = (points[[51, 62]].mean() - points[[48, 54]].mean()).imag
    brow_height = (points[[36, 39, 42, 45]].mean() - points[[18, 19, 20, 23, 24, 25]].mean()).imag
    smile = (mouth_width + corner_lift - _NEUTRAL_SMILE) / (_FULL_SMILE - _NEUTRAL_SMILE)
    return float(smile), float((brow_height - _NEUTRAL_BROWS) / (_RAISED_BROWS - _NEUTRAL_BROWS))
