"""Divides a face into regions, and segments its visible skin."""

from typing import NamedTuple

import cv2
import numpy as np

from facestream.detection import ibug
from facestream.detection.landmarks import load_mean_shape
from facestream.geometry import Floats, Pixels, Points, SimilarityTransform, pairs_to_points, points_to_pairs
from facestream.imaging.luma import DisplayGeometry
from facestream.results import Face
from facestream.skin.maps import apply_triangle_blur, compute_skin_features, predict_probabilities
from facestream.skin.patches import extract_patch

_SIDED_REGIONS = ("beside_eye", "under_eye", "beside_mouth", "cheek", "jaw")
_NAMES = ["forehead", "between_brows", *(f"{name}_{side}" for name in _SIDED_REGIONS for side in "rl")]
REGION_NAMES = dict(enumerate([*_NAMES, "nose", "upper_lip", "chin", "crop"], 1))
REGION_LABELS = {name: label for label, name in REGION_NAMES.items()}

FACE_EYE_DISTANCE = 192  # in pixels of a face's patch
# On a face, the threshold is this fraction of the amount by which the central regions' median exceeds the offset.
_SKIN_THRESHOLD_FRACTION, _SKIN_THRESHOLD_OFFSET = 0.8, 0.3
_PERIPHERY_PENALTY = 0.1  # added to the threshold at the outline of the forehead and the jaw
_PERIPHERY_WIDTH = 0.7  # in eye distances
_CENTRAL_LABELS = [REGION_LABELS[name] for name in ("between_brows", "under_eye_r", "under_eye_l", "nose")]
_PERIPHERAL_LABELS = [REGION_LABELS[name] for name in ("forehead", "jaw_r", "jaw_l")]
_MAX_CLOSE_UP_SIZE = 640  # pixels on the longer side; a larger close-up is downscaled to this size
_SKIN_NETWORK_SCALE = 0.5  # relative to the region labels
_FOREHEAD_HEIGHT = 1.1  # above the brows, in eye distances
_JAW_WIDTHS = (0.04, 0.3)  # of the band outside the contour, in eye distances: at the ear, and below it
_MARGIN = 0.12  # of context around the regions, in eye distances


class AlignedSkinPatch(NamedTuple):
    """An upright patch of skin at a known scale. Its region labels have half of its resolution."""

    image: Pixels  # BGR
    transform: SimilarityTransform  # maps patch pixels to image pixels
    regions: Pixels  # each pixel's value in REGION_LABELS, or 0 where no skin is visible

    @property
    def region_transform(self) -> SimilarityTransform:
        """Maps pixels of `regions` to image pixels."""
        return self.transform.compose_with(SimilarityTransform(0.5 + 0.5j, 2))

    def downscale_image(self) -> Pixels:
        """Return `image` at the resolution of `regions`."""
        return np.asarray(cv2.resize(self.image, self.regions.shape[::-1], interpolation=cv2.INTER_AREA), np.uint8)


def align_close_up(image: Pixels) -> AlignedSkinPatch:
    """Resample a whole close-up, and label all of it as skin."""
    spacing = max(max(image.shape[:2]) / _MAX_CLOSE_UP_SIZE, 1)
    rows, columns = (max(int(side / spacing / 2), 1) for side in image.shape[:2])
    transform = SimilarityTransform((spacing - 1) * (0.5 + 0.5j), complex(spacing))
    regions = np.full((rows, columns), REGION_LABELS["crop"], np.uint8)
    return AlignedSkinPatch(extract_patch(image, transform, (2 * rows, 2 * columns)), transform, regions)


def fit_face_transform(face: Face, geometry: DisplayGeometry) -> SimilarityTransform:
    """Return the transform from the mean shape to `face`, in square pixels."""
    return load_mean_shape().fit_transform(geometry.display_to_square(pairs_to_points(face.landmarks)))


def align_face(image: Pixels, face: Face, geometry: DisplayGeometry) -> AlignedSkinPatch:
    """Extract an upright face from an image with square pixels, and label its regions."""
    face_transform = fit_face_transform(face, geometry)
    landmarks, contour = (
        face_transform.inverse_transform_points(geometry.display_to_square(pairs_to_points(pairs)))
        for pairs in (face.landmarks, face.contour.points())
    )
    outline, jaw_outline = append_forehead_arc(contour, landmarks), _compute_jaw_outline(contour, landmarks)
    pairs = points_to_pairs(np.r_[outline, jaw_outline])
    low, high = pairs.min(axis=0) - _MARGIN, pairs.max(axis=0) + _MARGIN
    columns, rows = (8 * round(side * FACE_EYE_DISTANCE / 16) for side in (high - low).tolist())
    corner = complex(*(low + high) / 2) - complex(columns - 0.5, rows - 0.5) / FACE_EYE_DISTANCE
    transform = face_transform.compose_with(SimilarityTransform(corner, 1 / FACE_EYE_DISTANCE))
    label_transform = SimilarityTransform(corner + (0.5 + 0.5j) / FACE_EYE_DISTANCE, 2 / FACE_EYE_DISTANCE)
    regions = _paint_regions(LabelPainter((rows, columns), label_transform), landmarks, outline, jaw_outline)
    frame_painter, (height, width) = LabelPainter((rows, columns), label_transform), image.shape[:2]
    image_corners = np.array([0, width - 1, complex(width - 1, height - 1), (height - 1) * 1j])
    frame_painter.fill_polygon(face_transform.inverse_transform_points(image_corners), 1)
    patch = extract_patch(image, transform, (2 * rows, 2 * columns))
    return AlignedSkinPatch(patch, transform, regions * frame_painter.pixels)


def exclude_non_skin(aligned: AlignedSkinPatch, close_up_threshold: float = 0.5) -> AlignedSkinPatch:
    """Clear the region labels of hair, masks, glasses and the background."""
    image = aligned.downscale_image()
    probabilities = predict_probabilities("skin_mask", compute_skin_features, image, _SKIN_NETWORK_SCALE)
    probabilities, regions = apply_triangle_blur(probabilities, 5), aligned.regions
    if not (is_central := np.isin(regions, _CENTRAL_LABELS)).any():
        return aligned._replace(regions=regions * (probabilities > close_up_threshold))
    # The network is unsure in a grey or tinted photo, and then the landmarks count for more.
    certainty = max(float(np.median(probabilities[is_central])) - _SKIN_THRESHOLD_OFFSET, 0)
    depth = compute_hull_distances(regions) / (_PERIPHERY_WIDTH * FACE_EYE_DISTANCE / 2)
    penalty = _PERIPHERY_PENALTY * np.maximum(1 - depth, 0) * np.isin(regions, _PERIPHERAL_LABELS)
    return aligned._replace(regions=regions * (probabilities > _SKIN_THRESHOLD_FRACTION * certainty + penalty))


def compute_hull_distances(regions: Pixels) -> Floats:
    """Return each pixel's distance to the outside of the convex hull of the nonzero `regions`."""
    hull = np.zeros_like(regions)
    if regions.any():
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(regions)), 1)
    return np.asarray(cv2.distanceTransform(hull, cv2.DIST_L2, 3), np.float32)


def _compute_jaw_outline(contour: Points, landmarks: Points) -> Points:
    """Offset `contour` outwards: slightly beside the ears, and further below them."""
    tangents = np.gradient(contour)
    widths = np.interp(contour.imag - landmarks[33].imag, (-0.1, 0.6), _JAW_WIDTHS)
    return np.asarray(contour + 1j * widths * tangents / np.maximum(abs(tangents), 1e-9))


def append_forehead_arc(contour: Points, landmarks: Points) -> Points:
    left, right, top = contour[0], contour[-1], landmarks[17:27].imag.mean() - _FOREHEAD_HEIGHT
    semicircle = np.exp(-1j * np.linspace(0, np.pi, 24))
    superellipse = np.sign(semicircle.real) * abs(semicircle.real) ** 0.8 - 1j * abs(semicircle.imag) ** 0.8
    middle = (left + right) / 2
    return np.r_[contour, middle + (right - middle) * superellipse.real + 1j * (middle.imag - top) * superellipse.imag]


class LabelPainter:
    """Paints region labels into an image; coordinates and radii are in eye distances."""

    def __init__(self, shape: tuple[int, int], patch_transform: SimilarityTransform) -> None:
        self.pixels, self._transform = np.zeros(shape, np.uint8), patch_transform

    def _to_fixed_point(self, points: Points | list[complex]) -> list[np.ndarray]:
        return [
            np.rint(16 * points_to_pairs(self._transform.inverse_transform_points(np.asarray(points)))).astype(np.int32)
        ]

    def fill_polygon(self, points: Points | list[complex], label: int) -> None:
        cv2.fillPoly(self.pixels, self._to_fixed_point(points), label, shift=4)

    def draw_polyline(self, points: Points, radius: float, label: int, closed: bool = False) -> None:
        thickness = max(round(2 * radius / self._transform.scale), 1)
        cv2.polylines(self.pixels, self._to_fixed_point(points), closed, label, thickness, shift=4)

    def erase_polyline(self, points: Points, radius: float, closed: bool = False) -> None:
        self.draw_polyline(points, radius, 0, closed)


def _paint_regions(painter: LabelPainter, landmarks: Points, outline: Points, jaw_outline: Points) -> Pixels:
    painter.fill_polygon(outline, 1)
    painter.erase_polyline(outline, 0.03, closed=True)  # so that the silhouette is not detected as a wrinkle
    is_face = painter.pixels > 0
    chin_index = int(abs(jaw_outline - landmarks[8]).argmin())
    painter.fill_polygon(np.r_[jaw_outline[: chin_index + 1], landmarks[27]], REGION_LABELS["jaw_r"])
    painter.fill_polygon(np.r_[jaw_outline[chin_index:], landmarks[27]], REGION_LABELS["jaw_l"])
    jaw_labels = painter.pixels * (painter.pixels > 1)
    for side, outward, side_landmarks in (("r", -1, landmarks), ("l", 1, landmarks[ibug.MIRROR_INDICES])):
        # The indices are those of the right side; they are mirrored for the left.
        inner_eye = side_landmarks[39]
        outer_eye = side_landmarks[36]
        lid = side_landmarks[40:42].mean()
        nose_wing = side_landmarks[31]
        mouth_corner = side_landmarks[48]
        painter.fill_polygon(
            [
                landmarks[27] - 3j,
                landmarks[27],
                landmarks[33],
                landmarks[8],
                landmarks[8] + 1j,
                4 * outward + 4j,
                4 * outward - 3j,
            ],
            REGION_LABELS[f"cheek_{side}"],
        )
        temple = [
            outer_eye - 0.25j,
            outer_eye + 0.5 * outward - 0.3j,
            outer_eye + 0.5 * outward + 0.35j,
            outer_eye + 0.25j,
        ]
        painter.fill_polygon(temple, REGION_LABELS[f"beside_eye_{side}"])
        painter.fill_polygon(
            [inner_eye, outer_eye, outer_eye + 0.36j, lid + 0.36j, inner_eye + 0.25j],
            REGION_LABELS[f"under_eye_{side}"],
        )
        fold = [
            nose_wing + 0.14 * outward - 0.2j,
            nose_wing + 0.34 * outward - 0.2j,
            mouth_corner + 0.36 * outward - 0.1j,
            mouth_corner + 0.3 * outward + 0.3j,
        ]
        painter.fill_polygon(
            [*fold, mouth_corner + 0.3j, mouth_corner, nose_wing + 0.1 * outward], REGION_LABELS[f"beside_mouth_{side}"]
        )
    painter.fill_polygon(
        [landmarks[48], landmarks[31] - 0.1, landmarks[35] + 0.1, landmarks[54]], REGION_LABELS["upper_lip"]
    )
    painter.fill_polygon(
        [
            landmarks[48],
            landmarks[54],
            landmarks[54] + 0.3j,
            landmarks[10] + 1j,
            landmarks[6] + 1j,
            landmarks[48] + 0.3j,
        ],
        REGION_LABELS["chin"],
    )
    nose = [
        landmarks[27] - 0.14,
        landmarks[27] + 0.14,
        landmarks[35] + 0.14 - 0.2j,
        landmarks[35] + 0.12,
        landmarks[33],
        landmarks[31] - 0.12,
        landmarks[31] - 0.14 - 0.2j,
    ]
    painter.fill_polygon(nose, REGION_LABELS["nose"])
    painter.fill_polygon(
        [landmarks[17] - 3, *landmarks[17:27], landmarks[26] + 3, 4 - 3j, -4 - 3j], REGION_LABELS["forehead"]
    )
    painter.fill_polygon(
        [
            landmarks[21] - 0.08 - 0.24j,
            landmarks[22] + 0.08 - 0.24j,
            landmarks[27] + 0.16 + 0.12j,
            landmarks[27] - 0.16 + 0.12j,
        ],
        REGION_LABELS["between_brows"],
    )
    for brow, eye in ((ibug.BROW_R, ibug.EYE_R), (ibug.BROW_L, ibug.EYE_L)):
        painter.fill_polygon(
            np.r_[landmarks[brow], landmarks[eye][3::-1]], 0
        )  # exclude the upper eyelid and its crease
        painter.erase_polyline(landmarks[brow][1:4] + 0.02j, 0.09)
        painter.erase_polyline(landmarks[brow], 0.05)
    for part, radius in ((ibug.EYE_R, 0.05), (ibug.EYE_L, 0.05), (ibug.OUTER_LIPS, 0.035)):
        painter.fill_polygon(landmarks[part], 0)
        painter.erase_polyline(landmarks[part], radius, closed=True)
    painter.erase_polyline(landmarks[ibug.NOSTRILS] - 0.04j, 0.06)
    return np.where(is_face, painter.pixels, jaw_labels * (painter.pixels > 0))
