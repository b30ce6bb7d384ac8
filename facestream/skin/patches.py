"""Extracts an image patch at any scale and rotation."""

import math

import cv2
import numpy as np

from facestream.geometry import Pixels, SimilarityTransform


def extract_patch(
    image: Pixels, transform: SimilarityTransform, shape: tuple[int, ...], *, smooth: bool = True
) -> Pixels:
    """Extract a patch of `shape` (height, width); `transform` maps patch pixels to image pixels.

    With `smooth`, the image is low-pass filtered and interpolated, and its border is replicated. Without
    it, as for label images, sampling is nearest-neighbour and pixels outside the image are 0.
    """
    height, width = shape[:2]
    if smooth and transform.scale > 1.2:
        corners = transform.transform_points(
            np.array([-2 - 2j, width + 1 - 2j, -2 + (height + 1) * 1j, width + 1 + (height + 1) * 1j])
        )
        left, top = (max(math.floor(axis.min()), 0) for axis in (corners.real, corners.imag))
        source_region = image[top : max(math.ceil(corners.imag.max()), 0), left : max(math.ceil(corners.real.max()), 0)]
        if min(source_region.shape[:2]) >= 2 * transform.scale:
            image, transform = source_region, SimilarityTransform(transform.origin - complex(left, top), transform.axis)
            # Halve repeatedly: OpenCV resizes by 2 several times faster than by other ratios.
            while transform.scale > 1.2:
                ratio = min(transform.scale, 2)
                image = np.asarray(cv2.resize(image, None, None, 1 / ratio, 1 / ratio, cv2.INTER_AREA), np.uint8)
                transform = SimilarityTransform((0.5 + 0.5j) * (1 / ratio - 1), 1 / ratio).compose_with(transform)
    origin, axis = complex(transform.origin), complex(transform.axis)
    matrix = np.array([[axis.real, -axis.imag, origin.real], [axis.imag, axis.real, origin.imag]])
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if smooth else cv2.INTER_NEAREST)
    border = cv2.BORDER_REPLICATE if smooth else cv2.BORDER_CONSTANT
    # The rounding of the warps in Intel's IPP library depends on the thread count. The flag is thread-local.
    uses_ipp = cv2.ipp.useIPP()
    cv2.ipp.setUseIPP(False)
    try:
        return np.asarray(cv2.warpAffine(image, matrix, (width, height), flags=flags, borderMode=border), np.uint8)
    finally:
        cv2.ipp.setUseIPP(uses_ipp)
