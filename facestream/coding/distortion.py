"""Luma PSNR and SSIM, accumulated over frames."""

import math

import cv2
import numpy as np

from facestream.geometry import Floats, Pixels

PSNR_REGIONS = ("face", "background", "whole frame")
_LOSSLESS_PSNR = 99.0  # dB, in place of infinity
_SSIM_RADIUS, _SSIM_SIGMA, _SSIM_CONSTANTS = 5, 1.5, ((0.01 * 255) ** 2, (0.03 * 255) ** 2)  # Wang et al. (2004)


class DistortionMeter:
    """Accumulates the squared error inside and outside a face mask and, `with_ssim`, the SSIM inside it."""

    def __init__(self, with_ssim: bool = False) -> None:
        self._with_ssim, self._ssim_sum = with_ssim, 0.0
        self._squared_errors, self._pixel_counts = np.zeros(2), np.zeros(2)

    def add_frame(self, original: Pixels, decoded: Pixels, face_mask: Pixels) -> None:
        self._squared_errors += [cv2.norm(original, decoded, cv2.NORM_L2SQR, mask) for mask in (face_mask, None)]
        self._pixel_counts += cv2.countNonZero(face_mask), face_mask.size
        left, top, width, height = cv2.boundingRect(face_mask) if self._with_ssim else (0, 0, 0, 0)
        if width:
            rows = slice(max(top - _SSIM_RADIUS, 0), top + height + _SSIM_RADIUS)
            box = rows, slice(max(left - _SSIM_RADIUS, 0), left + width + _SSIM_RADIUS)
            self._ssim_sum += float(_compute_ssim_map(original[box], decoded[box])[face_mask[box] > 0].sum())

    def compute_psnr(self) -> dict[str, float]:
        """Return the PSNR of each of `PSNR_REGIONS`, from the error over all frames. NaN for an empty region."""
        (face_error, total_error), (face_count, total_count) = self._squared_errors, self._pixel_counts
        errors = face_error, total_error - face_error, total_error
        counts = face_count, total_count - face_count, total_count
        return dict(zip(PSNR_REGIONS, map(_compute_psnr, errors, counts), strict=True))

    def compute_face_ssim(self) -> float:
        return self._ssim_sum / self._pixel_counts[0] if self._pixel_counts[0] else math.nan


def _compute_psnr(error: float, count: float) -> float:
    return math.nan if not count else 10 * math.log10(255**2 * count / error) if error > 0 else _LOSSLESS_PSNR


def _compute_ssim_map(first: Pixels, second: Pixels) -> Floats:
    x, y, (mean_constant, variance_constant) = first.astype(float), second.astype(float), _SSIM_CONSTANTS
    mean_x, mean_y, mean_square, mean_product = (
        cv2.GaussianBlur(image, (2 * _SSIM_RADIUS + 1,) * 2, _SSIM_SIGMA) for image in (x, y, x * x + y * y, x * y)
    )
    product, square = mean_x * mean_y, mean_x**2 + mean_y**2
    numerator = (2 * product + mean_constant) * (2 * (mean_product - product) + variance_constant)
    return np.asarray(numerator / ((square + mean_constant) * (mean_square - square + variance_constant)), float)
