import numpy as np
import pytest

import facestream
from facestream.geometry import create_grid, pairs_to_points
from facestream.render import canvas
from facestream.render.overlay import draw_faces
from tests.scenes import load_portrait
from tools.evaluate.scoring import compute_signed_distances

POINTS = np.array([-3.2 + 4j, 10.3 + 7.7j, 18.6 + 25j])


@pytest.fixture(scope="module")
def faces():
    return facestream.Tracker().update(load_portrait())


@pytest.mark.parametrize("joined", [False, True])
def test_coverage_matches_distance_to_stroke(joined):
    pixels = create_grid(20, 30, 1, centre=14.5 + 9.5j).ravel()
    distances = abs(compute_signed_distances(pixels, POINTS)) if joined else abs(pixels[:, None] - POINTS).min(1)
    image = np.zeros((20, 30, 3), np.uint8)
    canvas.Canvas.from_image(image).draw_stroke(POINTS, 1.7, (255, 0, 0), joined=joined)
    np.testing.assert_allclose(image[..., 2].ravel(), 255 * np.clip(2.2 - distances, 0, 1), atol=1)
    assert not image[..., :2].any()


@pytest.mark.parametrize("subsampled", [0, 1])
@pytest.mark.parametrize(("left", "top"), [(3, 2), (-2, -3), (12, 13), (-10, 4), (17, 17)])
def test_fill_mask_blends_and_averages_subsampled_planes(left, top, subsampled):
    coverage = np.random.default_rng(0).integers(0, 256, (7, 9), np.uint8)
    plane, full_coverage = np.full((16 >> subsampled,) * 2, 40, np.uint8), np.zeros((40, 40))
    full_coverage[10 + top : 17 + top, 10 + left : 19 + left] = coverage / 255
    canvas.Canvas([np.zeros((16, 16), np.uint8), plane.copy(), plane], tuple).fill_mask(
        coverage, left, top, (200.0,) * 3, 0.5
    )
    np.testing.assert_allclose(
        plane,
        40 + 80 * full_coverage[10:26, 10:26].reshape((len(plane), 1 + subsampled) * 2).mean((1, 3)),
        atol=0.51 + 0.6 * subsampled,
    )


@pytest.mark.parametrize("scale", [1, 3])
def test_contour_is_drawn_at_its_coordinates(faces, scale):
    image = np.zeros((288 * scale, 352 * scale, 3), np.uint8)
    draw_faces(canvas.Canvas.from_image(image), faces, ["contour"], (scale, scale))
    y, x = np.nonzero(image[..., 1])
    normal_offsets = compute_signed_distances(
        (x + 0.5 + 1j * (y + 0.5)) / scale - (0.5 + 0.5j), pairs_to_points(faces[0].contour.points())
    )
    assert abs(normal_offsets).max() < 2
    assert abs(np.average(normal_offsets, weights=image[y, x, 1])) < 0.05
    assert tuple(image.max((0, 1))[::-1]) == (40, 235, 160)


def test_draw_copies_input_and_accepts_greyscale(faces):
    image = load_portrait().copy()
    assert (facestream.draw(image, faces) != load_portrait()).any()
    assert (image == load_portrait()).all()
    assert (facestream.draw(image, faces, layers=[]) == image).all()
    assert np.ptp(facestream.draw(load_portrait()[..., 0], faces), axis=2).max() > 100
    with pytest.raises(ValueError, match="'halo' is not one of"):
        facestream.draw(load_portrait(), faces, layers=["halo"])


@pytest.mark.parametrize("subsampled", [0, 1])
@pytest.mark.parametrize(
    "segment", [(4.3 + 5.6j, 27.1 + 9.2j), (9.7 + 28.4j, 13.2 + 3.3j), (-40 + 8j, 90 + 22j), (25 + 60j, 5 - 30j)]
)
def test_segment_is_one_pixel_wide_and_centred_on_its_line(segment, subsampled):
    planes = [np.zeros((32, 32), np.uint8), *np.zeros((2, 32 >> subsampled, 32 >> subsampled), np.uint8)]
    canvas.Canvas(planes, tuple).draw_segments(np.array([segment]), (255.0,) * 3, 1)
    start, end = segment
    y, x = np.nonzero(planes[0])
    offsets = ((x + 1j * y - start) / np.sign(end - start)).imag
    assert abs(offsets).max() < 1
    assert abs(np.average(offsets, weights=planes[0][y, x])) < 0.02
    length = min(max(abs((end - start).real), abs((end - start).imag)), 32)
    assert [plane.mean() * 32**2 / 255 for plane in planes] == pytest.approx([length] * 3, abs=1)


@pytest.mark.parametrize("segments", [np.zeros((0, 2), complex), np.array([[40 + 3j, 50 + 9j], [-9 - 9j, -3 - 5j]])])
def test_segments_outside_the_canvas_draw_nothing(segments):
    image = np.zeros((20, 30, 3), np.uint8)
    canvas.Canvas.from_image(image).draw_segments(segments, (255, 255, 255), 1)
    assert not image.any()
