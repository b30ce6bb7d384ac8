"""What a replay restores, verifies and reports."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests import clips


@pytest.fixture(autouse=True)
def source(working_directory):
    return clips.write_clip(working_directory / "a.mp4")


def replay_to_csv(track, *options, source="a.mp4"):
    """Return the command's result, the new CSV's rows and its metadata."""
    result = track(source, "--replay", "a.csv", "--csv", "b.csv", "--overwrite", *options)
    return result, pd.read_csv("b.csv"), json.loads(Path("b.csv.json").read_text())


def test_decode_options_are_restored(run_command, run_track, working_directory):
    clips.write_clip(working_directory / "raw.yuv", codec="rawvideo", pixel_format="yuv422p")
    run_track("raw.yuv", "--size", "cif", "--pixel-format", "yuv422p", "--fps", 50, "--csv", "a.csv")
    _, rows, _ = replay_to_csv(run_track, source="raw.yuv")
    assert list(rows.time_s) == pytest.approx(np.arange(12) / 50)
    assert rows.a_v.notna().all()
    assert run_command("report", "a.csv", "--source", "raw.yuv").exit_code == 0
    assert replay_to_csv(run_track)[0].exit_code == 0  # a compressed copy needs no size


def test_explicit_options_override_stored_ones_even_at_their_defaults(run_track):
    run_track("a.mp4", "--every", 3, "--start", 0.1, "--csv", "a.csv")
    assert list(replay_to_csv(run_track)[1].frame) == [3, 6, 9]
    assert list(replay_to_csv(run_track, "--every", 1, "--start", 0)[1].frame) == list(range(12))
    assert list(replay_to_csv(run_track, "--fps", 50)[1].time_s) == [0.06, 0.12, 0.18]


@pytest.mark.parametrize(("start", "expected_frames"), [(0.21, [7, 10]), (0.28, [7, 10]), (0, [1, 4, 7, 10])])
def test_different_start_aligns_to_the_stored_frames(run_track, start, expected_frames):
    run_track("a.mp4", "--every", 3, "--start", 0.15, "--csv", "a.csv")
    _, rows, _ = replay_to_csv(run_track, "--start", start)
    assert list(rows.frame) == expected_frames
    assert rows.a_v[rows.frame >= 4].notna().all()


def test_videos_that_both_fade_in_are_distinguished(run_command, run_track, working_directory):
    frames = [np.uint8(image * min(index / 4, 1)) for index, image in enumerate(clips.render_frames())]
    run_track(clips.write_clip(working_directory / "a.mp4", frames), "--csv", "a.csv")
    assert (
        replay_to_csv(run_track, source=clips.write_clip(working_directory / "copy.mkv", frames, codec="mpeg4"))[
            0
        ].exit_code
        == 0
    )
    clips.write_clip(working_directory / "other.mp4", [frame[:, ::-1] for frame in frames])
    for result in (
        run_track("other.mp4", "--replay", "a.csv", "-o", "out.mp4"),
        run_track("other.mp4", "--anchors", "a.csv", "-o", "out.mp4"),
        run_command("report", "a.csv", "--source", "other.mp4", "-o", "out.html"),
    ):
        assert (result.exit_code, "fingerprint of frame 7" in result.stderr) == (1, True)
    assert not list(working_directory.glob("out*"))


def test_tracker_options_are_inherited_from_the_stored_csv(run_track):
    run_track("a.mp4", "--method", "paper", "--max-faces", 3, "--csv", "a.csv")
    options = replay_to_csv(run_track)[2]["options"]
    assert (options["method"], options["max_faces"], options["replay"]) == ("paper", 3, "a.csv")
    Path("a.csv.json").unlink()
    assert replay_to_csv(run_track)[2]["options"]["method"] is None


def test_replay_of_an_incomplete_csv_is_incomplete(run_track):
    run_track("a.mp4", "--csv", "a.csv")
    pd.read_csv("a.csv")[:5].to_csv("a.csv")
    metadata = json.loads(Path("a.csv.json").read_text())
    Path("a.csv.json").write_text(json.dumps(metadata | {"complete": False, "frames": 5}))
    result, rows, metadata = replay_to_csv(run_track)
    assert (result.exit_code, len(rows), metadata["complete"]) == (1, 5, False)
    assert "a.csv: is incomplete, and ends at frame 4" in result.stderr
    assert replay_to_csv(run_track, "--end", 0.2)[2]["complete"]


@pytest.mark.parametrize(("column", "expected_shift"), [("a_y", 0), ("a_v", 3)])
def test_parameters_override_end_points_with_one_warning(run_command, run_track, column, expected_shift):
    assert "ignored" not in run_track("a.mp4", "--csv", "a.csv").stderr + replay_to_csv(run_track)[0].stderr
    original = pd.read_csv("a.csv")
    original.assign(**{column: original[column] + 3 * (original.frame >= 4)}).to_csv("a.csv")
    result, rows, _ = replay_to_csv(run_track)
    assert rows.a_v[4] - original.a_v[4] == pytest.approx(expected_shift, abs=0.002)
    for output in (result, run_command("parameters", "a.csv", "--mpeg4", "fap.csv")):
        (line,) = [line for line in output.stderr.splitlines() if "ignored" in line]
        assert (output.exit_code, "line 6: a_x and a_y" in line, "edit a_w and a_v" in line) == (0, True, True)


def test_rows_sorted_by_face_are_replayed_and_faces_are_counted(run_track):
    run_track("a.mp4", "--csv", "a.csv")
    original = pd.read_csv("a.csv")
    pd.concat([original.assign(face_id=face_id) for face_id in (7, 5000)]).to_csv("a.csv")
    result, rows, _ = replay_to_csv(run_track)
    assert list(zip(rows.frame, rows.face_id, strict=True)) == [(n, i) for n in range(12) for i in (7, 5000)]
    assert "2 faces in all" in result.stderr


def test_time_tolerance_does_not_grow_with_a_long_pause(run_track, working_directory):
    clips.write_clip(working_directory / "a.mp4", timestamps=[*range(6), *range(300, 306)])
    clips.write_clip(working_directory / "shifted.mp4", timestamps=[0, *range(2, 7), *range(300, 306)])
    run_track("a.mp4", "--csv", "a.csv")
    assert run_track("a.mp4", "--replay", "a.csv", "--csv", "b.csv").exit_code == 0
    assert (
        "frame 1 is at 0.040 s, not 0.080 s" in run_track("shifted.mp4", "--replay", "a.csv", "--csv", "c.csv").stderr
    )
