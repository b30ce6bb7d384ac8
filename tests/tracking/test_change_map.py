import cv2
import numpy as np
import pytest

from facestream.detection.detector import Tile
from facestream.geometry import SimilarityTransform
from facestream.imaging.luma import DisplayGeometry, LumaImage
from facestream.tracking import change_map
from facestream.tracking.block_means import BlockMeans
from facestream.tracking.change_map import SCAN_PERIOD, ChangeMap
from tools.synthetic_video import add_noise

BACKGROUND = np.full((288, 352), 100, np.uint8)
DISTANT_FACE = SimilarityTransform(300 + 200j, 20 + 0j)


def add_square(left, top, size, intensity=160):
    return cv2.rectangle(BACKGROUND.copy(), (left, top, size, size), intensity, -1)


def list_regions(images, faces=(), level_count=1, min_size=0):
    """Return the regions that are due in each of `images`, one period apart, after a full scan of BACKGROUND."""
    changes, regions = ChangeMap(LumaImage(BACKGROUND).geometry, level_count), []
    changes.request_full_scan()
    for period, image in enumerate([BACKGROUND, *images]):
        is_any_due = changes.compare_image(LumaImage(image), (period + 0.5) * SCAN_PERIOD, faces, period and min_size)
        regions.append([])
        while region := changes.select_region():
            changes.record_scan(region)
            regions[-1].append(region)
        assert is_any_due == bool(regions[-1])
    return regions[1:]


def select_region_reference(image, downscale):
    """The bounding box of the cells with 7 changed blocks among the 4 x 4 around them, grown by one cell."""
    block = 8 * downscale
    is_changed = np.pad(image[block // 2 :: block, block // 2 :: block] != 100, 1)
    shape = 18 // downscale, 22 // downscale
    cells = [
        (row, column)
        for row, column in np.ndindex(shape)
        if is_changed[2 * row : 2 * row + 4, 2 * column : 2 * column + 4].sum() >= 7
    ]
    if not cells:
        return []
    top, left = 16 * np.maximum(np.min(cells, axis=0) - 1, 0)
    bottom, right = 16 * np.minimum(np.max(cells, axis=0) + 2, shape)
    return [Tile(downscale, left, top, right - left, bottom - top)]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("downscale", [1, 2])
def test_region_matches_reference(downscale, seed):
    rng, block = np.random.default_rng(seed), 8 * downscale
    image = add_square(*(block * rng.integers(0, 280 // block, 2)).tolist(), block * int(rng.integers(1, 7)))
    (regions,) = list_regions([image], level_count=2)
    assert [region for region in regions if region.downscale == downscale] == select_region_reference(image, downscale)


@pytest.mark.parametrize("channel_count", [1, 3])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize(("quarter_turns", "pixel_aspect"), [(0, 1), (1, 1), (2, 2), (3, 2)])
def test_block_means_match_reference(quarter_turns, pixel_aspect, mirrored, channel_count):
    geometry = DisplayGeometry(90, 52, quarter_turns, mirrored, pixel_aspect)
    stored = np.random.default_rng(0).integers(0, 256, (52, 96, channel_count), np.uint8)  # with padded rows
    means = BlockMeans(geometry, 3).sample_image(LumaImage(stored, geometry))
    display = geometry.orient_image(stored[:, :90, channel_count // 3])
    ys, xs = (
        np.minimum((np.arange(3 * count) + 0.5) * 8 / 3 / pixel_size, length - 1).astype(int)
        for count, pixel_size, length in zip(
            means.shape[1:], (1, geometry.display_pixel_aspect), display.shape, strict=True
        )
    )
    expected, size = display[np.ix_(ys, xs)], 3
    for level_means in means:
        expected = expected.reshape(len(expected) // size, size, -1, size).mean((1, 3))
        np.testing.assert_allclose(level_means[: len(expected), : expected.shape[1]], expected, atol=1e-3)
        rows, columns = (np.r_[:count, count - 2 : count - 2 + count % 4] for count in expected.shape)
        expected, size = expected[np.ix_(rows, columns)], 2


def test_region_is_selected_once_and_noise_is_ignored():
    rng = np.random.default_rng(0)
    regions = list_regions([add_noise(add_square(96, 64, 32), rng, 5) for _ in range(3)])
    assert regions == [[Tile(1, 80, 48, 64, 64)], [], []]


def test_gradual_change_accumulates():
    assert any(list_regions([add_square(96, 64, 32, level) for level in range(101, 125)]))


def test_global_change_is_covered_once_by_bounded_regions_from_the_coarsest_level():
    (regions,) = list_regions([BACKGROUND + 50], level_count=3)
    assert regions == [
        Tile(4, 0, 0, 96, 80),
        Tile(2, 0, 0, 176, 144),
        Tile(1, 0, 0, 352, 144),
        Tile(1, 0, 144, 352, 144),
    ]


def test_levels_below_min_size_are_not_due():
    (regions,) = list_regions([BACKGROUND + 50], level_count=3, min_size=40)
    assert [region.downscale for region in regions] == [4, 2]


def test_change_on_a_tracked_head_is_scanned_late_and_an_unchanged_image_later():
    regions = list_regions([add_square(96, 64, 32)] * 512, [SimilarityTransform(112 + 74j, 20 + 0j)])
    assert [period for period, due in enumerate(regions, 1) if due] == [
        change_map.SLIGHT_CHANGE_INTERVAL,
        change_map.UNCHANGED_INTERVAL,
    ]


@pytest.mark.parametrize(
    ("faces", "interval"),
    [
        ([], 1),
        ([DISTANT_FACE], 2),
        ([SimilarityTransform(112 + 10j, 20 + 0j)], 8),
        ([SimilarityTransform(112 + 150j, -20 + 0j)], 8),
        ([SimilarityTransform(300 + 200j, 40 + 0j)], 8),
        ([SimilarityTransform(340 + 280j, 80 + 0j)], 16),
    ],
    ids=["no face", "similar size", "body", "inverted body", "finer level", "much finer level"],
)
def test_persistent_change_is_scanned_at_once_and_then_at_its_interval(faces, interval):
    regions = list_regions([add_square(96, 64, 32, 130 + period % 3 * 50) for period in range(48)], faces)
    periods = [period for period, due in enumerate(regions, 1) if due]
    assert periods[0] == 1
    assert [period for period in periods if period > 16] == list(range(16 + interval, 49, interval))


def test_novel_change_is_scanned_at_once_beside_a_persistent_one():
    images = [add_square(96, 64, 32, 130 + period % 3 * 50) for period in range(9)]
    images[-1][192:224, 32:64] = 200
    assert list_regions(images, [DISTANT_FACE])[-1] == [Tile(1, 16, 176, 64, 64)]
