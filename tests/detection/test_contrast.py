import cv2
import numpy as np
import pytest

from facestream.detection.detector import normalise_local_contrast


def normalise_reference(intensities):
    size = intensities.shape[::-1]

    def compute_local_mean(values):
        cell_means = cv2.resize(values, (size[0] // 8, size[1] // 8), interpolation=cv2.INTER_AREA)
        return cv2.blur(cell_means, (3, 3), borderType=cv2.BORDER_REPLICATE)

    detail = intensities - cv2.resize(compute_local_mean(intensities), size)
    return detail * cv2.resize(1 / (compute_local_mean(abs(detail)) + 1), size)


@pytest.mark.parametrize("shape", [(8, 8), (48, 48), (80, 400)])
def test_local_contrast_matches_reference(shape):
    intensities = np.float32(np.random.default_rng(0).uniform(0, 1, shape) * np.linspace(2, 255, shape[1]))
    expected = normalise_reference(intensities)
    normalise_local_contrast(intensities)
    np.testing.assert_allclose(intensities, expected, atol=1e-4)
