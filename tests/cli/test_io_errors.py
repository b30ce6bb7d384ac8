"""SIGKILL, full disks, closed pipes and unwritable directories."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

import facestream
from tests import clips

COMMAND = [sys.executable, "-m", "facestream"]


@pytest.fixture
def long_clip(run_track, working_directory):
    clip = working_directory / "a_cif.yuv"
    clip.write_bytes(clips.write_clip(clip, codec="rawvideo").read_bytes() * 15)
    run_track(clip, "--end", 0.1, "-o", "old.mp4", "--csv", "old.csv")  # also fills the kernel cache
    return clip


def read_output_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.suffix != ".yuv"}


def run_with_file_size_limit(max_bytes, *arguments):
    """Simulate a full disk: no file can grow past `max_bytes`."""
    resource = pytest.importorskip("resource")

    def set_file_size_limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))

    return subprocess.run(
        [*COMMAND, *map(str, arguments)], preexec_fn=set_file_size_limit, capture_output=True, text=True
    )


def test_full_disk_keeps_existing_outputs_and_partial_rows(working_directory, long_clip):
    before = read_output_files(working_directory)
    completed = run_with_file_size_limit(30_000, "track", long_clip, "-o", "old.mp4", "--csv", "old.csv", "--overwrite")
    assert (completed.returncode, completed.stderr.count("\n")) == (1, 1)
    assert "old.partial.csv" in completed.stderr
    after = read_output_files(working_directory)
    assert before.items() < after.items()
    assert all(name.startswith("old.partial.") for name in after.keys() - before.keys())
    assert 10 < len(list(facestream.read_csv(working_directory / "old.partial.csv"))) < 180


def test_full_disk_keeps_a_partial_live_recording(working_directory, long_clip):
    completed = run_with_file_size_limit(1_100_000, "live", long_clip, "--no-show", "-o", "call.mp4")
    assert completed.returncode == 1
    with pytest.raises(facestream.DamagedInputError, match=r"; [1-9]\d+ frames"):
        list(facestream.track(working_directory / "call.partial.mp4"))


def test_sigkill_leaves_only_temporary_files(working_directory, long_clip):
    before = read_output_files(working_directory)
    command = [*COMMAND, "track", "-", "--size", "cif", "-o", "old.mp4", "--csv", "new.csv", "--overwrite"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(long_clip.read_bytes())
        process.stdin.flush()
        process.kill()
    after = read_output_files(working_directory)
    assert before.items() < after.items()
    assert all(name.endswith(".part") for name in after.keys() - before.keys())


@pytest.mark.parametrize("option", ["--csv", "-o", "--mask"])
def test_closed_pipe_exits_silently(long_clip, option):
    with subprocess.Popen(
        [*COMMAND, "track", long_clip, option, "-"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


def test_closed_pipe_fails_if_it_truncates_another_output(long_clip):
    command = [*COMMAND, "track", long_clip, "-o", "-", "--csv", "x.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(500_000)
        process.stdout.close()
        (line,) = process.stderr.read().splitlines()
    assert process.returncode == 1
    assert b"x.partial.csv" in line


@pytest.mark.parametrize(
    ("arguments", "expected_status"),
    [
        (["a.png", "b.png", "--json", "-"], 0),
        (["a.png", "--json", "-", "-o", "x.jpg"], 0),
        (["a.png", "b.png", "--json", "-", "-o", "x.jpg", "--out-dir", "out"], 1),
        (["a.png", "--json", "a.jsonl", "-o", "-"], 1),
    ],
)
def test_closed_pipe_fails_skin_only_if_another_output_is_missing(working_directory, arguments, expected_status):
    for name in ("a.png", "b.png"):
        cv2.imwrite(name, np.full((64, 64, 3), 128, np.uint8))
    with subprocess.Popen([*COMMAND, "skin", *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        message = process.stderr.read()
    assert (process.returncode, message.count(b"other outputs are incomplete")) == (expected_status, expected_status)


def test_table_escapes_characters_that_standard_output_cannot_encode(working_directory):
    """Redirected standard output has this encoding on Western installations of Windows."""
    Path("é名.png").write_bytes(cv2.imencode(".png", np.full((64, 64, 3), 128, np.uint8))[1])
    table = subprocess.check_output([*COMMAND, "skin", "é名.png"], env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "é\\u540d.png" in table.decode("cp1252")


def test_standard_input_from_a_file_is_not_overwritten(working_directory):
    with clips.write_clip(working_directory / "a.mkv").open("rb") as file:
        completed = subprocess.run(
            [*COMMAND, "track", "-", "-o", "a.mkv", "--overwrite"], stdin=file, capture_output=True
        )
    assert b"is an input" in completed.stderr


@pytest.mark.parametrize("writable", [False, True], ids=["no writable cache", "concurrent first runs"])
def test_fresh_install_compiles_and_caches_its_kernels(working_directory, writable):
    package = Path(
        shutil.copytree(Path(facestream.__file__).parent, "facestream", ignore=shutil.ignore_patterns("__pycache__"))
    )
    if not writable:  # a file named __pycache__ blocks caching even for root
        for module in package.rglob("__init__.py"):
            module.with_name("__pycache__").touch()
    home = {"HOME": os.devnull, "XDG_CACHE_HOME": f"{os.devnull}/cache", "NUMBA_CACHE_DIR": ""}
    command = [*COMMAND, "track", clips.write_clip(working_directory / "a.mp4"), "--csv", "-"]
    popen_options = {"env": os.environ | home, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    runs = [subprocess.Popen(command, **popen_options) for _ in range(1 + writable)]
    stdout_texts, stderr_texts = map(list, zip(*(run.communicate() for run in runs), strict=True))
    assert b"Compiled for this processor" in b"".join(stderr_texts)
    if writable:
        cached_run = subprocess.run(command, check=True, **popen_options)
        assert b"Compiled" not in cached_run.stderr
        stdout_texts.append(cached_run.stdout)
        next(package.rglob("sampling.compute_block_means*.nbc")).unlink()  # which cached kernels call by its address
        stdout_texts.append(subprocess.check_output(command, env=os.environ | home))
    assert bool(list(package.rglob("*.nbc"))) == writable
    assert [text.count(b",tracked,") for text in set(stdout_texts)] == [11]
