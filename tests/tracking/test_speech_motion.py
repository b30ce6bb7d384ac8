import numpy as np
import pytest

from facestream.detection.landmarks import load_mean_shape
from facestream.geometry import SimilarityTransform, create_grid
from facestream.imaging.luma import LumaImage
from facestream.tracking import speech_motion

FACE = SimilarityTransform(100 + 60j, 50 + 10j)
POINTS = load_mean_shape().points


def render_edges(chin_shift=0.0, lip_contrast=30, brightness=0):
    """Return an image with a soft edge across the chin and across the lips. `chin_shift` is in face sizes."""
    heights = FACE.inverse_transform_points(create_grid(200, 200, 1, 99.5 + 99.5j)).imag
    lip_edge = lip_contrast * (np.tanh((heights - POINTS[[62, 66]].imag.mean()) / 0.05) - 1)
    return LumaImage(
        np.uint8(brightness + 110.5 + lip_edge - 30 * np.tanh((heights - POINTS[8].imag - chin_shift) / 0.05))
    )


def follow_image(luma):
    """Return each landmark's shift in face sizes, and the lips' change, from the default image to `luma`."""
    landmarks = FACE.transform_points(POINTS)
    templates = speech_motion.sample_profiles(render_edges().packed, landmarks, FACE.axis)
    lip_change = speech_motion.follow_profiles(luma.packed, landmarks, FACE.axis, templates)
    return FACE.inverse_transform_points(landmarks) - POINTS, lip_change


def test_profiles_are_means_of_parallel_lines():
    edge = 30 * np.tanh(speech_motion.SAMPLE_SPACING * (np.arange(speech_motion.SAMPLE_COUNT) - 3.5) / 0.05)
    profiles = speech_motion.sample_profiles(render_edges().packed, FACE.transform_points(POINTS), FACE.axis)
    np.testing.assert_allclose(profiles, [110 - edge, 110 + edge], atol=1.5)


@pytest.mark.parametrize(("chin_shift", "brightness"), [(0.03, 0), (-0.02, 0), (0, 25)])
def test_chin_follows_its_edge(chin_shift, brightness):
    shifts, lip_change = follow_image(render_edges(chin_shift, brightness=brightness))
    np.testing.assert_allclose(shifts[[8, 0, 57]], [1j * chin_shift, 0, 0], atol=0.007)
    assert lip_change < 0.02


def test_lip_change_is_relative_to_the_contrast():
    # The contrast changes by 20, about a mean of 20.
    assert follow_image(render_edges(lip_contrast=10))[1] == pytest.approx(1, abs=0.06)
