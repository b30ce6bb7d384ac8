import time
from pathlib import Path
from types import SimpleNamespace

import numba
import pytest

from facestream.gui import viewer as viewer_module


@pytest.mark.parametrize("compiles", [False, True])
def test_compilation_message_appears_only_when_a_kernel_compiles(monkeypatch, compiles):
    def load_kernels():
        if compiles:
            numba.njit(lambda: 1)()
        shown_count = len(messages)
        while len(messages) < shown_count + 2:
            time.sleep(0.01)

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    callbacks, messages = SimpleNamespace(cancel_run=None, is_cancelled=lambda: False), []
    with viewer_module.Viewer(callbacks, (), True, "") as viewer:
        viewer.screen.show_message = messages.extend
        viewer.run_with_message("Starting", load_kernels)
    assert messages[-1] == (viewer_module.COMPILATION_MESSAGE if compiles else "Starting")


def test_saved_files_repeat_no_stem():
    paths = [Path("out/take.mp4"), Path("out/take.csv"), Path("stats.csv")]
    assert viewer_module.format_file_names(paths) == "take.mp4, .csv, stats.csv"
