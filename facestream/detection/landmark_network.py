"""Runs a landmark network on one crop, and decodes its output.

The output is a square map of cells, or a single cell. Every cell votes for the position of every landmark, with a
weight; a landmark is the weighted mean of its votes.
"""

import math

import numpy as np

from facestream.detection.alignment import fit_face_transform
from facestream.detection.crop import LANDMARK_CROP_CENTRE, LANDMARK_CROP_SIDE, sample_crop
from facestream.detection.ibug import JAW_POINT_COUNT, LANDMARK_COUNT
from facestream.geometry import Floats, Points
from facestream.imaging.sampling import PackedImage
from facestream.inference.network import PackedNetwork, run_network
from facestream.jit.compiler import jit_kernel
from facestream.jit.math import approximate_exp

# A cell's channels: the landmarks' x offsets and y offsets from the cell's centre, in units of OFFSET_SCALE face sizes;
# the logits of their weights; the log of the expected error normal to the jaw at its 17 points; the face logit.
Y_OFFSETS_START, WEIGHTS_START, LOG_ERRORS_START = LANDMARK_COUNT, 2 * LANDMARK_COUNT, 3 * LANDMARK_COUNT
FACE_LOGIT_INDEX = LOG_ERRORS_START + JAW_POINT_COUNT
OFFSET_SCALE, LOG_ERROR_BIAS = 0.25, -3.5
_MIN_CONTRAST = 1.0  # grey levels


@jit_kernel
def run_landmark_network(
    network: PackedNetwork, grid: Points, pseudoinverse: Points, image: PackedImage, origin: complex, axis: complex
) -> tuple[Points, Floats, float, complex, complex]:
    """Return the landmarks, the expected jaw errors, the face probability, and the fitted origin and axis."""
    intensities, contrast = sample_crop(image, grid, origin, axis)
    landmarks, jaw_errors, face_logit = decode_votes(run_network(network, intensities, len(grid)), origin, axis)
    probability = 1 / (1 + math.exp(-face_logit)) if contrast >= _MIN_CONTRAST else 0.0
    origin, axis = fit_face_transform(landmarks, pseudoinverse)
    return landmarks, jaw_errors, probability, origin, axis


@jit_kernel
def decode_votes(outputs: Floats, origin: complex, axis: complex) -> tuple[Points, Floats, float]:
    """Return the landmarks, the expected jaw errors and the face logit of the crop at (`origin`, `axis`)."""
    size, face_logit = len(outputs), 0.0
    # Rows: the largest weight logit, and the sums of the weights, and of the weighted x, y and log error.
    sums = np.zeros((5, LANDMARK_COUNT), np.float32)
    for row in range(size):
        for column in range(size):
            for i in range(LANDMARK_COUNT):
                logit = outputs[row, column, WEIGHTS_START + i]
                sums[0, i] = max(sums[0, i], logit) if row or column else logit
    scale, cell_size = np.float32(OFFSET_SCALE), LANDMARK_CROP_SIDE / size
    weights = np.empty(LANDMARK_COUNT, np.float32)
    for row in range(size):
        for column in range(size):
            cell = outputs[row, column]
            x, y = np.float32(cell_size * (column - (size - 1) / 2)), np.float32(cell_size * (row - (size - 1) / 2))
            for i in range(LANDMARK_COUNT):
                weights[i] = approximate_exp(cell[WEIGHTS_START + i] - sums[0, i])
            for i in range(LANDMARK_COUNT):
                sums[1, i] += weights[i]
                sums[2, i] += weights[i] * (x + scale * cell[i])
                sums[3, i] += weights[i] * (y + scale * cell[Y_OFFSETS_START + i])
            for i in range(JAW_POINT_COUNT):
                sums[4, i] += weights[i] * cell[LOG_ERRORS_START + i]
            face_logit += cell[FACE_LOGIT_INDEX]
    landmarks, jaw_errors = np.empty(LANDMARK_COUNT, np.complex128), np.empty(JAW_POINT_COUNT)
    for i in range(LANDMARK_COUNT):
        landmarks[i] = origin + axis * (
            LANDMARK_CROP_CENTRE + complex(sums[2, i] / sums[1, i], sums[3, i] / sums[1, i])
        )
    for i in range(JAW_POINT_COUNT):
        jaw_errors[i] = math.exp(sums[4, i] / sums[1, i] + LOG_ERROR_BIAS)
    return landmarks, jaw_errors, face_logit / size**2
