import json
import os
import signal
import subprocess
import sys
import time

import pytest

from facestream.app import batch
from tests import clips


def list_file_names(source_directory):
    return sorted(path.name for path in source_directory.glob("[!.]*"))


@pytest.fixture
def source_directory(working_directory):
    (working_directory / "in").mkdir()
    for name in ("a.mp4", "a.mkv", "b_cif.yuv"):
        clips.write_clip(working_directory / "in" / name, codec="rawvideo" if "yuv" in name else "libx264")
    (working_directory / "in/notes.txt").write_text("not a video")
    return working_directory / "in"


def test_batch_continues_after_an_invalid_file_and_resumes(run_track, working_directory, source_directory):
    (source_directory / "0.mp4").write_text("broken")
    completed = run_track("in", "--out-dir", "out", "--csv", "f.csv")
    assert completed.exit_code == 1
    assert [line.split()[:2] for line in completed.stderr.splitlines()[3:5]] == [
        [f"in{os.sep}0.mp4", "failed"],
        [f"in{os.sep}a.mkv", "done"],
    ]
    assert list_file_names(working_directory / "out")[::2] == ["a.mkv.f.csv", "a.mp4.f.csv", "b_cif.f.csv"]
    run_track(source_directory / "a.mp4", "--csv", "alone.csv")
    assert (working_directory / "out/a.mp4.f.csv").read_bytes() == (working_directory / "alone.csv").read_bytes()

    clips.write_clip(source_directory / "0.mp4")
    finished_inode = (working_directory / "out/b_cif.f.csv").stat().st_ino
    metadata = working_directory / "out/a.mkv.f.csv.json"
    metadata.write_text(metadata.read_text().replace('"complete": true', '"complete": false'))
    assert "use --overwrite" in run_track("in", "--out-dir", "out", "--csv", "f.csv").stderr
    completed = run_track("in", "--out-dir", "out", "--csv", "f.csv", "--resume")
    assert (completed.exit_code, completed.stderr.count("already done")) == (0, 2)
    assert (working_directory / "out/b_cif.f.csv").stat().st_ino == finished_inode
    assert json.loads(metadata.read_text())["complete"]
    assert len(clips.read_rows(working_directory / "out/0.f.csv")) == clips.FRAME_COUNT


def test_batch_excludes_its_own_outputs_from_the_sources(run_track, source_directory):
    run_track("in", "--out-dir", "in")
    before = list_file_names(source_directory)
    assert run_track("in", "--out-dir", "in", "--resume").exit_code == 0
    assert list_file_names(source_directory) == before


def test_equal_names_in_two_directories_get_distinct_outputs(run_track, working_directory, source_directory):
    clips.write_clip(working_directory / "a.mp4")
    run_track("a.mp4", "in/a.mp4", "--out-dir", "out", "--stats", "s.csv")
    assert list_file_names(working_directory / "out") == ["a.mp4.s.csv", "in_a.mp4.s.csv"]


@pytest.mark.skipif(sys.platform != "linux", reason="only a forked worker inherits the monkeypatch")
def test_worker_crash_fails_only_its_own_source(run_track, working_directory, source_directory, monkeypatch):
    run = batch.run_file
    monkeypatch.setattr(
        batch, "run_file", lambda job, path, *rest: os._exit(9) if "yuv" in path else run(job, path, *rest)
    )
    completed = run_track("in", "--out-dir", "out", "--stats", "s.csv")
    assert (completed.exit_code, len(list_file_names(working_directory / "out"))) == (1, 2)
    assert "b_cif.yuv: its process ended" in completed.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGTERM to a process")
def test_cancelled_batch_gives_incomplete_videos_partial_names(working_directory):
    frames = clips.write_clip(working_directory / "clip.yuv", codec="rawvideo").read_bytes()
    for name in "abc":
        (working_directory / f"{name}_cif.yuv").write_bytes(frames * 50)
    command = [sys.executable, "-m", "facestream", "track", "a_cif.yuv", "b_cif.yuv", "c_cif.yuv", "--jobs", "2"]
    with subprocess.Popen(
        [*command, "--out-dir", "out", "-o", "v.y4m", "--scale", "2"], stderr=subprocess.PIPE
    ) as process:
        while (
            process.poll() is None and sum(path.stat().st_size > 0 for path in working_directory.glob("out/*.part")) < 2
        ):
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
        assert b"not started" in process.communicate()[1]
    assert process.returncode == 143
    assert [name[1:] for name in list_file_names(working_directory / "out")] == ["_cif.v.partial.y4m"] * 2
    assert all(clips.read_video(path)[0] for path in (working_directory / "out").iterdir())
