"""`--resume`, and outputs that another process writes or locks."""

import json
import os
from pathlib import Path

import pytest

from facestream.app.job import Job
from facestream.formats.digest import compute_digest
from facestream.output.recorder import Recorder
from facestream.pipeline import Pipeline
from tests import clips


@pytest.fixture(autouse=True)
def source(working_directory):
    return clips.write_clip(working_directory / "a.mp4")


def read_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_resume_is_refused(track, arguments, cause):
    files_before = read_files()
    result = track("a.mp4", *arguments, "--resume")
    (line,) = result.stderr.splitlines()
    assert (result.exit_code, cause in line) == (1, True), line
    assert read_files() == files_before


def run_until_first_batch(track, *arguments):
    """Stop the run after its first batch of 8 frames."""
    generate_batches = Pipeline.iterate_batches

    def generate_first_batch(pipeline, source, frames, cancellation):
        for results in generate_batches(pipeline, source, frames, cancellation):
            cancellation.set()
            yield results

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Pipeline, "iterate_batches", generate_first_batch)
        assert "stopped after 8 frames" in track("a.mp4", *arguments).stderr


def convert_to_release_metadata(path):
    """Keep only the keys that release 0.1.0 wrote."""
    metadata = json.loads(path.read_text())
    for key in ("frame_fingerprints", "source_digest", "outputs"):
        del metadata[key]
    for key in ("size", "fps", "pixel_format"):
        del metadata["options"][key]
    path.write_text(json.dumps(metadata))


def test_an_unrelated_file_is_not_replaced(run_track):
    run_until_first_batch(run_track, "--csv", "f.csv")
    Path("notes.csv").write_text("unrelated")
    assert_resume_is_refused(run_track, ["--csv", "f.csv", "--stats", "notes.csv"], "notes.csv: exists, and no record")


def test_an_edited_output_is_not_replaced(run_track):
    run_until_first_batch(run_track, "--csv", "f.csv")
    Path("f.csv").write_text(Path("f.csv").read_text().replace("tracked", "Tracked"))
    assert_resume_is_refused(run_track, ["--csv", "f.csv"], "has changed")


@pytest.mark.parametrize("outputs", [["--csv", "f.csv"], ["--mask", "masks"]])
def test_a_source_is_identified_by_content(run_track, source, outputs):
    run_track("a.mp4", *outputs, "--resume")
    source.rename("renamed.mp4")
    assert "Nothing is left" in run_track("renamed.mp4", *outputs, "--resume").stderr
    clips.write_clip(source, [*clips.render_frames()[:-1], clips.render_frames()[0]])
    assert_resume_is_refused(run_track, outputs, "different content")
    assert "12 frames" in run_track("a.mp4", *outputs, "--resume", "--overwrite").stderr


@pytest.mark.parametrize(
    "option",
    [
        ["--fps", 10],
        ["--every", 2],
        ["--independent"],
        ["--layers", "none"],
        ["--scale", 2],
        ["--strength", 3],
        ["--acne"],
    ],
)
def test_each_option_that_affects_an_output_is_compared(run_track, option):
    outputs = ["--csv", "f.csv", "-o", "v.y4m", "--qp-map", "q.txt"]
    run_track("a.mp4", *outputs)
    assert_resume_is_refused(run_track, [*outputs, *option], f"was made with {option[0]}")


def test_an_option_that_affects_no_output_is_ignored(run_track):
    run_track("a.mp4", "--csv", "f.csv")
    assert "Nothing is left" in run_track("a.mp4", "--csv", "f.csv", "--scale", 2, "--resume").stderr


@pytest.mark.parametrize("other_outputs", [[], ["--csv", "f.csv"]])
def test_an_interrupted_video_is_completed(run_track, other_outputs):
    run_until_first_batch(run_track, "-o", "v.mp4", *other_outputs)
    assert len(clips.read_video("v.mp4")[0]) == 8
    assert run_track("a.mp4", "-o", "v.mp4", *other_outputs, "--resume").exit_code == 0
    assert len(clips.read_video("v.mp4")[0]) == clips.FRAME_COUNT
    assert "Nothing is left" in run_track("a.mp4", "-o", "v.mp4", *other_outputs, "--resume").stderr


def test_release_metadata_verifies_only_its_csv(run_track, source):
    run_track("a.mp4", "--csv", "f.csv", "-o", "v.y4m")
    convert_to_release_metadata(Path("f.csv.json"))
    assert "Nothing is left" in run_track("a.mp4", "--csv", "f.csv", "--resume").stderr
    assert run_track("a.mp4", "--replay", "f.csv", "--csv", "g.csv").exit_code == 0
    assert_resume_is_refused(run_track, ["--csv", "f.csv", "-o", "v.y4m"], "v.y4m: exists, and no record")
    assert_resume_is_refused(run_track, ["--csv", "f.csv", "--fps", 10], "--fps 25.0, not 10.0")
    clips.write_clip(source, clips.render_frames() * 2)
    assert_resume_is_refused(run_track, ["--csv", "f.csv"], "different source")


def test_an_incomplete_release_csv_is_completed(run_track):
    run_until_first_batch(run_track, "--csv", "f.csv")
    convert_to_release_metadata(Path("f.csv.json"))
    assert run_track("a.mp4", "--csv", "f.csv", "--resume").exit_code == 0
    assert len(clips.read_rows(Path("f.csv"))) == clips.FRAME_COUNT


def assert_results_are_recovered(result):
    (line,) = result.stderr.splitlines()
    assert (result.exit_code, "f.recovered.csv" in line) == (1, True), line
    assert len(clips.read_rows(Path("f.recovered.csv"))) == clips.FRAME_COUNT
    assert json.loads(Path("f.recovered.csv.json").read_text())["complete"]
    assert not list(Path().glob("*.part"))


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_the_later_of_two_concurrent_runs_fails(run_track, monkeypatch, flags):
    warm_up = Job.warm_up

    def run_other_job(job, with_display):
        monkeypatch.setattr(Job, "warm_up", warm_up)
        assert run_track("a.mp4", "--csv", "f.csv", "--every", 2, *flags).exit_code == 0

    monkeypatch.setattr(Job, "warm_up", run_other_job)
    assert_results_are_recovered(run_track("a.mp4", "--csv", "f.csv", *flags))
    assert len(clips.read_rows(Path("f.csv"))) == json.loads(Path("f.csv.json").read_text())["frames"] == 6


def test_an_output_that_excel_locks_during_the_run_loses_no_results(run_track, monkeypatch):
    run_track("a.mp4", "--csv", "f.csv", "--every", 2)
    files_before, replace = read_files(), Path.replace

    def replace_unless_locked(path, target):
        if Path(target).name == "f.csv":
            raise PermissionError(13, "Access is denied")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_unless_locked)
    assert_results_are_recovered(run_track("a.mp4", "--csv", "f.csv", "--overwrite"))
    assert files_before.items() < read_files().items()


def test_an_output_that_excel_has_locked_is_refused_before_tracking(run_track, monkeypatch):
    Path("f.csv").write_text("open in Excel")
    open_path = Path.open

    def open_unless_locked(path, mode="r", *arguments, **keywords):
        if path.name == "f.csv" and "+" in mode:
            raise PermissionError(13, "Permission denied")
        return open_path(path, mode, *arguments, **keywords)

    monkeypatch.setattr(Path, "open", open_unless_locked)
    monkeypatch.setattr(Recorder, "write_results", lambda *_: pytest.fail("tracking started"))
    assert "f.csv: is open in another program" in run_track("a.mp4", "--csv", "f.csv", "--overwrite").stderr


@pytest.mark.parametrize(("size", "offset"), [(8 << 20, 5_000_001), (30 << 20, (30 << 20) - 1)])
def test_the_digest_covers_a_small_file_and_the_end_of_a_large_one(size, offset):
    path = Path("data")
    with path.open("wb", buffering=0) as file:
        file.truncate(size)
        digest = compute_digest(path)
        file.seek(offset, os.SEEK_SET)
        file.write(b"x")
    assert compute_digest(path) != digest
