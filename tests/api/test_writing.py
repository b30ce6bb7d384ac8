import json
import pickle
from dataclasses import replace

import av
import pytest

import facestream
from tests import clips


@pytest.fixture
def clip(working_directory):
    return clips.write_clip(working_directory / "clip.mp4", audio_codec="aac").name


def read_audio_packets(path):
    with av.open(path) as container:
        return [(packet.pts, bytes(packet)) for packet in container.demux(audio=0) if packet.size]


@pytest.mark.parametrize(
    ("flags", "track_options", "write_options"),
    [
        ("", {}, {}),
        ("--landmarks --expressions", {"expressions": True}, {"landmarks": True}),
        ("--start 0.1 --every 2 --method paper", {"start": 0.1, "every": 2, "method": "paper"}, {}),
    ],
)
@pytest.mark.parametrize("convert_results", [iter, list, lambda results: pickle.loads(pickle.dumps(list(results)))])
def test_csv_and_metadata_equal_those_of_the_command(
    run_track, working_directory, clip, flags, track_options, write_options, convert_results
):
    assert run_track(clip, "--csv", "expected.csv", *flags.split()).exit_code == 0
    facestream.write_csv(convert_results(facestream.track(clip, **track_options)), "actual.csv", **write_options)
    for suffix in ".csv", ".csv.json":
        expected, actual = ((working_directory / f"{stem}{suffix}").read_bytes() for stem in ("expected", "actual"))
        assert actual == expected


@pytest.mark.parametrize(("flags", "options"), [("", {}), ("--start 0.1 --end 0.3", {"start": 0.1, "end": 0.3})])
def test_video_has_the_frames_and_the_audio_of_the_command(run_track, clip, flags, options):
    assert run_track(clip, "-o", "expected.mp4", "--color", "red", "--scale", 2, *flags.split()).exit_code == 0
    facestream.write_video(list(facestream.track(clip, **options)), "actual.mp4", color=(255, 0, 0), scale=2)
    (expected_times, expected_frames), (times, frames) = map(clips.read_video, ("expected.mp4", "actual.mp4"))
    assert times == expected_times
    assert (frames == expected_frames).all()
    assert read_audio_packets("actual.mp4") == read_audio_packets("expected.mp4") != []


def test_edited_results_are_written(working_directory, clip):
    facestream.write_csv((replace(result, faces=[]) for result in facestream.track(clip) if result.frame < 2), "a.csv")
    assert [row["status"] for row in clips.read_rows(working_directory / "a.csv")] == ["none"] * 2


def test_results_of_a_csv_replace_it_without_stale_metadata(working_directory, clip):
    facestream.write_csv(facestream.track(clip), "a.csv", landmarks=True)
    expected = list(facestream.read_csv("a.csv"))
    facestream.write_csv(facestream.read_csv("a.csv"), "a.csv", landmarks=True, overwrite=True)
    assert list(facestream.read_csv("a.csv")) == expected
    assert not (working_directory / "a.csv.json").exists()


def test_damaged_source_keeps_the_frames_before_the_damage(working_directory):
    path = clips.write_clip(working_directory / "clip.y4m", codec="rawvideo")
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(facestream.DamagedInputError):
        facestream.write_csv(facestream.track(path), "a.csv")
    assert len(clips.read_rows(working_directory / "a.csv")) == clips.FRAME_COUNT - 1
    assert not json.loads((working_directory / "a.csv.json").read_text())["complete"]


def test_invalid_calls_lose_no_file(working_directory, clip):
    results = list(facestream.track(clip))
    facestream.write_csv(results, "a.csv")
    contents = {path: path.read_bytes() for path in working_directory.iterdir()}
    for write_results, error_type, message in [
        (lambda: facestream.write_csv(results, "a.csv"), facestream.OutputError, "`overwrite`"),
        (lambda: facestream.write_video(results, clip, overwrite=True), facestream.OutputError, "is an input"),
        (lambda: facestream.write_video(results, "a.txt"), facestream.OutputError, "must end in"),
        (lambda: facestream.write_video(results, "a.mp4", color="red"), ValueError, "`color`"),
        (lambda: facestream.write_video(facestream.read_csv("a.csv"), "a.mp4"), ValueError, "no frames"),
        (lambda: facestream.write_csv([], "a.csv", overwrite=True), ValueError, "empty"),
        (lambda: facestream.write_csv(results[0].faces, "b.csv"), TypeError, "got Face"),
        (lambda: facestream.write_csv(results, "b.csv", expressions=True), ValueError, "`expressions`"),
    ]:
        with pytest.raises(error_type, match=message):
            write_results()
    assert {path: path.read_bytes() for path in working_directory.iterdir()} == contents
    with pytest.raises(ValueError, match="order"):
        facestream.write_csv(results * 2, "a.csv", overwrite=True)
    assert (working_directory / "a.csv").read_bytes() == contents[working_directory / "a.csv"]
