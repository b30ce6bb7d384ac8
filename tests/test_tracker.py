"""The stages that the public `Tracker` adds to face tracking."""

import subprocess
import sys

import cv2
import numpy as np
import pytest

import facestream
from tests.scenes import load_portrait


@pytest.fixture(scope="module")
def portrait():
    return cv2.resize(load_portrait(), None, fx=2, fy=2)


def track_in_own_loop(tracker, portrait):
    keyframes = []
    for index in range(4):
        faces = tracker.update(portrait, time=index / 5)
        keyframes += tracker.keyframes
    return faces, keyframes + tracker.flush_keyframes()


def test_keyframes_and_marks_arrive_in_the_callers_loop(portrait):
    tracker = facestream.Tracker(wrinkles=True, sensitivity=1, skin_method="paper", expressions=True)
    (face,), keyframes = track_in_own_loop(tracker, portrait)
    assert [(keyframe.face_id, keyframe.frame < 2) for keyframe in keyframes] == [(0, True), (0, False)]
    assert (keyframes[0].skin.wrinkle_status, keyframes[0].skin.acne_status) == ("ok", "not_run")
    assert tracker.skins[0] is keyframes[0].skin
    assert len(face.marks) == len(tracker.skins[0].wrinkles) > 0
    assert face.head
    (face,) = tracker.update(portrait, time=0)  # a seek
    assert (face.marks, tracker.skins) == ((), {})


def test_analysis_is_independent_of_the_callers_buffer(portrait):
    def analyse_first_interval(erase):
        tracker, buffer = facestream.Tracker(wrinkles=True, acne=True), portrait.copy()
        tracker.update(buffer)
        if erase:
            buffer[:] = 0
        return tracker.flush_keyframes()[0]

    assert analyse_first_interval(erase=True) == analyse_first_interval(erase=False)


def test_worker_thread_gives_the_same_keyframes(portrait):
    expected, actual = (
        track_in_own_loop(facestream.Tracker(acne=True, live=live), portrait)[1] for live in (False, True)
    )
    assert actual == expected != []


def test_draw_takes_one_face_and_layers_as_the_command_does(portrait):
    faces = facestream.Tracker().update(portrait)
    expected = facestream.draw(portrait, faces, layers=["contour", "label"])
    assert np.array_equal(facestream.draw(portrait, faces[0], layers="contour, label"), expected)
    assert np.array_equal(facestream.draw(portrait, faces, layers="none"), portrait)
    assert (facestream.draw(portrait, faces, layers="all") != portrait).sum() > (expected != portrait).sum()
    red_contour = facestream.draw(portrait, faces, layers="contour", color=(255, 0, 0), line_width=5)
    assert (red_contour == (0, 0, 255)).all(axis=2).sum() > 1000


def test_imports_leave_imshow_working(portrait, tmp_path):
    """On Linux, `cv2.imshow` hangs if av is imported before cv2."""
    script = """
import sys, numpy, facestream
image, tracker = numpy.load(sys.argv[1]), facestream.Tracker(expressions=True, wrinkles=True, acne=True)
faces = tracker.update(image)
facestream.draw_skin(image, [tracker.flush_keyframes()[0].skin, facestream.analyse_skin(image)])
facestream.draw(image, faces, layers="all")
print(len(faces), "av" in sys.modules)
"""
    np.save(tmp_path / "image.npy", portrait)
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "image.npy"], text=True) == "1 False\n"
    script = "import sys; from facestream import probe_video; print(*[n for n in sys.modules if n in ('av', 'cv2')])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "cv2 av\n"
