"""Synthetic skin with known wrinkles and lesions."""

from functools import cache

import cv2
import numpy as np

from tests.scenes import create_face_transform, load_portrait
from tools.lesions import HAEMOGLOBIN, MELANIN, add_lesion
from tools.synthetic_video import warp_image

PIGMENTS = {"inflammatory": 0.3 * HAEMOGLOBIN, "hyperpigmentation": 0.27 * MELANIN}
IMAGE_SIZE = 560, 640
FACE_TRANSFORM = create_face_transform(280 + 350j, 150)
# In the portrait's own pixels.
CHEEK_R, CHEEK_L, FOREHEAD_LINE = 133 + 118j, 213 + 128j, (160 + 47j, 212 + 55j)


def create_plain_skin(shape=(140, 300)):
    texture = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 0.03, shape), (0, 0), 0.8)
    return np.array([140.0, 165.0, 210.0]) * np.exp(texture)[..., None]


def add_groove(intensities, start, end, width=1.6, depth=0.16):
    """Return a copy with a groove of Gaussian `width` in pixels and optical density `depth`, lit from above."""
    y, x = np.indices(intensities.shape[:2])
    local = (x + 1j * y - start) * abs(end - start) / (end - start)
    profile = np.exp(-((local.imag / width) ** 2) / 2) - 0.4 * np.exp(-((local.imag / width - 2.5) ** 2) / 4)
    return intensities * np.exp(-depth * profile * (local.real > 0) * (local.real < abs(end - start)))[..., None]


def add_lesions(intensities, lesions, radius=6):
    intensities = intensities.astype(float)
    for centre, kind in lesions.items():
        add_lesion(np.random.default_rng(0), intensities, centre, radius, PIGMENTS[kind])
    return intensities


def convert_to_uint8(intensities):
    return np.clip(intensities + 0.5, 0, 255).astype(np.uint8)


@cache
def create_marked_face():
    """Return the enlarged portrait with a wrinkle on the forehead and a lesion on each cheek."""
    intensities = warp_image(load_portrait(), FACE_TRANSFORM, IMAGE_SIZE)
    forehead_mask = cv2.GaussianBlur(
        cv2.ellipse(np.zeros(IMAGE_SIZE[::-1]), (303, 222), (100, 42), 9, 0, 360, 1, -1), (0, 0), 5
    )
    intensities = intensities + forehead_mask[..., None] * (
        create_plain_skin(IMAGE_SIZE[::-1]) * [1.25, 1.2, 1.08] - intensities
    )  # covers the hair
    intensities = add_groove(intensities, *map(FACE_TRANSFORM.transform_points, FOREHEAD_LINE), width=2)
    lesions = {
        FACE_TRANSFORM.transform_points(CHEEK_R): "inflammatory",
        FACE_TRANSFORM.transform_points(CHEEK_L): "hyperpigmentation",
    }
    return convert_to_uint8(add_lesions(intensities, lesions, radius=4.5))


def compute_distances_to_line(points, start, end):
    return abs(((points[:, 0] + 1j * points[:, 1] - start) * abs(end - start) / (end - start)).imag)
