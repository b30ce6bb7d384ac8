"""Elementary functions that vectorise inside kernels."""

import numpy as np

from facestream.jit.compiler import jit_inner_loop


@jit_inner_loop
def approximate_exp(exponent: np.float32) -> np.float32:
    """Approximate exp(`exponent`) for exponents up to 0. Unlike `math.exp`, it vectorises."""
    reduced = max(exponent, np.float32(-30)) * np.float32(1 / 64)
    value = np.float32(1) + reduced * (np.float32(1) + reduced * (np.float32(1 / 2) + reduced * np.float32(1 / 6)))
    for _ in range(6):
        value *= value
    return value
