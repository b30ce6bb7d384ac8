"""A signal ends phases that would otherwise never end. The timeouts only detect a hang."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests import clips

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
COMMAND = [sys.executable, "-m", "facestream"]
HANG_TIMEOUT = 30  # seconds
# Blocks in native code with the signals masked, so no Python handler runs, as during LLVM's compilation.
BLOCKED_PROGRAM = """
import signal, time
from pathlib import Path
from facestream.cli.main import main
from facestream.app import conversions
from facestream.app.job import Job
def block_signals_and_sleep(*_, **__):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    Path("blocked").touch()
    time.sleep(1000)
Job.warm_up = conversions.render_page = block_signals_and_sleep
main()
"""
SLOW_FLUSH_PROGRAM = """
import signal, time
from facestream.cli import exit_status
from facestream.cli.main import main
from facestream.output.recorder import Recorder
exit_status._REPEAT_SIGNAL_DELAY, commit_outputs = 0, Recorder.commit_outputs
def commit_slowly(*arguments):
    signal.raise_signal(signal.SIGTERM)
    time.sleep(1.5)
    return commit_outputs(*arguments)
Recorder.commit_outputs = commit_slowly
main()
"""


def wait_until(condition, process):
    while process.poll() is None and not condition():
        time.sleep(0.02)


def stop_process(process, number=signal.SIGTERM):
    process.send_signal(number)
    try:
        return process.wait(HANG_TIMEOUT)
    finally:
        process.kill()


@pytest.fixture
def raw_frames(working_directory):
    return clips.write_clip(working_directory / "a_cif.yuv", codec="rawvideo").read_bytes()


@pytest.mark.parametrize("arguments", [["track", "a_cif.yuv"], ["report", "a.csv"]], ids=["compilation", "report"])
def test_a_blocked_phase_without_results_exits_and_leaves_no_file(working_directory, raw_frames, arguments):
    with subprocess.Popen([sys.executable, "-c", BLOCKED_PROGRAM, *arguments]) as process:
        wait_until(Path("blocked").exists, process)
        assert stop_process(process) == 143
    assert sorted(path.name for path in working_directory.iterdir()) == ["a_cif.yuv", "blocked"]


def test_a_stalled_input_pipe_keeps_its_rows(raw_frames):
    os.mkfifo("pipe.y4m")
    content = clips.write_clip(Path("a.y4m"), clips.render_frames() * 3, codec="rawvideo").read_bytes()
    command = [*COMMAND, "track", "pipe.y4m", "--csv", "a.csv", "--mask", "masks"]
    with subprocess.Popen(command) as process, Path("pipe.y4m").open("wb", buffering=0) as pipe:
        pipe.write(content[:-1000])
        wait_until(lambda: list(Path().glob("masks*/mask000034.png")), process)
        assert stop_process(process) == 143
    assert len(clips.read_rows(Path("a.csv"))) == 35


def test_a_stalled_output_pipe_keeps_the_other_outputs(raw_frames):
    with subprocess.Popen(
        [*COMMAND, "track", "a_cif.yuv", "-o", "-", "--csv", "a.csv"], stdout=subprocess.PIPE
    ) as process:
        process.stdout.read(200_000)
        assert stop_process(process) == 143
    assert clips.read_rows(Path("a.csv"))


def test_a_slow_flush_is_not_aborted_by_the_watchdog(raw_frames):
    with subprocess.Popen(
        [sys.executable, "-c", SLOW_FLUSH_PROGRAM, "track", "a_cif.yuv", "--csv", "a.csv"]
    ) as process:
        assert process.wait(10 * HANG_TIMEOUT) == 143
    assert clips.read_rows(Path("a.csv"))


def test_a_closed_terminal_keeps_the_outputs(raw_frames):
    controller, terminal = os.openpty()
    command = [*COMMAND, "track", "-", "--size", "cif", "--csv", "a.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=terminal) as process:
        process.stdin.write(10 * raw_frames)
        os.close(terminal)
        os.close(controller)
        assert stop_process(process, signal.SIGHUP) == 129
    assert len(clips.read_rows(Path("a.csv"))) > 100


def test_nohup_ignores_a_hangup(raw_frames):
    command = ["nohup", *COMMAND, "track", "-", "--size", "cif", "--csv", "a.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        process.stdin.write(raw_frames)
        process.send_signal(signal.SIGHUP)
        process.communicate(raw_frames)
    assert (process.returncode, len(clips.read_rows(Path("a.csv")))) == (0, 24)
