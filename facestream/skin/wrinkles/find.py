"""Wrinkle detection in a skin patch: a data term for each method, and the marked point process that fits curves."""

import math
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from facestream.config import DEFAULT_SENSITIVITY, SkinMethod
from facestream.geometry import Floats, Pixels, Points
from facestream.skin.maps import compute_wrinkle_features, predict_probabilities, run_network
from facestream.skin.regions import REGION_LABELS, compute_hull_distances
from facestream.skin.wrinkles.sampler import MoveProbabilities, add_seed_segments, run_annealing
from facestream.skin.wrinkles.segments import (
    SegmentPrior,
    compute_data_term,
    create_empty_configuration,
    extract_chains,
)

PAPER_EYE_DISTANCE = 256  # in pixels, as in the labelled foreheads
_FACE_NETWORK_SCALE = 0.875  # the network learned from 135 to 210 px between the eyes
# The probabilities above which a pixel's gain is positive, at the default sensitivity.
FACE_THRESHOLD, CLOSE_UP_THRESHOLD = 0.36, 0.28
# Factors on the probability of a horizontal line, by distance in pixels from the skin's outline, where hair lies.
_FOREHEAD_DISTANCES, _FOREHEAD_GAINS = (0, 110), (1.13, 1.355)
_NON_SKIN_GAIN = -20.0
_PROFILE_OFFSETS = np.arange(-8, 9)  # across a wrinkle, in pixels at PAPER_EYE_DISTANCE


class PointProcessConfig(NamedTuple):
    prior: SegmentPrior
    moves: MoveProbabilities
    temperatures: Floats
    moves_per_seed: int  # at each temperature
    seed_length: float
    min_data_term: float  # weaker chains are discarded, since single-segment moves cannot remove them


CLOSE_UP_CONFIG = PointProcessConfig(
    SegmentPrior(1, 14, -60, 120, rejection_radius=5, rejection_cost=150, segment_cost=0.5, end_cost=4, bend_cost=6),
    MoveProbabilities(extend=0.55, bridge=0.15, free_birth=0.02, death=0.12),
    np.geomspace(1.5, 0.15, 20),
    moves_per_seed=15,
    seed_length=7,
    min_data_term=35,
)
# Low costs make the total length repeatable: a faint wrinkle then shortens gradually, and is not lost as a whole.
FACE_CONFIG = CLOSE_UP_CONFIG._replace(
    prior=CLOSE_UP_CONFIG.prior._replace(rejection_radius=3, segment_cost=0.3, end_cost=2, bend_cost=4),
    moves_per_seed=30,
    min_data_term=3,
)
PAPER_CONFIG = PointProcessConfig(
    SegmentPrior(4, 14, -30, 30, rejection_radius=4, rejection_cost=150, segment_cost=1),
    MoveProbabilities(extend=0.25, bridge=0.25, free_birth=0, death=0.5),
    # The paper's schedule ends near 1 and yields a sample; four lower temperatures then reach a local minimum.
    np.r_[10 / np.log(1 + np.linspace(500, 20_000, 16)), np.geomspace(0.6, 0.1, 4)],
    moves_per_seed=30,
    seed_length=4,
    min_data_term=-math.inf,
)


def find_wrinkles(
    grey: Pixels,
    regions: Pixels | None = None,
    method: SkinMethod = "default",
    sensitivity: float = DEFAULT_SENSITIVITY,
    is_close_up: bool = False,
) -> list[Points]:
    """Find the wrinkles in a patch.

    Parameters
    ----------
    grey : ndarray of uint8, shape (height, width)
        For "paper", scaled to PAPER_EYE_DISTANCE, and rotated so that the expected wrinkles are horizontal.
    regions : ndarray of uint8, shape (height, width), optional
        Region labels; 0 where wrinkles are excluded.
    method, sensitivity
        As for `analyse_skin`.
    is_close_up : bool
        Whether `grey` is a close-up with mostly horizontal wrinkles, rather than a face at FACE_EYE_DISTANCE.

    Returns
    -------
    list of complex ndarray
        Polylines, as x + iy in patch pixels.

    Examples
    --------
    >>> total_length = sum(map(compute_polyline_length, find_wrinkles(forehead)))
    """
    if method == "paper":
        gain, config = _compute_paper_gain(grey, sensitivity), PAPER_CONFIG
    elif is_close_up:
        probabilities = run_network("wrinkles", compute_wrinkle_features(grey))[..., 0]
        threshold = CLOSE_UP_THRESHOLD ** (8 ** (sensitivity - DEFAULT_SENSITIVITY))
        gain, config = _compute_learned_gain(probabilities, threshold, (7, 5)), CLOSE_UP_CONFIG
    else:
        probabilities = predict_probabilities("face_wrinkles", compute_wrinkle_features, grey, _FACE_NETWORK_SCALE)
        probabilities = np.asarray(cv2.GaussianBlur(probabilities, (0, 0), 1), np.float32)
        if regions is not None:
            _apply_forehead_prior(probabilities, regions)
        threshold = FACE_THRESHOLD ** (4 ** (sensitivity - DEFAULT_SENSITIVITY))
        gain, config = _compute_learned_gain(probabilities, threshold, (5, 5)), FACE_CONFIG
    if regions is not None:
        gain[regions == 0] = _NON_SKIN_GAIN
    return fit_segment_chains(gain, config)


def _apply_forehead_prior(probabilities: Floats, regions: Pixels) -> None:
    """Weaken, in place, forehead lines that are not horizontal or are near the outline: those are more often hairs."""
    is_forehead = regions == REGION_LABELS["forehead"]
    gains = np.interp(compute_hull_distances(regions)[is_forehead], _FOREHEAD_DISTANCES, _FOREHEAD_GAINS)
    probabilities[is_forehead] = gains * np.minimum(probabilities, 1.1 * cv2.blur(probabilities, (25, 1)))[is_forehead]


def _compute_learned_gain(probabilities: Floats, threshold: float, ridge_window: tuple[int, int]) -> Floats:
    """Return log(probability / threshold), penalised off the ridge so that a wide wrinkle is detected once."""
    log_probabilities = np.log(probabilities + np.float32(1e-4))
    local_maxima = cv2.dilate(log_probabilities, np.ones(ridge_window, np.uint8))
    # Capped at 1: otherwise segments on a deep wrinkle stop moving before they connect.
    return np.asarray(
        np.minimum(local_maxima - np.float32(np.log(threshold)), 1) + 2 * (log_probabilities - local_maxima), np.float32
    )


def _compute_paper_gain(grey: Pixels, sensitivity: float) -> Floats:
    """Return equation 5, standardised: its mean is subtracted, and alpha is 1 / its standard deviation."""
    y, x = np.mgrid[-2:3, -2:3]
    squares = (x**2 + y**2) / (2 * 0.5**2)
    laplacian = (squares - 1) * np.exp(-squares)
    response = cv2.filter2D(grey, cv2.CV_32F, laplacian - laplacian.mean())
    reward = (response - response.min()) ** 2
    return (reward - reward.mean()) / (reward.std() + np.float32(1e-3)) - np.float32(1.6 * (1 - sensitivity))


def fit_segment_chains(gain: Floats, config: PointProcessConfig) -> list[Points]:
    """Return the chains of segments that approximately minimise the energy. The result is deterministic."""
    segments = create_empty_configuration(gain, config.prior)
    sites = np.flatnonzero(gain > 0)
    peaks = sites[(gain == cv2.dilate(gain, np.ones((3, 3), np.uint8))).flat[sites]]
    add_seed_segments(segments, peaks[np.argsort(-gain.flat[peaks], kind="stable")], float(config.seed_length))
    moves_per_temperature = config.moves_per_seed * int(segments.size[0])
    run_annealing(
        segments,
        MoveProbabilities(*map(float, config.moves)),
        sites,
        config.temperatures,
        moves_per_temperature,
        np.random.default_rng(0),
    )
    return [
        points for points in extract_chains(segments) if _compute_chain_data_term(gain, points) >= config.min_data_term
    ]


def _compute_chain_data_term(gain: Floats, points: Points) -> float:
    return sum(map(partial(compute_data_term, gain), points[:-1].tolist(), np.diff(points).tolist()))


def compute_polyline_length(points: Points) -> float:
    return float(abs(np.diff(points)).sum())


def measure_contrast(densities: Floats, points: Points, spacing: float) -> float:
    """Return the fraction by which a polyline is darker than the skin 8 times `spacing` pixels to both sides."""
    steps = np.diff(points)[:, None, None]
    sample_points = points[:-1, None, None] + steps * (
        np.linspace(0.1, 0.9, 5)[:, None] + 1j * spacing * _PROFILE_OFFSETS / abs(steps)
    )
    x, y = (
        np.clip(np.rint([sample_points.real, sample_points.imag]).T, 0, np.subtract(densities.shape[::-1], 1))
        .astype(int)
        .T
    )
    profile = densities[y, x].mean(axis=(0, 1))
    return float(1 - np.exp(min((profile[0] + profile[-1]) / 2 - profile[4:-4].max(), 0)))
