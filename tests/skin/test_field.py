import numpy as np
import pytest

from facestream.skin.acne import field
from facestream.skin.acne.chromophores import compute_chromophores


def run_reference_icm_sweep(values, labels, means, sigmas):
    for y, x in np.argwhere(labels >= 0):
        padded = np.pad(labels, 1, constant_values=-1)
        neighbours = [label for label in padded[[y, y + 2, y + 1, y + 1], [x + 1, x + 1, x, x + 2]] if label >= 0]
        mismatch_counts = [sum(label != other for other in neighbours) for label in range(len(means))]
        labels[y, x] = np.argmin((values[y, x] - means) ** 2 / (2 * sigmas**2) + np.log(sigmas) + mismatch_counts)


def test_icm_matches_reference_implementation():
    rng = np.random.default_rng(0)
    values, labels = rng.normal(0, 1, (9, 11)).astype(np.float32), rng.integers(-1, 3, (9, 11)).astype(np.int8)
    means, sigmas, expected = np.array([-1.0, 0.0, 1.0]), np.array([0.5, 0.8, 0.4]), labels.copy()
    for _ in range(10):
        run_reference_icm_sweep(values, expected, means, sigmas)
    field.run_icm(values, labels, means, sigmas, 1.0)
    np.testing.assert_array_equal(labels, expected)


@pytest.mark.parametrize("classes", [2, 3, 4])
def test_classification_recovers_class_count_and_removes_outliers(classes):
    truth = np.repeat(np.arange(classes), 20) * np.ones((40, 1), int)
    values = truth + np.random.default_rng(0).normal(0, 0.12, truth.shape)
    values[5::10, 10] = 0.6  # nearer to the wrong class
    mask = np.ones(truth.shape, bool)
    mask[:3] = False
    np.testing.assert_array_equal(field.classify_pixels(values, mask, range(2, 6)), np.where(mask, truth, -1))


def test_chromophores_are_recovered_under_shading_and_coloured_light():
    y, x = np.indices((120, 160))
    melanin, haemoglobin = (0.15 * (np.hypot(x - centre, y - 60) < 4) for centre in (50, 110))
    # The spectra are the inverse of the paper's matrix.
    densities = melanin[..., None] * [0.631, 0.150, 0] + haemoglobin[..., None] * [0.953, 1.968, 0]
    image = np.rint(np.array([170, 190, 260]) * (0.5 + x[..., None] / 320) * np.exp(-densities) - 12).astype(np.uint8)
    chromophores = compute_chromophores(image)
    np.testing.assert_allclose(
        [plane[60, [50, 80, 110]] for plane in chromophores], [[0.15, 0, 0], [0, 0, 0.15]], atol=0.025
    )
