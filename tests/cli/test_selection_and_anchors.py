"""Selecting frames, replaying a CSV, and tracking from a user's anchors."""

import av
import numpy as np
import pytest

import facestream
from facestream.geometry import points_to_pairs
from tests import clips
from tests.scenes import GROUND_TRUTH, compute_face_error, create_background, create_face_transform, paste_head


def write_anchors(path, transforms):
    rows = (
        f"{frame},{','.join(map(str, points_to_pairs(transform.transform_points(GROUND_TRUTH.anchors)).ravel()))}\n"
        for frame, transform in transforms.items()
    )
    path.write_text("frame,eye_r_x,eye_r_y,eye_l_x,eye_l_y,mouth_x,mouth_y\n" + "".join(rows))
    return path


def test_selection_keeps_frame_indices_and_audio_sync(run_track, working_directory):
    source = clips.write_clip(working_directory / "clip.mp4", clips.render_frames() * 8, audio_codec="aac")
    assert run_track(source, "--start", 1, "--end", 1.48, "--every", 3, "--csv", "a.csv", "-o", "a.mp4").exit_code == 0
    rows = clips.read_rows(working_directory / "a.csv")
    assert [(int(row["frame"]), float(row["time_s"])) for row in rows] == [(n, n / 25) for n in (25, 28, 31, 34)]
    assert clips.read_video(working_directory / "a.mp4")[0] == pytest.approx([0, 0.12, 0.24, 0.36])
    with av.open(working_directory / "a.mp4") as container:
        times = [frame.time for frame in container.decode(audio=0)]
    assert (times[0], times[-1]) == pytest.approx((0, 0.47), abs=0.03)
    assert [result.frame for result in facestream.track(source, start=1, end=1.48, every=3)] == [25, 28, 31, 34]
    assert "no frame from --start" in run_track(source, "--start", 9, "--csv", "b.csv").stderr


def test_replay_draws_the_same_overlay_as_tracking(run_track, working_directory):
    source = clips.write_clip(working_directory / "clip.mp4")
    run_track(source, "--every", 2, "--csv", "a.csv", "-o", "a.y4m")
    run_track(source, "--replay", "a.csv", "-o", "b.y4m", "--stats", "stats.csv")
    first, second = (clips.read_video(working_directory / name)[1] for name in ("a.y4m", "b.y4m"))
    assert len(second) == 6
    assert abs(first - second).max() <= 6
    assert not any(float(row["locate_ms"]) for row in clips.read_rows(working_directory / "stats.csv"))
    assert "is an input" in run_track(source, "--replay", "a.csv", "--csv", "a.csv", "--overwrite").stderr


@pytest.mark.parametrize(
    ("get_clip_options", "cause"),
    [
        (lambda images: {"frames": [image[:, :320] for image in images]}, "its frame size is 352x288"),
        (lambda images: {"frames": [image[:, ::-1] for image in images]}, "fingerprint of the first frame differs"),
        (lambda images: {"frames": images[:8]}, "ends after 8 frames"),
        (lambda images: {"timestamps": range(0, 24, 2)}, "frame 1 is at 0.040 s, not 0.080 s"),
    ],
)
def test_csv_of_another_video_is_rejected(run_track, working_directory, get_clip_options, cause):
    run_track(clips.write_clip(working_directory / "clip.mp4"), "--csv", "a.csv")
    completed = run_track(
        clips.write_clip(working_directory / "other.mkv", **get_clip_options(clips.render_frames())),
        "--replay",
        "a.csv",
        "-o",
        "b.mp4",
    )
    assert completed.exit_code == 1
    assert cause in completed.stderr
    assert not list(working_directory.glob("b.*"))


@pytest.mark.parametrize(("method", "max_error"), [("learned", 4), ("paper", 15)])
def test_given_anchors_are_kept_and_the_contour_is_estimated(run_track, working_directory, method, max_error):
    anchor_transforms = {frame: clips.FRAME_TRANSFORMS[frame] for frame in (7, 2, 3)}
    anchors = write_anchors(working_directory / "anchors.csv", anchor_transforms)
    run_track(
        clips.write_clip(working_directory / "clip.mp4"), "--anchors", anchors, "--csv", "a.csv", "--method", method
    )
    for result, transform in zip(facestream.read_csv(working_directory / "a.csv"), clips.FRAME_TRANSFORMS, strict=True):
        (face,) = result.faces
        anchor_error = abs(
            np.array([face.eye_r, face.eye_l, face.mouth])
            - points_to_pairs(transform.transform_points(GROUND_TRUTH.anchors))
        ).max()
        assert (anchor_error < 0.001) == (result.frame in anchor_transforms)
        assert face.id == 0
        assert compute_face_error(face, transform) < max_error


def test_anchors_select_another_face_and_an_undetected_one(run_track, working_directory):
    large = create_face_transform(90 + 130j, 44)
    small = create_face_transform(260 + 150j, 30)
    upside_down = create_face_transform(176 + 150j, 40, 170)
    frames = [paste_head(paste_head(create_background(), large), small)] * 4 + [
        paste_head(create_background(seed=1), upside_down)
    ] * 2
    anchors = write_anchors(working_directory / "anchors.csv", {2: small, 4: upside_down})
    run_track(
        clips.write_clip(working_directory / "clip.mp4", frames),
        "--anchors",
        anchors,
        "--max-faces",
        1,
        "--csv",
        "a.csv",
    )
    results = facestream.read_csv(working_directory / "a.csv")
    for result, transform in zip(results, [large, large, small, small, upside_down, upside_down], strict=True):
        assert compute_face_error(result.faces[0], transform) < 6


def test_anchors_with_swapped_eyes_are_rejected(run_track, working_directory):
    (working_directory / "a.csv").write_text(
        "frame,eye_l_x,eye_l_y,eye_r_x,eye_r_y,mouth_x,mouth_y\n0,150,90,190,90,170,130\n"
    )
    assert (
        "line 2: the mouth is not below"
        in run_track(clips.write_clip(working_directory / "clip.mp4"), "--anchors", "a.csv").stderr
    )
