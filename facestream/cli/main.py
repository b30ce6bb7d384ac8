"""The `facestream` command.

Each command imports its implementation inside its callback, since numba is slow to import.
"""

import gc
import io
import os
import sys

import click

from facestream.app.signals import install_signal_handler, start_watchdog
from facestream.cli.commands import encode, live, parameters, report, skin, synthesize, track


@click.group(
    "facestream",
    commands=[
        track.run_track_command,
        live.run_live_command,
        skin.run_skin_command,
        encode.run_encode_command,
        parameters.run_parameters_command,
        synthesize.run_synthesize_command,
        report.run_report_command,
    ],
    epilog="Start with `facestream track clip.mp4`, or with `facestream live`.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="facestream", message="facestream %(version)s")
def app() -> None:
    """Track the chin and cheek contour, the eyes and the mouth in video."""


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the matrices are small, and its threads busy-wait at start-up
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it has a code page that lacks most characters
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.disable()  # until `handle_cli_errors`: imports create many objects and no garbage
    # Until a run installs its own handler, a signal unwinds the stack, which deletes the temporary files.
    install_signal_handler(lambda signal_number: sys.exit(128 + signal_number))
    start_watchdog()
    try:
        app(prog_name="facestream")
    finally:
        gc.freeze()  # skips the collection at interpreter exit
