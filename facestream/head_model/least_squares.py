"""Kernels for small dense least-squares problems: minimise x'Hx / 2 - g'x, with H as `hessian` and g as `gradient`."""

import numpy as np

from facestream.geometry import Floats
from facestream.jit.compiler import jit_kernel

_MAX_SWEEP_COUNT = 40
_SWEEP_TOLERANCE = 1e-3


@jit_kernel
def build_normal_equations(jacobian: Floats, residuals: Floats) -> tuple[Floats, Floats]:
    """Return the Hessian and the gradient. `jacobian` is float32, with one row for each parameter."""
    count = len(jacobian)
    hessian, gradient = np.empty((count, count)), np.empty(count)
    for row in range(count):
        total = np.float32(0)
        for index in range(len(residuals)):
            total += jacobian[row, index] * residuals[index]
        gradient[row] = total
        for column in range(row + 1):
            total = np.float32(0)
            for index in range(len(residuals)):
                total += jacobian[row, index] * jacobian[column, index]
            hessian[row, column] = hessian[column, row] = total
    return hessian, gradient


@jit_kernel
def marginalize_parameter(hessian: Floats, gradient: Floats, pivot: int) -> None:
    """Eliminate parameter `pivot` from all later rows in place, which leaves the Schur complement in them."""
    pivot_row = hessian[pivot, pivot + 1 :]
    for row in range(pivot + 1, len(gradient)):
        factor, target_row = hessian[pivot, row] / hessian[pivot, pivot], hessian[row, pivot + 1 :]
        gradient[row] -= factor * gradient[pivot]
        for column in range(len(pivot_row)):
            target_row[column] -= factor * pivot_row[column]


@jit_kernel
def solve_bounded(hessian: Floats, gradient: Floats, lower: Floats, upper: Floats) -> Floats:
    """Return the minimum whose last `len(lower)` parameters lie within the bounds. Overwrites the equations.

    The unbounded parameters are eliminated exactly, and the others are found by projected Gauss-Seidel sweeps from 0.
    """
    count = len(gradient)
    free_count, solution = count - len(lower), np.zeros(count)
    for pivot in range(free_count):
        marginalize_parameter(hessian, gradient, pivot)
    bounded, slopes = solution[free_count:], gradient[free_count:]
    for _ in range(_MAX_SWEEP_COUNT):
        largest_change = 0.0
        for index in range(len(bounded)):
            row = hessian[free_count + index, free_count:]
            change = min(max(bounded[index] + slopes[index] / row[index], lower[index]), upper[index]) - bounded[index]
            if change != 0:
                bounded[index] += change
                largest_change = max(largest_change, abs(change))
                for column in range(len(row)):
                    slopes[column] -= change * row[column]
        if largest_change < _SWEEP_TOLERANCE:
            break
    for pivot in range(free_count - 1, -1, -1):
        total = gradient[pivot]
        for column in range(pivot + 1, count):
            total -= hessian[pivot, column] * solution[column]
        solution[pivot] = total / hessian[pivot, pivot]
    return solution
