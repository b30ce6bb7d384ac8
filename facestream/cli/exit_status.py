"""Converts signals and errors to a one-line message and an exit status."""

import gc
from collections.abc import Callable
from functools import wraps
from time import monotonic
from typing import ParamSpec

from facestream.app.signals import install_signal_handler
from facestream.cancellation import CancellationToken
from facestream.cli.console import print_error
from facestream.errors import FacestreamError

Arguments = ParamSpec("Arguments")
_REPEAT_SIGNAL_DELAY = 2.0  # seconds


class SignalCancellationToken(CancellationToken):
    """Set by SIGINT, SIGTERM or SIGHUP. A repeated signal after `_REPEAT_SIGNAL_DELAY` exits immediately."""

    def __init__(self) -> None:
        super().__init__()
        self.exit_status, self._first_signal_time = 0, 0.0
        install_signal_handler(self._handle_signal, self)

    def _handle_signal(self, signal_number: int) -> None:
        if not self.exit_status:
            self.exit_status, self._first_signal_time = 128 + signal_number, monotonic()
            self.set()
        elif (
            monotonic() > self._first_signal_time + _REPEAT_SIGNAL_DELAY
        ):  # a double Ctrl-C must not discard the outputs
            raise SystemExit(self.exit_status)


def handle_cli_errors(function: Callable[Arguments, int]) -> Callable[Arguments, int]:
    """Wrap `function`, which returns an exit status, so that a `FacestreamError` prints one line and returns 1."""

    @wraps(function)
    def call_with_error_handling(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> int:
        if not gc.isenabled():  # `main` disabled it for the imports
            gc.freeze()
            gc.set_threshold(50_000)
            gc.enable()
        try:
            return function(*arguments, **keywords)
        except FacestreamError as error:
            print_error(error)
            return 1
        except BrokenPipeError:  # the reader of the only output has exited, as `head` does
            return 0

    return call_with_error_handling
