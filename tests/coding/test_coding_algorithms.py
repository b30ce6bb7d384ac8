import cmath

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import facestream
from facestream.coding import importance, mpeg4, regions
from facestream.coding.compare import RateDistortionPoint, compute_bd_psnr, compute_bd_rate
from facestream.coding.cost import CostAccumulator
from facestream.coding.distortion import DistortionMeter
from facestream.config import EncodeOptions
from facestream.contour.model import FaceFrame
from facestream.geometry import SimilarityTransform, pairs_to_points
from facestream.results import Contour
from tests.scenes import compute_curve_distance

KEY_POINTS = np.array([-20, 20, 44j, 28j, -16 + 44j, 16 + 44j])  # mouth to nose is 16, and the mouth is 32 wide


def create_face(transform, chin=72j):
    keys = transform.transform_points(KEY_POINTS)
    parameters = np.array([chin.real, chin.imag, -36, 48, 36, 48, -44, 44]) * transform.scale
    return facestream.Face(
        0, "tracked", 1, Contour(FaceFrame.from_anchors(keys[:3]), parameters), 0, 0, 0, 0, keys, None
    )


@given(st.floats(0.6, 2), st.floats(-3, 3))
def test_qp_offsets_match_a_reference_computed_from_distances(size, angle):
    face = create_face(SimilarityTransform(170 + 130j, cmath.rect(size, angle)))
    offsets, frame = (
        importance.compute_qp_offsets([face], (352, 283), EncodeOptions(12, region="jaw")),
        face.contour.frame,
    )
    outline = frame.axes.inverse_transform_points(pairs_to_points(face.contour.points()))
    assert offsets.shape == (18, 22)
    for (row, column), offset in np.ndenumerate(offsets):
        point = frame.axes.inverse_transform_points(complex(16 * column + 7.5, 16 * row + 7.5))
        outside = -cv2.pointPolygonTest(np.float32(outline.view(float).reshape(-1, 2)), (point.real, point.imag), True)
        sides = outline.real.min() - point.real, point.real - outline.real.max(), outline.imag.min() - point.imag
        from_box, fade = max(*sides, point.imag - outline.imag.max()), importance.JAW_FADE * frame.eye_distance
        assert np.clip(12 * from_box / fade, 0, 12) - 1 <= offset <= np.clip(12 * outside / fade, 0, 12) + 1
        assert offset == 0 or outside > 0


@given(st.integers(1, 70), st.integers(1, 120), st.integers(0, 99))
def test_roi_rectangles_reproduce_the_offsets_or_lower_them(rows, columns, seed):
    offsets = np.random.default_rng(seed).integers(0, 9, (rows, columns), np.int32)
    rectangles, painted = regions.rectangles_of(offsets), np.full((rows, columns), 99)
    for top, bottom, left, right, offset in rectangles[::-1]:
        painted[top // 16 : bottom // 16, left // 16 : right // 16] = offset
    assert len(rectangles) <= regions.CAPACITY
    assert (painted == offsets).all() if offsets.size < regions.CAPACITY else (painted <= offsets).all()


def test_bjontegaard_figures_of_known_curves():
    def create_curve(rate_ratio):
        return [
            RateDistortionPoint(0, rate_ratio * rate, {"face": 10 * np.log10(rate) + 20})
            for rate in (30, 70, 150, 400, 900)
        ]

    assert compute_bd_rate(create_curve(1), create_curve(0.6), "face") == pytest.approx(-40)
    assert compute_bd_psnr(create_curve(1), create_curve(0.5), "face") == pytest.approx(3.0103, abs=1e-3)
    assert np.isnan(compute_bd_psnr(create_curve(1), create_curve(100), "face"))


def test_feature_points_lie_on_the_contour_with_odd_numbers_on_the_persons_left():
    face = create_face(SimilarityTransform(0, 1))
    points = mpeg4.compute_feature_points(face)
    assert points[0] == pytest.approx(72j)
    assert (points[1::2].real > 0).all()
    np.testing.assert_allclose(points[1::2], -points[2::2].conj(), atol=1e-6)
    np.testing.assert_allclose(points[3:].imag, [44, 44, 28, 28])
    assert (
        compute_curve_distance(np.pad(points.view(float).reshape(-1, 2), ((5, 5), (0, 0))), face.contour.points())
        < 0.05
    )


def test_parameter_cost_of_constant_motion():
    faces = [create_face(SimilarityTransform(100 + frame + 100j, 1)) for frame in range(1000)]
    accumulator = CostAccumulator((1.0, 16.0))
    for block in np.split(
        np.array([[*face.key_points[:3].view(float), *face.contour.parameters] for face in faces]), 50
    ):
        accumulator.add_rows(block, np.zeros(len(block)))
    exact, coarse = accumulator.compute_costs()
    assert exact.bits == pytest.approx(3 * 3 + 11, abs=0.2)  # three differences of 1, and eleven of 0
    assert exact.entropy < 0.2
    assert exact.error < 1e-4
    assert 1 < coarse.error < 8
    assert coarse.relative_error == pytest.approx(100 * coarse.error / 40)


def test_contour_error_matches_a_reference_computed_from_contours():
    face, accumulator = create_face(SimilarityTransform(100.3 + 90.6j, cmath.rect(1.1, 2))), CostAccumulator((4.0,))
    values = np.append(face.key_points[:3].view(float), face.contour.parameters)
    accumulator.add_rows(values[None], np.zeros(1))
    quantised, curve = np.rint(values / 4) * 4, pairs_to_points(face.contour.points())
    rebuilt = pairs_to_points(Contour(FaceFrame.from_anchors(quantised[:6].view(complex)), quantised[6:]).points())
    expected = abs(((rebuilt - curve) * np.exp(-1j * np.angle(np.gradient(curve)))).imag).mean()
    assert accumulator.compute_costs()[0].error == pytest.approx(expected, abs=1e-4)


@given(st.floats(-3.2, 3.2))
def test_default_region_covers_eyes_forehead_and_chin_at_any_roll(angle):
    transform = SimilarityTransform(170 + 140j, cmath.rect(1.2, angle))
    offsets = importance.compute_qp_offsets([create_face(transform)], (352, 288), EncodeOptions(12))
    points = transform.transform_points(np.array([-20, 20, -25j, 52j, -75j, 80])) / 16
    assert offsets[points.imag.astype(int), points.real.astype(int)].tolist() == [0, 0, 0, 0, 12, 12]


def test_ssim_of_a_brightness_change_is_its_luminance_term():
    meter, mask = DistortionMeter(with_ssim=True), np.pad(np.ones((8, 8), np.uint8), 12)
    meter.add_frame(np.full((32, 32), 100, np.uint8), np.full((32, 32), 50, np.uint8), mask)
    assert meter.compute_face_ssim() == pytest.approx((2 * 100 * 50 + 6.5) / (100**2 + 50**2 + 6.5))
    assert meter.compute_psnr()["face"] == pytest.approx(20 * np.log10(255 / 50))
