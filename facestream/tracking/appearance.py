"""Face appearance patches, for sub-pixel motion estimation and for re-identification."""

from typing import NamedTuple

import numpy as np

from facestream.geometry import Floats, SimilarityTransform, create_grid
from facestream.imaging.luma import LumaImage
from facestream.imaging.sampling import PackedImage, sample_lines, standardise_intensities
from facestream.jit.compiler import jit_kernel, jit_shared

# The patch extends from the brows to below the lips. Only its upper, rigid rows are used for motion estimation.
_ROW_COUNT, _RIGID_ROW_COUNT, _COLUMN_COUNT, _SPACING, _CENTRE = 32, 26, 30, 0.065, 0.3j
_ROW_END_POINTS = create_grid(
    _ROW_COUNT, _COLUMN_COUNT, _SPACING, _CENTRE + 0.5j * _SPACING * (_ROW_COUNT - _RIGID_ROW_COUNT)
)[:, [0, -1]].copy()
APPEARANCE_SHAPE = _ROW_COUNT, _COLUMN_COUNT
_BLOCK_HEIGHT, _BLOCK_WIDTH = 4, 6  # about the size of an eye or a mouth corner
_MAX_ITERATIONS = 8
_CONVERGENCE_STEP = 0.012  # in face sizes; the residual after such a step is far smaller than the step


class Appearance(NamedTuple):
    intensities: Floats  # from `sample_appearance`
    face_size: float  # in pixels; sets the anti-aliasing scale

    def align_to_image(
        self, luma: LumaImage, initial_transform: SimilarityTransform
    ) -> tuple[SimilarityTransform, float, float]:
        """Align this appearance to `luma` by Lucas-Kanade iterations, starting at `initial_transform`.

        Returns
        -------
        transform : SimilarityTransform
            The aligned face, in square pixels.
        correlation : float
            Normalised cross-correlation after alignment, from -1 to 1.
        change : float
            RMS difference of the block that changed most, in standard deviations of the patch.
        """
        origin, axis, correlation, change = _align_template(
            self.intensities, luma.packed, *initial_transform, self.face_size
        )
        return SimilarityTransform(origin, axis), correlation, change


@jit_shared
def sample_appearance(packed_image: PackedImage, origin: complex, axis: complex, face_size: float) -> Floats:
    """Return the standardised intensities of a face, float32 of shape `APPEARANCE_SHAPE`."""
    intensities = sample_lines(packed_image, _ROW_END_POINTS.copy(), _COLUMN_COUNT, origin, axis, _SPACING * face_size)
    standardise_intensities(intensities, 0)
    return intensities


@jit_kernel
def _align_template(
    template: Floats, packed_image: PackedImage, origin: complex, axis: complex, face_size: float
) -> tuple[complex, complex, float, float]:
    for _ in range(_MAX_ITERATIONS):
        patch = sample_appearance(packed_image, origin, axis, face_size)
        translation, axis_increment, correlation = _solve_alignment_step(template, patch)
        origin, axis = origin + axis * (translation - axis_increment * _CENTRE), axis * (1 + axis_increment)
        if abs(translation) + abs(axis_increment) < _CONVERGENCE_STEP:
            break
    return origin, axis, correlation, _compute_max_block_change(template, patch)


@jit_shared
def _compute_max_block_change(first: Floats, second: Floats) -> float:
    """Return the largest RMS difference of any block, after subtracting a noise estimate."""
    min_energy, max_energy = np.inf, 0.0  # array `max` and `min` would make numba import SciPy at start-up
    for top in range(0, _ROW_COUNT, _BLOCK_HEIGHT):
        for left in range(0, _COLUMN_COUNT, _BLOCK_WIDTH):
            energy = np.float32(0)
            for row in range(top, top + _BLOCK_HEIGHT):
                for column in range(left, left + _BLOCK_WIDTH):
                    energy += (first[row, column] - second[row, column]) * (first[row, column] - second[row, column])
            min_energy, max_energy = min(min_energy, float(energy)), max(max_energy, float(energy))
    # Noise affects every block, and its energy rarely varies by a factor of 5 between blocks.
    return (max(max_energy - 5 * min_energy, 0.0) / (_BLOCK_HEIGHT * _BLOCK_WIDTH)) ** 0.5


@jit_shared
def compute_correlation(first: Floats, second: Floats) -> float:
    """Return the normalised cross-correlation of two standardised patches."""
    first, second = first.ravel(), second.ravel()
    cross_sum = first_squares = second_squares = np.float32(1e-6)
    for i in range(first.size):
        cross_sum += first[i] * second[i]
        first_squares += first[i] * first[i]
        second_squares += second[i] * second[i]
    return float((cross_sum - 1e-6) / (first_squares * second_squares) ** 0.5)


@jit_shared
def _solve_alignment_step(template: Floats, patch: Floats) -> tuple[complex, complex, float]:
    """Return the translation and axis increment that align `patch` to `template`, and their correlation."""
    correlation = compute_correlation(template, patch)
    # Cauchy weights suppress outliers, such as a blink.
    outlier_scale = np.float32(1 / (8 * (1 - correlation) + 0.01))
    pixel_count = (_RIGID_ROW_COUNT - 2) * (_COLUMN_COUNT - 2)
    terms, weights = np.empty((5, pixel_count), np.float32), np.empty(pixel_count, np.float32)
    for row in range(1, _RIGID_ROW_COUNT - 1):
        y = np.float32(_SPACING * (row - (_RIGID_ROW_COUNT - 1) / 2))
        for column in range(1, _COLUMN_COUNT - 1):
            x = np.float32(_SPACING * (column - (_COLUMN_COUNT - 1) / 2))
            i = (row - 1) * (_COLUMN_COUNT - 2) + column - 1
            gradient_x = (
                template[row, column + 1] - template[row, column - 1] + patch[row, column + 1] - patch[row, column - 1]
            )
            gradient_y = (
                template[row + 1, column] - template[row - 1, column] + patch[row + 1, column] - patch[row - 1, column]
            )
            residual = template[row, column] - patch[row, column]
            terms[0, i], terms[1, i], terms[4, i] = gradient_x, gradient_y, residual
            terms[2, i], terms[3, i] = gradient_x * x + gradient_y * y, gradient_y * x - gradient_x * y
            weights[i] = np.float32(1) / (np.float32(1) + outlier_scale * residual * residual)

    equations = np.empty((4, 5))
    for j in range(4):
        for k in range(5):
            equations[j, k] = equations[k, j] if k < j else _compute_weighted_dot(weights, terms, j, k)
        equations[j, j] += 1  # regularisation for a uniform patch
    for pivot in range(4):  # Gauss-Jordan, since numba's own solver needs SciPy
        for j in range(4):
            factor = 0.0 if j == pivot else equations[j, pivot] / equations[pivot, pivot]
            for k in range(5):
                equations[j, k] -= factor * equations[pivot, k]
    for j in range(4):
        # Central differences underestimate high-frequency gradients, so the step is damped.
        equations[j, 4] = min(max(0.85 * 4 * _SPACING * equations[j, 4] / equations[j, j], -0.2), 0.2)
    translation, axis_increment = complex(equations[0, 4], equations[1, 4]), complex(equations[2, 4], equations[3, 4])
    return translation, axis_increment, correlation


@jit_shared
def _compute_weighted_dot(weights: Floats, terms: Floats, first_row: int, second_row: int) -> float:
    total = np.float32(0)
    for i in range(len(weights)):
        total += weights[i] * terms[first_row, i] * terms[second_row, i]
    return float(total)
