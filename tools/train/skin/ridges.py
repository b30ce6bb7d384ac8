"""Converts boxes around wrinkles into curves, with ridge filters. Lengths are at 176 px between the eyes."""

import cv2
import numpy as np

_SIGMAS = (1.3, 2.1, 3.4)  # across the ridge
_ANGLES = np.arange(12) * np.pi / 12
_EDGE_PENALTY = 0.3  # a step has a ridge response on its dark side


def compute_ridge_strength(densities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the strength of dark ridges, which is 0 off their centre lines, and each pixel's unit tangent."""
    strength, tangents = np.zeros_like(densities), np.ones(densities.shape, np.complex64)
    for sigma in _SIGMAS:
        length = 2 * sigma + 3.5
        y, x = np.mgrid[-int(2.5 * length) : int(2.5 * length) + 1, -int(2.5 * length) : int(2.5 * length) + 1]
        for tangent in np.exp(1j * _ANGLES):
            offsets = (x + 1j * y) / tangent
            across = offsets.imag / sigma
            gaussian = np.exp(-(across**2 + (offsets.real / length) ** 2) / 2)
            gaussian *= 2.8 / gaussian.sum() * (_SIGMAS[0] / sigma) ** 0.3
            ridge_kernel = (1 - across**2) * gaussian
            ridge_kernel -= gaussian * ridge_kernel.sum() / gaussian.sum()
            response = cv2.filter2D(densities, -1, ridge_kernel)
            response -= _EDGE_PENALTY * abs(cv2.filter2D(densities, -1, across * gaussian))
            tangents[response > strength] = tangent
            strength = np.maximum(strength, response)
    y, x = np.indices(densities.shape, np.float32)
    neighbours = [
        cv2.remap(strength, x - step * tangents.imag, y + step * tangents.real, cv2.INTER_LINEAR)
        for step in (-3, -2, -1, 1, 2, 3)
    ]
    return strength * (strength >= np.max(neighbours, axis=0)), tangents


def compute_coherence(strength: np.ndarray, tangents: np.ndarray) -> np.ndarray:
    """Return how parallel the nearby ridges are, from 0 in stubble to 1."""
    real, imaginary, total = (
        cv2.GaussianBlur(strength**2 * weights, (0, 0), 4) for weights in ((tangents**2).real, (tangents**2).imag, 1)
    )
    # Projected on the pixel's own orientation, so that a spur across a wrinkle has none.
    return (real * (tangents**2).real + imaginary * (tangents**2).imag) / (total + 1e-9)


def select_curves(strength: np.ndarray, low: float, high: float, min_length: int) -> np.ndarray:
    """Return the mask of curves stronger than `low` with `min_length` pixels, half as many of them above `high`."""
    count, components = cv2.connectedComponents(cv2.dilate(np.uint8(strength > low), np.ones((2, 2), np.uint8)))
    lengths, strong_lengths = (np.bincount(components[strength > level], minlength=count) for level in (low, high))
    return ((lengths >= min_length) & (strong_lengths >= min_length / 2))[components] & (strength > low)


def select_box_curves(strength: np.ndarray, box_mask: np.ndarray) -> np.ndarray:
    """Return the strongest curves in and around a box, however faint: its label says that it holds a wrinkle."""
    values = np.sort(strength[box_mask])
    level = max(values[-max(round(0.6 * np.sqrt(len(values))), 1)], 0.012) if len(values) else np.inf
    surroundings = cv2.dilate(np.uint8(box_mask), np.ones((25, 25), np.uint8))
    curves = select_curves(strength * surroundings, 0.5 * level, 0.75 * level, 13)
    components = cv2.connectedComponents(cv2.dilate(np.uint8(curves), np.ones((2, 2), np.uint8)))[1]
    return curves & np.isin(components, components[curves & box_mask])
