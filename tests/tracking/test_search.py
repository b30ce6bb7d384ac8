import numpy as np
import pytest

from facestream import Tracker
from facestream.detection.detector import detect_candidates
from facestream.tracking import search
from tests.scenes import create_background, create_face_transform, paste_head
from tools.synthetic_video import add_noise


@pytest.fixture
def regions(monkeypatch):
    """The regions on which the detector has run."""
    regions = []
    monkeypatch.setattr(
        search,
        "detect_candidates",
        lambda luma, region, min_score: regions.append(region) or detect_candidates(luma, region, min_score),
    )
    return regions


def count_pixels(regions):
    return sum((region.width + 32) * (region.height + 32) for region in regions)


def test_static_scene_with_noise_is_scanned_in_its_first_frame_only(regions):
    tracker, rng = Tracker(), np.random.default_rng(0)
    image = paste_head(create_background(), create_face_transform(176 + 130j))[..., 1]
    tracker.update(image)
    assert regions
    regions.clear()
    assert all(tracker.update(add_noise(image, rng), frame / 10) for frame in range(1, 60))
    assert regions == []


def test_fast_pan_at_720p_is_spread_within_the_budget_and_reaches_every_level(regions):
    tracker, background, pixel_counts = Tracker(), create_background((1280, 720))[..., 1], []
    for frame in range(32):
        start = len(regions)
        tracker.update(np.roll(background, 30 * frame, axis=1))
        pixel_counts.append(count_pixels(regions[start:]))
        if frame == 1:
            regions.clear()
    frame_budget, max_region_size = 3.02 * search.CIF_PIXEL_RATE * search.FACELESS_BUDGET_RATIO / 30, 416 * 176
    assert max(pixel_counts[2:]) < frame_budget + max_region_size
    assert count_pixels(regions) < 30 * frame_budget + max_region_size
    assert {region.downscale for region in regions} == {1, 2, 4, 8, 16, 32}


@pytest.mark.parametrize("eye_distance", [20, 40])
def test_face_is_found_within_400_ms_while_the_camera_pans_and_another_is_tracked(eye_distance):
    tracker, background = Tracker(), create_background()
    for frame in range(45 + 12):
        image = paste_head(np.roll(background, 4 * frame, axis=1), create_face_transform(80 + 110j, 28))
        faces = tracker.update(
            paste_head(image, create_face_transform(270 + 120j, eye_distance)) if frame >= 45 else image
        )
    assert [face.id for face in faces] == [0, 1]


def test_small_static_face_gets_the_slot_that_a_large_one_leaves():
    small_image = paste_head(create_background(), create_face_transform(50 + 100j, 16))
    tracker, both_image = Tracker(max_faces=1), paste_head(small_image, create_face_transform(230 + 130j, 50))
    assert all(tracker.update(both_image)[0].eye_distance > 40 for _ in range(10))
    (face,) = [tracker.update(small_image) for _ in range(7)][-1]
    assert face.eye_distance < 20


@pytest.mark.parametrize("eye_distance", [14, 50])
@pytest.mark.parametrize("first_frame", [4, 6, 8])
def test_first_face_is_found_within_250_ms(first_frame, eye_distance):
    tracker, background = Tracker(), create_background()
    image = paste_head(background, create_face_transform(176 + 130j, eye_distance))
    assert [tracker.update(frame) for frame in [background] * first_frame + [image] * 8][-1]
