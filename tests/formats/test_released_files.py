"""Files that release 0.1.0 wrote must open in full, and today's writers must keep their columns and keys."""

import base64
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import facestream
from facestream.config import DecodeOptions
from facestream.formats.stats_csv import read_stage_timings
from facestream.formats.track_metadata import read_metadata
from facestream.report.page import render_page
from tests import clips
from tests.scenes import DEMO_CLIP
from tests.synthetic_skin import create_marked_face

RELEASE_DIRECTORY = Path(__file__).parent / "releases/0.1.0"
TRACK_CSV, STATS_CSV = RELEASE_DIRECTORY / "astronaut.csv", RELEASE_DIRECTORY / "astronaut.stats.csv"
STORED_METADATA = json.loads((RELEASE_DIRECTORY / "astronaut.csv.json").read_text())
FRAME_COUNT = 120


def test_read_csv_returns_every_cell():
    for result, row in zip(facestream.read_csv(TRACK_CSV), clips.read_rows(TRACK_CSV), strict=True):
        (face,) = result.faces
        assert face.status == row.pop("status")
        point_names = ["eye_r", "eye_l", "mouth", "nose", "mouth_r", "mouth_l", *"abcde"]
        points = [face.eye_r, face.eye_l, face.mouth, face.nose, *face.landmarks[[48, 54]], *face.contour.end_points()]
        values = {"frame": result.frame, "time_s": result.time, "face_id": face.id, "confidence": face.confidence}
        values |= {"yaw_deg": face.yaw, "pitch_deg": face.pitch, "roll_deg": face.roll}
        values |= zip(["a_w", "a_v", "b_w", "b_v", "c_w", "c_v", "d_w", "e_w"], face.contour.parameters, strict=True)
        for name, (x, y) in zip(point_names, points, strict=True):
            values |= {f"{name}_x": x, f"{name}_y": y}
        assert values == pytest.approx({name: float(cell) for name, cell in row.items()}, abs=0.005)


def test_read_metadata_returns_every_key():
    assert json.loads(read_metadata(TRACK_CSV).to_json()).items() >= STORED_METADATA.items()


def test_read_stage_timings_returns_every_row():
    times, timings = read_stage_timings(STATS_CSV)
    expected = pd.read_csv(STATS_CSV)
    np.testing.assert_allclose(times, expected.time_s)
    np.testing.assert_allclose(sum(timings.values()), expected.total_ms, atol=1e-3)


def test_replay_rewrites_every_cell(run_track):
    assert run_track(DEMO_CLIP, "--replay", TRACK_CSV, "--csv", "a.csv").exit_code == 0
    expected = pd.read_csv(TRACK_CSV)
    pd.testing.assert_frame_equal(pd.read_csv("a.csv")[expected.columns], expected, atol=0.005)


def test_anchors_apply_to_every_frame(run_track):
    assert run_track(DEMO_CLIP, "--anchors", TRACK_CSV, "--csv", "a.csv").exit_code == 0
    columns = ["eye_r_x", "eye_r_y", "eye_l_x", "eye_l_y", "mouth_x", "mouth_y"]
    np.testing.assert_allclose(pd.read_csv("a.csv")[columns], pd.read_csv(TRACK_CSV)[columns], atol=0.002)


def test_parameters_exports_every_frame(run_command):
    assert "bits a frame" in run_command("parameters", TRACK_CSV).stdout
    assert run_command("parameters", TRACK_CSV, "--mpeg4", "a.csv").exit_code == 0
    assert list(pd.read_csv("a.csv").dropna().frame) == list(range(FRAME_COUNT))


def test_report_embeds_every_frame():
    page = render_page(TRACK_CSV, STATS_CSV, str(DEMO_CLIP), DecodeOptions())
    for path, column in ((TRACK_CSV, "a_v"), (STATS_CSV, "decode_ms")):
        assert base64.b64encode(pd.read_csv(path)[column].to_numpy("<f4").tobytes()).decode() in page
    assert "data:image/jpeg" in page


def test_resume_accepts_the_complete_csv(run_track, working_directory):
    for name in ("astronaut.csv", "astronaut.csv.json"):
        shutil.copy(RELEASE_DIRECTORY / name, working_directory)
    assert "Nothing is left" in run_track(DEMO_CLIP, "--csv", "astronaut.csv", "--max-faces", 1, "--resume").stderr


def test_writers_keep_the_released_columns_and_keys(run_track, working_directory):
    source = clips.write_clip(working_directory / "clip.mp4", [create_marked_face()] * 2)
    run_track(source, "--csv", "a.csv", "--stats", "stats.csv", "--skin-json", "a.jsonl")
    for name, released_path in (("a.csv", TRACK_CSV), ("stats.csv", STATS_CSV)):
        released_columns = list(pd.read_csv(released_path))
        assert list(pd.read_csv(name))[: len(released_columns)] == released_columns
    metadata = json.loads(Path("a.csv.json").read_text())
    assert metadata.keys() >= STORED_METADATA.keys()
    assert metadata["options"].keys() >= STORED_METADATA["options"].keys()
    record = json.loads(Path("a.jsonl").read_text().splitlines()[0])
    for released_record in map(json.loads, (RELEASE_DIRECTORY / "portrait.jsonl").read_text().splitlines()):
        assert record.keys() >= released_record.keys()
        assert record["regions"]["forehead"].keys() >= released_record["regions"]["forehead"].keys()
