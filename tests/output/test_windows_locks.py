"""Outputs that another program holds open. Only Windows enforces that; tests/cli/test_resume.py simulates it."""

from contextlib import contextmanager

import pytest

from facestream.errors import OutputError
from facestream.output.atomic import AtomicOutput, validate_output_paths

winapi = pytest.importorskip("_winapi")
FILE_SHARE_READ, FILE_SHARE_WRITE = 1, 2


@contextmanager
def hold_open(path, share_mode):
    handle = winapi.CreateFile(str(path), winapi.GENERIC_READ, share_mode, 0, winapi.OPEN_EXISTING, 0, 0)
    try:
        yield
    finally:
        winapi.CloseHandle(handle)


@pytest.fixture
def existing_path(tmp_path):
    (tmp_path / "f.csv").write_text("old")
    return tmp_path / "f.csv"


def test_file_that_denies_writing_is_refused(existing_path):
    with hold_open(existing_path, FILE_SHARE_READ), pytest.raises(OutputError, match="open in another program"):
        validate_output_paths([existing_path], [], overwrite=True)


@pytest.mark.parametrize("share_mode", [FILE_SHARE_READ, FILE_SHARE_READ | FILE_SHARE_WRITE], ids=["Excel", "Python"])
def test_file_that_is_opened_during_the_run_loses_no_results(tmp_path, existing_path, share_mode):
    output = AtomicOutput(existing_path)
    with hold_open(existing_path, share_mode), pytest.raises(OutputError, match=r"f\.recovered\.csv"):
        output.write_atomically(b"new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"f.csv": "old", "f.recovered.csv": "new"}
