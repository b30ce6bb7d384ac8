import os
import signal
from functools import partial
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from facestream.app.signals import STOP_SIGNALS
from facestream.cli.main import app
from tests import scenes

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_directory():
    """The directory of real clips and labelled photos, which is outside the repository."""
    directory = Path(os.environ.get("FACESTREAM_DATA", scenes.REPOSITORY_ROOT.parent / "shared/data"))
    if not (directory / "clips").is_dir():
        pytest.skip("needs the real data: set FACESTREAM_DATA")
    return directory


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run_command(working_directory):
    """Return a function that runs `facestream` in-process, in an empty working directory."""
    handlers = {signal_number: signal.getsignal(signal_number) for signal_number in STOP_SIGNALS}
    yield lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    for signal_number, handler in handlers.items():
        signal.signal(signal_number, handler)


@pytest.fixture
def run_track(run_command):
    return partial(run_command, "track")


@pytest.fixture
def run_live_command(run_command):
    return partial(run_command, "live")
