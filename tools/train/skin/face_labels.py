"""Derives labels for wrinkles and for visible skin from a face's landmarks and colours."""

import cv2
import numpy as np

from facestream.detection import ibug
from facestream.detection.landmarks import load_mean_shape
from facestream.geometry import SimilarityTransform, pairs_to_points
from facestream.skin.maps import compute_optical_density
from facestream.skin.regions import LabelPainter, append_forehead_arc
from tools.train.skin.ridges import compute_coherence, compute_ridge_strength, select_box_curves, select_curves

# Model-labelled: the numbers of the lined portraits with each attribute.
GLASSES = {340, 382, 405, 446, 486, 492, 502, 626, 714, 717, 917}
BEARDS = {61, 63, 114, 189, 232, 376, 411, 503, 521, 581, 624, 650, 666, 670, 672, 699, 708, 716, 774, 806, 845, 853}
BEARDS |= {917, 1047, 1050}
MOUSTACHES = BEARDS | {80, 335, 397, 410, 412, 717, 768, 795, 873, 1046, 1052, 1053}
_OPPONENT_MATRIX = np.array([[0, 0, 1], [0, 1, -1], [1, -1, 0]], np.float32)  # darkness, redness, yellowness


class FaceZones:
    """Masks of the parts of a face, in an image of `shape` with `landmarks` in its pixels."""

    def __init__(self, shape: tuple[int, int], landmarks: np.ndarray) -> None:
        self.transform = load_mean_shape().fit_transform(landmarks)
        self._shape, points = shape, self.transform.inverse_transform_points(landmarks)
        self.points, outline = points, append_forehead_arc(points[ibug.JAW], points)
        self.face, self.head = self.paint_zone(outline), self.paint_zone(outline, 0.14)
        self.interior = self.paint_zone(outline, -0.08)
        self.below_brows = self.paint_zone(np.r_[points[ibug.JAW], points[26:16:-1]], -0.06)
        self.lower_forehead = self.paint_zone(np.r_[points[17:27], points[25:17:-1] - 0.6j]) & self.interior
        self.neck = self.paint_zone(np.r_[points[0] - 0.35 - 0.4j, points[16] + 0.35 - 0.4j, 1.5 + 4j, -1.5 + 4j])
        self.eyes = self.paint_zone(points[ibug.EYE_R], 0.035) | self.paint_zone(points[ibug.EYE_L], 0.035)
        self.lids = self.paint_zone(np.r_[points[18:22], points[39:35:-1]])
        self.lids |= self.paint_zone(np.r_[points[22:26], points[45:41:-1]])
        self.brows = self.paint_line(points[ibug.BROW_R] + 0.02j, 0.06) | self.paint_line(
            points[ibug.BROW_L] + 0.02j, 0.06
        )
        self.lips = self.paint_zone(points[ibug.OUTER_LIPS], 0.025)
        self.nose = self.paint_zone(
            np.r_[
                points[28] - 0.1,
                points[28] + 0.1,
                points[35] + 0.07 - 0.15j,
                points[35:30:-1],
                points[31] - 0.07 - 0.15j,
            ],
            0.045,
        )
        self.features = self.eyes | self.brows | self.lips | self.paint_line(points[ibug.NOSTRILS] - 0.04j, 0.05)
        self.moustache = self.paint_zone([points[48] - 0.05, points[31], points[35], points[54] + 0.05], 0.04)
        self.beard = self.paint_zone(
            np.r_[points[1:16], points[54] + 0.25 - 0.1j, points[33], points[48] - 0.25 - 0.1j], 0.03
        )
        self.glasses = self.paint_zone([points[0] - 0.3j, points[16] - 0.3j, points[16] + 0.5j, points[0] + 0.5j], 0.05)
        self.folds = self.paint_line([points[31] - 0.13 - 0.12j, points[48] - 0.12, points[48] - 0.08 + 0.25j], 0.13)
        self.folds |= self.paint_line([points[35] + 0.13 - 0.12j, points[54] + 0.12, points[54] + 0.08 + 0.25j], 0.13)

    def _create_painter(self) -> LabelPainter:
        return LabelPainter(
            self._shape, SimilarityTransform(-self.transform.origin / self.transform.axis, 1 / self.transform.axis)
        )

    def paint_zone(self, polygon, margin: float = 0) -> np.ndarray:
        """Return the mask of `polygon`, grown by `margin`. Both are in the mean shape's coordinates."""
        painter = self._create_painter()
        painter.fill_polygon(polygon, 1)
        painter.draw_polyline(polygon, abs(margin), int(margin >= 0), closed=True)
        return painter.pixels > 0

    def paint_line(self, points, radius: float) -> np.ndarray:
        painter = self._create_painter()
        painter.draw_polyline(points, radius, 1)
        return painter.pixels > 0


def label_skin(image: np.ndarray, zones: FaceZones, wears_mask: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return the mask of skin, and the mask of the pixels where position and colour agree on that label."""
    blur = 0.012 * zones.transform.scale
    colours = cv2.GaussianBlur(cv2.transform(compute_optical_density(image), _OPPONENT_MATRIX), (0, 0), blur)
    reference = zones.lower_forehead | zones.lids if wears_mask else zones.below_brows & ~zones.beard
    reference = reference & ~zones.features
    if not reference.any():
        return reference, reference
    colours -= np.median(colours[reference], axis=0)
    is_similar = cv2.inRange(colours, (-0.7, -0.15, -0.13), (0.45, 0.2, 0.14)) > 0
    is_different = cv2.inRange(colours, (-9, -0.24, -0.22), (0.85, 0.4, 0.3)) == 0
    is_covered = cv2.inRange(colours, (-9, -0.24, -0.22), (1.5, 9, 9)) == 0
    skin = (
        zones.below_brows & ~is_covered | zones.lower_forehead & ~is_different | zones.interior & is_similar
    ) & ~zones.features
    if np.ptp(image[::8, ::8], axis=2).mean() < 6:  # colour cannot separate grey hair from skin
        skin &= zones.below_brows | zones.lower_forehead
    other = is_different & ~zones.below_brows | ~zones.head & ~zones.neck | ~zones.face & is_covered
    other |= zones.below_brows & is_covered & (wears_mask | zones.beard & (colours[..., 0] > 1))
    skin |= (
        zones.neck
        & zones.head
        & is_similar
        & ~zones.face
        & (colours[..., 0] > -0.2)
        & cv2.dilate(np.uint8(zones.beard), None, iterations=3).view(bool)
    )
    other = other & ~skin & ~zones.features | cv2.erode(
        np.uint8(zones.eyes | zones.lips), None, iterations=round(4 * blur)
    ).view(bool)
    is_highlight = zones.interior & (colours[..., 0] < 0) & (colours[..., 1] > -0.3) & ~zones.below_brows
    return skin, skin | other & ~is_highlight


def label_wrinkles(
    image: np.ndarray, zones: FaceZones, boxes: dict[str, list[np.ndarray]], number: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mask of a lined face's wrinkles, and the mask of the pixels whose label is known.

    `boxes` holds polygons by kind. They cover only some of the wrinkles, so strong ridges elsewhere on the face are
    wrinkles too, and weak ones are unknown.
    """
    densities = compute_optical_density(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
    strength, tangents = compute_ridge_strength(densities)
    features = zones.features | zones.lids | zones.nose | zones.paint_zone(zones.points[ibug.OUTER_LIPS] + 0.05j, 0.02)
    features |= zones.paint_line(zones.points[[39, 39]], 0.09) | zones.paint_line(zones.points[[42, 42]], 0.09)
    facial_hair = zones.moustache & (number in MOUSTACHES) | zones.beard & ~zones.folds & (number in BEARDS)
    texture = np.median(strength[(strength > 0) & zones.below_brows & ~features & ~facial_hair])
    high = max(0.045, 2.1 * texture)
    rims = np.zeros_like(features)
    if number in GLASSES:
        rims = select_curves(strength * zones.glasses, 0.075, 0.13, 20)
        rims = cv2.dilate(np.uint8(rims), np.ones((9, 9), np.uint8)) > 0
    excluded = features | facial_hair | rims
    is_trusted = (zones.below_brows | zones.lower_forehead) & zones.interior & ~excluded
    is_trusted &= ~(zones.glasses & (number in GLASSES))
    coherent_strength = strength * (compute_coherence(strength, tangents) > 0.55)
    lines = select_curves(coherent_strength * is_trusted, 0.6 * high, high, 18)
    y, x = np.indices(densities.shape)
    positions = zones.transform.inverse_transform_points(x + 1j * y)
    eye_offsets = positions - np.where(positions.real < zones.points[27].real, *zones.points[[37, 44]]) - 0.04j
    fold_directions = np.where(positions.real < zones.points[33].real, -0.5 + 0.87j, 0.5 + 0.87j)
    directions = {"forehead": 1, "crows_feet": eye_offsets / (abs(eye_offsets) + 1e-9), "folds": fold_directions}
    for kind, polygons in boxes.items():
        alignment = abs((tangents * np.conj(directions[kind])).real) if kind in directions else 1
        aligned_strength = coherent_strength * np.clip(2.5 * alignment - 1, 0, 1) * (zones.head & ~excluded)
        for polygon in polygons:
            lines |= select_box_curves(
                aligned_strength, zones.paint_zone(zones.transform.inverse_transform_points(polygon))
            )

    def dilate_mask(mask: np.ndarray, width: int) -> np.ndarray:
        return cv2.dilate(np.uint8(mask), np.ones((width, width), np.uint8)) > 0

    weak_ridges = select_curves(strength, 0.5 * high, 0.65 * high, 14) & ~dilate_mask(lines, 5)
    is_upper_head = zones.head & ~zones.face & ~zones.neck | zones.interior
    is_unknown = (
        dilate_mask(weak_ridges, 7) & ~excluded & (is_upper_head | zones.neck & ~zones.head & (number not in BEARDS))
    )
    return lines, ~is_unknown | dilate_mask(lines, 7)


def convert_box_to_polygon(box: list[float]) -> np.ndarray:
    left, top, right, bottom = box
    return pairs_to_points([[left, top], [right, top], [right, bottom], [left, bottom]])
