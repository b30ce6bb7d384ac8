"""Simulated lesions, with known amounts of haemoglobin and melanin."""

import numpy as np
from numpy.random import Generator

# Optical density in blue, green and red, for a density of 1 in green.
HAEMOGLOBIN = np.array([0.75, 1.0, 0.25])  # through a camera's broadband filters
MELANIN = (np.array([465, 540, 610]) / 540) ** -3.33  # Jacques's power law, at those filters' peaks


def add_lesion(rng: Generator, intensities: np.ndarray, centre: complex, radius: float, densities: np.ndarray) -> None:
    """Add an irregular oval lesion to a float BGR image, in place. Its density is halved at `radius` pixels."""
    half_window = int(3 * radius) + 1
    left, top = max(int(centre.real) - half_window, 0), max(int(centre.imag) - half_window, 0)
    window = intensities[top : int(centre.imag) + half_window + 1, left : int(centre.real) + half_window + 1]
    y, x = np.indices(window.shape[:2])
    offset = x + left + 1j * (y + top) - centre
    boundary_radius = radius * (
        1
        + sum(
            rng.uniform(0, 0.3 / harmonic) * np.cos(harmonic * np.angle(offset) + 7 * rng.random())
            for harmonic in (2, 3, 5)
        )
    )
    window *= np.exp(-(0.5 ** ((abs(offset) / boundary_radius) ** rng.uniform(2, 4)))[..., None] * densities)
