"""Synthetic frames with ground truth, derived from the first frame of the demo clip."""

from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np

from facestream import Contour
from facestream.geometry import SimilarityTransform, pairs_to_points
from tools.evaluate.scoring import GroundTruth, compute_contour_error, compute_signed_distances
from tools.synthetic_video import CIF, warp_image

REPOSITORY_ROOT = Path(__file__).parent.parent
DEMO_CLIP = REPOSITORY_ROOT / "videos/astronaut_cif.mp4"

# Model-labelled from an enlarged view of the frame, without the tracker.
GROUND_TRUTH = GroundTruth(
    jaw=np.array([115, 113, 112.5, 114, 122, 135, 149, 166, 185, 203, 218, 229, 235, 241, 243])
    + 1j * np.array([88, 108, 130, 151, 168, 182, 194, 198, 195, 187, 174, 158, 139, 118, 102]),
    anchors=pairs_to_points([(148, 83.5), (209.5, 94), (171, 143)]),
)
EYE_DISTANCE = GROUND_TRUTH.frame.eye_distance
FACE_CENTRE = GROUND_TRUTH.anchors.mean()


@cache
def load_portrait():
    """Return the first frame of the demo clip, as read-only BGR."""
    with av.open(DEMO_CLIP) as container:
        image = next(container.decode(video=0)).to_ndarray(format="bgr24")
    image.flags.writeable = False
    return image


def create_face_transform(centre, eye_distance=36, degrees=0):
    """Return the transform that maps the portrait's face to `centre`, with this eye distance and added roll."""
    axis = eye_distance / EYE_DISTANCE * np.exp(1j * np.radians(degrees))
    return SimilarityTransform(centre - axis * FACE_CENTRE, axis)


def create_background(size=CIF, seed=0):
    """Return a smooth random BGR image without a face."""
    coarse_noise = np.random.default_rng(seed).integers(40, 220, (12, 15, 3), np.uint8)
    return cv2.resize(coarse_noise, size, interpolation=cv2.INTER_CUBIC)


def paste_head(background, transform, photo=None):
    """Return a copy of `background` with the head and neck of `photo` (default: the portrait) at `transform`."""
    photo = load_portrait() if photo is None else photo
    size, mask = background.shape[1::-1], np.zeros(photo.shape, np.uint8)
    cv2.ellipse(mask, (round(FACE_CENTRE.real), round(FACE_CENTRE.imag)), (92, 112), 0, 0, 360, (255, 255, 255), -1)
    if transform.scale < 0.7:
        photo = cv2.GaussianBlur(photo, (0, 0), 0.4 / transform.scale)
    return np.where(warp_image(mask, transform, size) > 127, warp_image(photo, transform, size), background)


def compute_face_error(face, transform):
    """Return the contour error against the transformed ground truth, in % of the eye distance."""
    return compute_contour_error(face.contour, GROUND_TRUTH.apply_transform(transform))


def compute_curve_distance(first, second):
    """Return the mean distance between two curves of shape (n, 2), in pixels."""
    return abs(compute_signed_distances(pairs_to_points(first)[5:-5], pairs_to_points(second))).mean()


def compute_parameter_error(frame, parameters):
    return compute_contour_error(Contour(frame, parameters), GROUND_TRUTH)
