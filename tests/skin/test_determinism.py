"""Results do not depend on OpenCV's thread count, which differs between the command and the Python API."""

import cv2
import numpy as np
import pytest

import facestream
from facestream.geometry import SimilarityTransform
from facestream.skin.patches import extract_patch
from tests.synthetic_skin import create_marked_face


def call_with_each_thread_count(function):
    original_count, results = cv2.getNumThreads(), []
    try:
        for thread_count in (1, 2, 4):
            cv2.setNumThreads(thread_count)
            results.append(function())
    finally:
        cv2.setNumThreads(original_count)
    return results


@pytest.mark.parametrize("smooth", [True, False])
@pytest.mark.parametrize("channel_count", [1, 3])
def test_patch_is_independent_of_thread_count(smooth, channel_count):
    image = np.random.default_rng(0).integers(0, 256, (800, 800, channel_count), np.uint8)
    transform = SimilarityTransform(100.3 + 20.7j, 0.7 + 0.1j)  # many samples lie midway between two pixels
    first, *others = call_with_each_thread_count(lambda: extract_patch(image, transform, (900, 700), smooth=smooth))
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("method", ["default", "paper"])
def test_result_is_independent_of_thread_count(method):
    image = create_marked_face()
    first, *others = call_with_each_thread_count(lambda: facestream.analyse_skin(image, method=method))
    assert first.wrinkles
    assert others == [first, first]
