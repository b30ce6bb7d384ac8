import filecmp
import json
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

import facestream
from facestream.contour.model import FaceFrame
from facestream.geometry import pairs_to_points
from facestream.results import Contour
from tests import clips
from tests.scenes import (
    DEMO_CLIP,
    GROUND_TRUTH,
    compute_face_error,
    create_background,
    create_face_transform,
    paste_head,
)

# As docs/csv.md names them.
PARAMETER_NAMES = ["a_w", "a_v", "b_w", "b_v", "c_w", "c_v", "d_w", "e_w"]
STAGES = ["decode", "detect", "locate", "contour", "skin", "show", "draw", "encode", "export"]


def list_file_names(directory):
    return sorted(path.name for path in directory.iterdir())


def parse_points(row, *columns):
    return [(float(row[f"{name}_x"]), float(row[f"{name}_y"])) for name in columns]


def test_default_outputs_and_summary(run_track, working_directory):
    completed = run_track(DEMO_CLIP)
    assert completed.exit_code == 0
    assert list_file_names(working_directory) == [
        f"astronaut_cif.tracked.{suffix}" for suffix in ("csv", "csv.json", "mp4")
    ]
    for words in ("120 frames, 120 with a face, 1 face in all", "per second", "95th percentile", "contour", "Wrote"):
        assert words in completed.stderr
    assert not completed.stdout


@pytest.mark.parametrize(("method", "max_error"), [("learned", 4), ("paper", 15)])
def test_contour_is_reconstructed_from_the_csv(run_track, working_directory, method, max_error):
    source = clips.write_clip(working_directory / "clip.mp4")
    run_track(source, "--csv", "a.csv", "--method", method)
    assert list_file_names(working_directory) == ["a.csv", "a.csv.json", "clip.mp4"]
    rows, results = clips.read_rows(working_directory / "a.csv"), facestream.track(source, method=method)
    for row, result, transform in zip(rows, results, clips.FRAME_TRANSFORMS, strict=True):
        frame = FaceFrame.from_anchors(pairs_to_points(parse_points(row, "eye_r", "eye_l", "mouth")))
        contour, (face,) = Contour(frame, np.array([float(row[name]) for name in PARAMETER_NAMES])), result.faces
        np.testing.assert_allclose(contour.points(), face.contour.points(), atol=0.01)
        np.testing.assert_allclose(parse_points(row, *"abcde"), contour.end_points(), atol=0.01)
        np.testing.assert_allclose(
            parse_points(row, "nose", "mouth_r", "mouth_l"), face.landmarks[[33, 48, 54]], atol=0.01
        )
        assert (int(row["frame"]), float(row["time_s"]), row["status"]) == (result.frame, result.time, face.status)
        assert compute_face_error(face, transform) < max_error
    metadata = json.loads((working_directory / "a.csv.json").read_text())
    assert [metadata[key] for key in ("width", "fps", "frames", "complete")] == [352, 25, 12, True]

    run_track(source, "--csv", "b.csv", "--method", method)
    assert (working_directory / "a.csv").read_bytes() == (working_directory / "b.csv").read_bytes()


def test_frames_without_a_face_get_empty_rows(run_track, working_directory):
    assert (
        run_track(
            clips.write_clip(working_directory / "wall.mp4", [create_background()] * 3), "--csv", "a.csv"
        ).exit_code
        == 0
    )
    non_empty_cells = [
        {key: cell for key, cell in row.items() if cell != ""} for row in clips.read_rows(working_directory / "a.csv")
    ]
    assert non_empty_cells == [{"frame": str(i), "time_s": f"{i / 25:.6f}", "status": "none"} for i in range(3)]


def test_stats_time_only_the_stages_that_run(run_track, working_directory):
    run_track(clips.write_clip(working_directory / "clip.mp4"), "--stats", "stats.csv")
    rows = clips.read_rows(working_directory / "stats.csv")
    assert float(rows[0]["detect_ms"]) > 0
    for row in rows:
        assert float(row["draw_ms"]) == float(row["encode_ms"]) == 0
        assert float(row["total_ms"]) == pytest.approx(sum(float(row[f"{stage}_ms"]) for stage in STAGES), abs=1e-3)


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "webm"])
@pytest.mark.parametrize("audio_codec", ["aac", "pcm_s16le"])
def test_video_keeps_size_timestamps_and_audio(run_track, working_directory, suffix, audio_codec):
    timestamps = [0, 1, 2, 5, 6, 10, 11, 12, 20, 21, 22, 23]
    run_track(
        clips.write_clip(working_directory / "clip.mkv", timestamps=timestamps, audio_codec=audio_codec),
        "-o",
        f"out.{suffix}",
        "--layers",
        "none",
    )
    times, frames = clips.read_video(working_directory / f"out.{suffix}")
    assert np.subtract(times, times[0]) == pytest.approx(np.divide(timestamps, 25), abs=1e-3)
    assert abs(frames - clips.render_frames()).mean() < 4
    with av.open(working_directory / f"out.{suffix}") as container:
        tone = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    assert np.sum(abs(tone) > 0.5 * abs(tone).max()) / 48000 == pytest.approx(12 / 25 * 2 / 3, rel=0.15)


def test_rotated_anamorphic_video_is_written_upright_with_its_aspect_ratio(run_track, working_directory):
    def configure_stream(stream):
        stream.set_display_rotation(90)
        stream.codec_context.sample_aspect_ratio = Fraction(6, 5)

    source = clips.write_clip(
        working_directory / "phone.mp4",
        [np.rot90(image, -1) for image in clips.render_frames()],
        configure_stream=configure_stream,
    )
    run_track(source, "-o", "out.mp4", "--layers", "none")
    assert abs(clips.read_video(working_directory / "out.mp4")[1] - clips.render_frames()).mean() < 4
    with av.open(working_directory / "out.mp4") as container:
        assert container.streams.video[0].sample_aspect_ratio == Fraction(5, 6)


def test_scale_layers_and_hud(run_track, working_directory):
    source = clips.write_clip(working_directory / "clip.mp4")
    run_track(source, "-o", "clean.y4m", "--scale", 2, "--layers", "none")
    run_track(source, "-o", "drawn.y4m", "--scale", 2, "--layers", "anchors", "--csv", "a.csv")
    run_track(source, "-o", "hud.y4m", "--scale", 2, "--layers", "none", "--hud")
    clean, drawn, hud = (
        clips.read_video(working_directory / f"{name}.y4m")[1][5] for name in ("clean", "drawn", "hud")
    )
    assert clean.shape == (576, 704, 3)

    anchors = 2 * pairs_to_points(
        parse_points(clips.read_rows(working_directory / "a.csv")[5], "eye_r", "eye_l", "mouth")
    ) + (0.5 + 0.5j)
    distances = abs(np.argwhere((drawn != clean).any(2)) @ [1j, 1] - anchors[:, None])
    assert distances.min(0).max() < 8
    assert distances.min(1).max() < 1
    assert 50 < np.argwhere(hud != clean).max() < 300


@pytest.mark.parametrize("width", [2, 272, 288, 320])
def test_overlay_is_identical_on_padded_and_unpadded_planes(run_track, working_directory, width):
    """An encoder's rows are padded at some widths. The overlay must land where `draw` puts it on a plain array."""
    source = clips.write_clip(working_directory / "clip.mp4", [image[:, :width] for image in clips.render_frames()[:2]])
    layers = ["contour", "points", "anchors"]
    assert run_track(source, "-o", "hud.mp4", "--hud", "--layers", "all").exit_code == 0
    run_track(source, "-o", "drawn.y4m", "--layers", ",".join(layers))
    run_track(source, "-o", "clean.y4m", "--layers", "none")
    drawn, clean = (clips.read_video(f"{name}.y4m")[1][0] for name in ("drawn", "clean"))
    result = next(facestream.track(source))
    expected_change = abs(facestream.draw(result.image, result.faces, layers=layers).astype(int) - result.image).max(2)
    actual_change = abs(drawn - clean).max(2)
    assert (expected_change > 60).any() == (width > 2)
    assert (actual_change[expected_change > 60] > 0).all()
    assert not actual_change[cv2.dilate(np.uint8(expected_change > 0), np.ones((9, 9))) == 0].any()


def test_independent_detects_each_frame_with_a_new_id(run_track, working_directory):
    run_track(
        clips.write_clip(working_directory / "clip.mp4", clips.render_frames()[:3]), "--independent", "--csv", "a.csv"
    )
    rows = clips.read_rows(working_directory / "a.csv")
    assert [(row["face_id"], row["status"]) for row in rows] == [(face_id, "detected") for face_id in "012"]


def test_pixel_format_describes_raw_video(run_track, working_directory):
    source = clips.write_clip(working_directory / "a_cif.yuv", codec="rawvideo", pixel_format="yuv444p")
    run_track(source, "--pixel-format", "yuv444p", "-o", "a.y4m", "--layers", "none")
    assert abs(clips.read_video("a.y4m")[1] - clips.render_frames()).mean() < 4


def test_pose_columns_hold_the_angles_of_the_face(run_track, working_directory):
    transform = create_face_transform(176 + 130j, 44, 20)
    eye_r, eye_l, _ = transform.transform_points(GROUND_TRUTH.anchors)
    roll, image = np.angle(eye_l - eye_r, deg=True), paste_head(create_background(), transform)
    source = clips.write_clip(working_directory / "clip.mp4", [image, image[:, ::-1]])
    run_track(source, "--independent", "--csv", "a.csv")
    rows, (face,) = clips.read_rows(working_directory / "a.csv"), next(facestream.track(source)).faces
    assert [float(row["roll_deg"]) for row in rows] == pytest.approx([roll, -roll], abs=3)
    assert (float(rows[0]["yaw_deg"]), float(rows[0]["pitch_deg"])) == pytest.approx((face.yaw, face.pitch), abs=0.006)
    assert abs(face.yaw) < 15  # the portrait is frontal


def test_batch_size_does_not_change_the_outputs(run_track, working_directory, monkeypatch):
    source = clips.write_clip(working_directory / "clip.mp4", clips.render_frames() * 12)
    run_track(source, "-o", "many.y4m", "--csv", "many.csv")
    monkeypatch.setattr("facestream.pipeline._MAX_BATCH_SIZE", 1)
    run_track(source, "-o", "one.y4m", "--csv", "one.csv")
    for suffix in ("csv", "y4m"):
        assert filecmp.cmp(f"many.{suffix}", f"one.{suffix}", shallow=False)


def test_failed_source_does_not_stop_the_others(run_track, working_directory):
    first, second = (clips.write_clip(working_directory / name) for name in ("a.mp4", "b.mkv"))
    assert run_track(first, second).exit_code == 2
    assert run_track(first, "absent.mp4", second, "--out-dir", "out", "--csv", "faces.csv").exit_code == 1
    assert list_file_names(working_directory / "out") == [
        "a.faces.csv",
        "a.faces.csv.json",
        "b.faces.csv",
        "b.faces.csv.json",
    ]
