"""Locates and classifies lesions at the peaks of the acne network."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from facestream.config import DEFAULT_SENSITIVITY
from facestream.geometry import Floats, Pixels
from facestream.results.skin import LesionKind
from facestream.skin.maps import apply_triangle_blur, compute_acne_features, predict_probabilities

DEFAULT_THRESHOLD = 0.235  # minimum score of a lesion's peak at the default sensitivity
HYSTERESIS_FACTOR = 1.9  # a new lesion needs the threshold times this, and a known one the threshold over its square
_NETWORK_SCALES = (0.74, 0.44)  # relative to the image; lesions vary in size
# A faint peak is more often acne among others than on clear skin. Its score is therefore multiplied by a power of the
# mean probability around it, relative to a neutral one.
_CONTEXT_WIDTH, _NEUTRAL_CONTEXT, _CONTEXT_EXPONENT = 41, 0.02, 0.2
_KNOWN_LESION_RADIUS = 8  # pixels around a known lesion in which no new one appears
_MASK_MARGIN = 6  # pixels; a new lesion lies this far inside the skin mask, and a known one at most this far outside
_SEARCH_RADIUS = 3  # pixels around a known lesion's predicted position


class KnownLesion(NamedTuple):
    """A lesion of an earlier keyframe, at its predicted position."""

    centre: complex
    kind: LesionKind


class Peak(NamedTuple):
    y: int
    x: int
    kind: LesionKind


def predict_peaks(image: Pixels) -> tuple[Floats, NDArray[np.bool_], NDArray[np.bool_]]:
    """Return the score of a lesion's centre, the mask of its local maxima, and the mask where it is inflammatory.

    All have half the resolution of `image`.
    """
    maps = [predict_probabilities("acne", compute_acne_features, image, scale, 0.5) for scale in _NETWORK_SCALES]
    acne, brown = cv2.split(cv2.GaussianBlur(np.mean(maps, axis=0), (0, 0), 1))
    context_gains = (apply_triangle_blur(acne, _CONTEXT_WIDTH).clip(0) / _NEUTRAL_CONTEXT) ** _CONTEXT_EXPONENT
    scores = np.asarray(np.maximum(acne * context_gains, brown), np.float32)
    return scores, scores == cv2.dilate(scores, np.ones((9, 9), np.uint8)), acne >= brown


def select_peaks(
    image: Pixels, skin_mask: NDArray[np.bool_], sensitivity: float, known_lesions: Sequence[KnownLesion] | None
) -> list[Peak]:
    """Return the lesion centres in `skin_mask`, which has half the resolution of `image`.

    With `known_lesions`, the threshold and the mask have hysteresis, so that noise does not change the count.
    """
    scores, is_local_maximum, is_inflammatory = predict_peaks(image)
    threshold, peaks = DEFAULT_THRESHOLD ** (3.5 ** (sensitivity - DEFAULT_SENSITIVITY)), []
    if known_lesions is not None:
        kernel = np.ones((2 * _MASK_MARGIN + 1,) * 2, np.uint8)
        near_skin_scores = scores * cv2.dilate(skin_mask.view(np.uint8), kernel)
        is_available = np.asarray(cv2.erode(skin_mask.view(np.uint8), kernel), np.uint8)
        for centre, kind in known_lesions:
            x, y = round(centre.real), round(centre.imag)
            top, left = max(y - _SEARCH_RADIUS, 0), max(x - _SEARCH_RADIUS, 0)
            window = near_skin_scores[top : max(y + _SEARCH_RADIUS + 1, 0), left : max(x + _SEARCH_RADIUS + 1, 0)]
            if window.max(initial=0) > threshold / HYSTERESIS_FACTOR**2:
                row, column = divmod(int(window.argmax()), window.shape[1])
                peaks.append(Peak(top + row, left + column, kind))
                cv2.circle(is_available, (x, y), _KNOWN_LESION_RADIUS, 0, cv2.FILLED)
        skin_mask, threshold = is_available > 0, threshold * HYSTERESIS_FACTOR
    return peaks + [
        Peak(y, x, "inflammatory" if is_inflammatory[y, x] else "hyperpigmentation")
        for y, x in np.argwhere(skin_mask & is_local_maximum & (scores > threshold)).tolist()
    ]
