"""Averages several frames of a face, which reduces sensor noise and compression artefacts."""

from collections.abc import Iterable

import cv2
import numpy as np

from facestream.geometry import Pixels

_DIFFERENCE_SCALE = 6.0  # grey levels of low-pass difference at which a pixel's weight has fallen to 1/e


def stack_patches(reference: Pixels, others: Iterable[Pixels]) -> Pixels:
    """Warp each of `others` to `reference` by optical flow, and average the BGR patches.

    Pixels that still differ, as in a blink or behind a hand, get no weight.
    """
    optical_flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    optical_flow.setFinestScale(1)
    optical_flow.setPatchSize(16)
    optical_flow.setPatchStride(8)
    reference_grey = cv2.cvtColor(reference, cv2.COLOR_BGR2GRAY)
    grid = np.stack(list(np.indices(reference_grey.shape, np.float32)[::-1]), axis=2)
    total_weight = np.ones(reference_grey.shape, np.float32)
    total = reference.astype(np.float32)
    for patch in others:
        flow = optical_flow.calc(reference_grey, cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY), None)  # type: ignore[call-overload]
        warped = cv2.remap(patch, grid + flow, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        difference = cv2.subtract(cv2.cvtColor(warped, cv2.COLOR_BGR2GRAY), reference_grey, dtype=cv2.CV_32F)
        difference = cv2.blur(difference, (5, 5)) / np.float32(_DIFFERENCE_SCALE)
        weight = cv2.exp(-cv2.blur(difference * difference, (7, 7)))
        cv2.accumulateProduct(warped.astype(np.float32), cv2.merge([weight] * 3), total)
        total_weight += weight
    return np.asarray(cv2.divide(total, cv2.merge([total_weight] * 3), dtype=cv2.CV_8U), np.uint8)
