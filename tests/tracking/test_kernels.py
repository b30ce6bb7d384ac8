import numpy as np
import pytest

from facestream.geometry import SimilarityTransform
from facestream.imaging.arrays import convert_to_grey
from facestream.imaging.luma import LumaImage
from facestream.tracking.appearance import Appearance, _compute_max_block_change, compute_correlation, sample_appearance
from facestream.tracking.scene_cuts import SceneCutDetector
from facestream.tracking.smoothing import smooth_points
from tests.scenes import GROUND_TRUTH, load_portrait
from tools.synthetic_video import CIF, warp_image


def test_correlation_matches_numpy():
    first, second = np.random.default_rng(0).standard_normal((2, 26, 30), np.float32)
    second += first
    first, second = first - first.mean(), second - second.mean()
    assert compute_correlation(first, second) == pytest.approx(
        np.corrcoef(first.ravel(), second.ravel())[0, 1], abs=1e-5
    )


@pytest.mark.parametrize(("translation", "axis"), [(0.3 - 0.2j, 1), (-4 + 3j, 1), (2j, 1.03 + 0.05j)])
def test_alignment_recovers_known_motion(translation, axis):
    grey, eyes = convert_to_grey(load_portrait(), rgb=False), GROUND_TRUTH.anchors[:2]
    face = SimilarityTransform(complex(eyes.mean()), complex(eyes[1] - eyes[0]))
    motion = SimilarityTransform(face.origin * (1 - axis) + translation, axis)
    appearance = Appearance(sample_appearance(LumaImage(grey).packed, *face, face.scale), face.scale)
    aligned, correlation, change = appearance.align_to_image(LumaImage(warp_image(grey, motion, CIF)), face)
    np.testing.assert_allclose(aligned, motion.compose_with(face), atol=0.15)
    assert correlation > 0.98
    assert change < 0.2


def test_block_change_measures_a_local_change_and_ignores_uniform_noise():
    first, noise = np.random.default_rng(0).standard_normal((2, 32, 30), np.float32)
    assert _compute_max_block_change(first, first + noise) == 0
    second = first.copy()
    second[20:24, 6:12] += 5
    assert _compute_max_block_change(first, second) == pytest.approx(5)


def test_smoothing_gain_rises_with_the_residual_of_each_group():
    predicted, measured = np.zeros(5, complex), np.array([0.01, -0.01j, 1, 0.01, 30j])
    smooth_points(predicted, measured, np.array([0, 2, 3, 5]), 1.0, 0.2)
    # Far below the noise, equal to it, and in a group that is far above it.
    np.testing.assert_allclose(predicted / measured, [0.2, 0.2, 0.6, 1, 1], atol=1e-4)


@pytest.mark.parametrize(("changed_fraction", "is_cut"), [(0, False), (0.3, False), (0.5, True)])
def test_scene_cut_requires_a_large_changed_fraction(changed_fraction, is_cut):
    cut_detector, plane = SceneCutDetector(), np.full((288, 352), 100, np.uint8)
    cut_detector.detect_possible_cut(LumaImage(plane))
    plane = plane + np.uint8(5)
    plane[:, : int(changed_fraction * 352)] = 30
    assert cut_detector.detect_possible_cut(LumaImage(plane)) == is_cut
