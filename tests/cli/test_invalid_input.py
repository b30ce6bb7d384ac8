import json
import signal
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest

import facestream
from tests import clips

COMMAND = [sys.executable, "-m", "facestream", "track"]


def describe_missing_file():
    """Return the operating system's own wording."""
    with pytest.raises(FileNotFoundError) as raised:
        Path(__file__).with_name("absent").stat()
    return raised.value.strerror


def assert_one_line_error(completed, *words):
    assert completed.exit_code == 1
    (line,) = completed.stderr.splitlines()
    assert all(word in line for word in words), line


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("absent.mp4", None, describe_missing_file()),
        ("empty.mp4", b"", "empty"),
        ("notes.txt", b"Some notes about faces.\n" * 200, "no video"),
        ("noise.mp4", np.random.default_rng(0).bytes(5000), "not a video"),
        ("[red]sizeless.yuv", bytes(38016), "--size"),
        ("short_cif.yuv", bytes(38016), "not a whole number of 352x288"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_input_prints_one_line_and_writes_nothing(run_track, working_directory, name, content, cause):
    if content is not None:
        (working_directory / name).write_bytes(content)
    assert_one_line_error(run_track(name, "--out-dir", "out"), name, cause)
    assert not (working_directory / "out").exists()


def test_audio_only_file_is_rejected(run_track, working_directory):
    with (
        av.open(clips.write_clip(working_directory / "clip.mkv", audio_codec="aac")) as clip,
        av.open("tone.mka", "w") as tone,
    ):
        stream = tone.add_stream_from_template(clip.streams.audio[0])
        for packet in list(clip.demux(audio=0))[:-1]:
            packet.stream = stream
            tone.mux(packet)
    assert_one_line_error(run_track("tone.mka"), "tone.mka", "no video")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--csv", "old.csv"], "use --overwrite"),
        (["-o", "link.mp4", "--overwrite"], "is an input"),
        (["--csv", "new.csv", "--stats", "./new.csv"], "two outputs"),
        (["-o", "new.mp4", "--csv", "nowhere/new.csv"], f"{Path('nowhere/new.csv')}: cannot be written"),
        (["--csv", "."], "is a directory"),
        (["--mask", "."], "contains an input"),
        (["-o", "new.gif"], "must end in"),
    ],
)
def test_rejected_output_paths_modify_no_file(run_track, working_directory, options, cause):
    create_link = Path.hardlink_to if sys.platform == "win32" else Path.symlink_to  # a privileged call on Windows
    create_link(working_directory / "link.mp4", clips.write_clip(working_directory / "clip.mp4"))
    (working_directory / "old.csv").write_text("existing content")
    before = {path: path.read_bytes() for path in working_directory.iterdir()}
    assert_one_line_error(run_track("clip.mp4", *options), cause)
    assert {path: path.read_bytes() for path in working_directory.iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("track a.mp4 --layers halo", "Invalid value for '--layers': 'halo' is not one of contour"),
        ("track a.mp4 --size big", "Invalid value for '--size'"),
        ("track a.mp4 --fps 0", "Invalid value for '--fps': '0' is not a rate"),
        ("track a.mp4 --max-faces 0", "Invalid value for '--max-faces': '0' is not an integer from 1 to 1000"),
        ("track a.mp4 --scale nan", "Invalid value for '--scale': 'nan' is not a number from 0.1 to 16"),
        ("track a.mp4 --start 2 --end 1", "--end must be greater than --start (2.0) and below 1e9 seconds, got 1.0"),
        ("track a.mp4 --mask m.mov", "--mask must be NAME.y4m or a directory, got m.mov"),
        ("track a.mp4 --mask m.AVI", "--mask must be NAME.y4m or a directory, got m.AVI"),
        ("track a.mp4 --replay a.csv --acne", "--replay cannot be combined"),
        ("track a.mp4 b.mp4", "require --out-dir"),
        ("encode a.mp4 -o b.mp4 --preset ultrafast", "Invalid value for '--preset'"),
        ("encode a.mp4 -o b.mp4 --plot b.svg", "--plot requires --compare"),
        ("parameters a.csv --neutral 0", "--neutral requires --mpeg4"),
        ("skin a.jpg --wrinkles --maps", "--maps requires the acne analysis"),
    ],
)
def test_usage_error_names_the_option_and_the_cause(run_command, arguments, expected_message):
    completed = run_command(*arguments.split())
    assert completed.exit_code == 2
    assert expected_message in completed.stderr


def test_library_errors_name_parameters_and_the_command_names_flags(run_command, run_track, working_directory):
    with pytest.raises(ValueError, match=r"`end` must be greater than `start` \(2\).* got 1"):
        facestream.track("clip.mp4", start=2, end=1)
    run_track(clips.write_clip(working_directory / "clip.mp4"), "--csv", "a.csv")
    assert_one_line_error(
        run_command("parameters", "a.csv", "--mpeg4", "b.csv", "--neutral", 99), "99, which --neutral "
    )
    assert_one_line_error(run_track("my`size`.mp4"), "my`size`.mp4")


@pytest.mark.parametrize(("name", "codec"), [("clip.avi", "mpeg4"), ("clip.mkv", "ffv1"), ("clip.y4m", "rawvideo")])
def test_truncated_file_is_tracked_without_replacing_an_existing_output(run_track, working_directory, name, codec):
    source = clips.write_clip(working_directory / name, codec=codec)
    source.write_bytes(source.read_bytes()[: source.stat().st_size * 4 // 5])
    (working_directory / "a.csv").write_text("existing content")
    assert_one_line_error(run_track(name, "--csv", "a.csv", "--overwrite"), name, "damaged", "a.partial.csv")
    assert (working_directory / "a.csv").read_text() == "existing content"
    assert 0 < len(clips.read_rows(working_directory / "a.partial.csv")) < clips.FRAME_COUNT
    assert json.loads((working_directory / "a.partial.csv.json").read_text())["complete"] is False


def test_y4m_through_pipes(working_directory):
    y4m = clips.write_clip(working_directory / "clip.y4m", codec="rawvideo").read_bytes()
    completed = subprocess.run(
        [*COMMAND, "-", "-o", "-", "--layers", "none"], input=y4m, capture_output=True, check=True
    )
    assert completed.stdout.split(b"\n", 1)[1] == y4m.split(b"\n", 1)[1]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send these signals to a process")
@pytest.mark.parametrize(("signal_name", "exit_status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGHUP", 129)])
def test_signal_commits_consistent_outputs(working_directory, signal_name, exit_status):
    frames = clips.write_clip(working_directory / "clip.yuv", codec="rawvideo").read_bytes()
    command = [*COMMAND, "-", "--size", "cif", "-o", "a.mp4", "--csv", "a.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(10 * frames)  # returns once most of it has been read
        process.send_signal(signal.Signals[signal_name])
        _, message = process.communicate(frames)
    assert (process.returncode, message.count(b"\n")) == (exit_status, 1), message
    assert (
        len(clips.read_rows(working_directory / "a.csv")) == len(clips.read_video(working_directory / "a.mp4")[0]) > 0
    )


def test_help_imports_no_slow_module():
    completed = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    assert "--max-faces" in completed.stdout
    assert not {"numba", "av", "cv2"} & {line.split()[-1] for line in completed.stderr.splitlines()}
