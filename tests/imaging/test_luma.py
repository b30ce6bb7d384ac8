import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from facestream.geometry import SimilarityTransform, create_grid
from facestream.imaging.arrays import convert_to_grey
from facestream.imaging.luma import DisplayGeometry, LumaImage
from facestream.imaging.sampling import standardise_intensities

PLANE = np.random.default_rng(0).integers(0, 256, (45, 61), np.uint8)


@given(st.complex_numbers(max_magnitude=80), st.floats(0, 7), st.sampled_from([1, 2, 3, 5]))
def test_sampling_matches_bilinear_interpolation_of_block_means(origin, angle, block_size):
    points, transform = create_grid(9, 11, 1), SimilarityTransform(origin, complex(block_size * np.exp(1j * angle)))
    row_count, column_count = 45 // block_size, 61 // block_size
    means = (
        PLANE[: row_count * block_size, : column_count * block_size]
        .reshape(row_count, block_size, column_count, block_size)
        .mean((1, 3))
    )
    positions = (transform.transform_points(points) - (block_size - 1) * (0.5 + 0.5j)) / block_size
    expected = map_coordinates(means, [positions.imag, positions.real], order=1, mode="nearest")
    np.testing.assert_allclose(LumaImage(PLANE).sample_grid(points, transform, block_size), expected, atol=0.3)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
@pytest.mark.parametrize("pixel_aspect", [1, 4 / 3])
def test_sampling_applies_display_geometry(quarter_turns, mirrored, pixel_aspect):
    view = DisplayGeometry(61, 45, quarter_turns, mirrored, pixel_aspect)
    padded = np.pad(PLANE, ((0, 0), (0, 19)))
    y, x = np.indices(view.display_size[::-1])
    intensities = LumaImage(padded, view).sample_grid(
        view.display_to_square(x + 1j * y), SimilarityTransform(0j, 1 + 0j), 1
    )
    rotated = np.rot90(PLANE, quarter_turns)
    np.testing.assert_allclose(intensities, np.fliplr(rotated) if mirrored else rotated, atol=0.3)


@pytest.mark.parametrize("origin", [complex("nan"), complex("inf"), 1e300 + 0j])
def test_non_finite_and_huge_positions_are_clamped(origin):
    intensities = LumaImage(np.full((8, 8), 77, np.uint8)).sample_grid(
        create_grid(4, 4, 1), SimilarityTransform(origin, 1 + 0j), 1
    )
    assert (intensities == 77).all()


def test_standardisation_ignores_exposure_and_the_margin():
    original = PLANE.astype(np.float32)
    rescaled = np.pad(0.5 * original[5:-5, 5:-5] + 40, 5, constant_values=5000)
    assert standardise_intensities(original, 5) == pytest.approx(PLANE[5:-5, 5:-5].std(), rel=1e-4)
    assert standardise_intensities(rescaled, 5) == pytest.approx(0.5 * PLANE[5:-5, 5:-5].std(), rel=1e-4)
    np.testing.assert_allclose(rescaled[5:-5, 5:-5], original[5:-5, 5:-5], atol=0.02)
    assert abs(original[5:-5, 5:-5].mean()) < 0.01
    assert 0.8 < original[5:-5, 5:-5].std() < 1
    assert 5 < rescaled.max() < 7  # the margin, at 130 standard deviations, is soft-clipped


@pytest.mark.parametrize(("channel_count", "rgb"), [(3, False), (3, True), (4, False)])
@pytest.mark.parametrize("spacing", [1, 2, 3])
def test_colour_sampling_matches_grey_conversion(channel_count, rgb, spacing):
    image = np.random.default_rng(0).integers(0, 256, (40, 50, channel_count), np.uint8)
    transform = SimilarityTransform(30 + 20j, 2 + 1j)
    intensities, expected = (
        LumaImage(pixels, rgb=rgb).sample_grid(create_grid(20, 20, 1), transform, spacing)
        for pixels in (image, convert_to_grey(image, rgb))
    )
    np.testing.assert_allclose(intensities, expected, atol=0.55)


@pytest.mark.parametrize("downscale", [1, 2, 4])
def test_tile_fast_path_matches_sampling(downscale):
    luma = LumaImage(np.random.default_rng(0).integers(0, 256, (43, 50), np.uint8))
    points = create_grid(24, 32, downscale, centre=downscale * (-3 + 2j + 16 + 12j) - 0.5 - 0.5j)
    expected = luma.sample_grid(points, SimilarityTransform(0j, 1 + 0j), downscale)
    np.testing.assert_allclose(luma.extract_tile(downscale, -3, 2, 32, 24), expected, atol=1e-3)
