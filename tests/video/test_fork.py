"""FFmpeg's worker threads end with their source, and a forked child never waits for them."""

import subprocess
import sys

import numpy as np
import pytest

from tests import clips

SCRIPT = """
import gc, os, signal, sys
import facestream

def count_threads():
    return len(os.listdir("/proc/self/task"))

def read_first_image(path):
    for result in facestream.track(path):
        return result.image

def check_child(path):
    if not (pid := os.fork()):
        signal.alarm(20)
        globals().pop("open_results", None)
        gc.collect()
        sys.exit(read_first_image(path).shape != (720, 1280, 3))
    assert os.waitpid(pid, 0)[1] == 0, "the child hung or failed"

facestream.Tracker().warm_up()
gc.disable()
progressive, interlaced = sys.argv[1:]
thread_count = count_threads()
facestream.track(progressive)
read_first_image(progressive)
images = [result.image for result in list(facestream.track(progressive, start=0.1))]
assert count_threads() == thread_count, "decoder or scaler threads are left"
read_first_image(interlaced)
open_results = [facestream.track(path) for path in (progressive, interlaced)]
[next(results).image for results in open_results]
check_child(progressive)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks, and counts threads in /proc")
def test_forked_child_can_track_and_exit(tmp_path):
    def enable_interlacing(stream):
        stream.codec_context.options = {"flags": "+ildct"}

    images = [np.zeros((720, 1280, 3), np.uint8)] * 24
    progressive = clips.write_clip(tmp_path / "progressive.mp4", images)
    interlaced = clips.write_clip(
        tmp_path / "interlaced.ts", images, codec="mpeg2video", configure_stream=enable_interlacing
    )
    subprocess.run([sys.executable, "-c", SCRIPT, progressive, interlaced], check=True, timeout=180)
