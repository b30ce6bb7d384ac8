import math

from facestream import Tracker
from facestream.tracking import confirmation
from tests.scenes import create_background, create_face_transform, paste_head


def list_frames_with_a_face(visible_frames, frame_rate=30):
    """Track 24 frames, of which `visible_frames` show a face."""
    tracker, background = Tracker(), create_background()
    portrait = paste_head(background, create_face_transform(176 + 130j))
    images = [portrait if frame in visible_frames else background for frame in range(24)]
    return [frame for frame, image in enumerate(images) if tracker.update(image, frame / frame_rate)]


def test_transient_face_is_reported_only_at_high_plausibility(monkeypatch):
    assert list_frames_with_a_face([6, 7, 8])
    monkeypatch.setattr(confirmation, "MIN_IMMEDIATE_PLAUSIBILITY", math.inf)
    assert not list_frames_with_a_face([6, 7, 8])


def test_confirmation_delays_a_persistent_face_by_three_frames(monkeypatch):
    undelayed_frames = list_frames_with_a_face(range(6, 24))
    monkeypatch.setattr(confirmation, "MIN_IMMEDIATE_PLAUSIBILITY", math.inf)
    assert list_frames_with_a_face(range(6, 24)) == undelayed_frames[3:] != []


def test_first_frame_and_low_frame_rate_need_no_confirmation(monkeypatch):
    monkeypatch.setattr(confirmation, "MIN_IMMEDIATE_PLAUSIBILITY", math.inf)
    assert list_frames_with_a_face([0]) == [0]
    assert list_frames_with_a_face([6], frame_rate=2) == [6]
