"""Signal handlers, and a watchdog thread for when the main thread cannot run them or does not return in time."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from facestream.cancellation import CancellationToken
from facestream.output.pending import PENDING_OUTPUTS

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_WATCHDOG_TIMEOUT = 0.8  # seconds from a signal until the watchdog intervenes
_FLUSH_TIMEOUT = 0.4  # seconds from then until it detaches the output pipes
_MAX_DESCRIPTOR = 256
_active_cancellation: CancellationToken | None = None


def install_signal_handler(handler: Callable[[int], None], cancellation: CancellationToken | None = None) -> None:
    """Call `handler` with the number of each stop signal. `cancellation` is the token that it sets, if any."""
    global _active_cancellation
    _active_cancellation = cancellation

    def handle_signal(signal_number: int, _: Any) -> None:
        if _is_hangup(signal_number):
            _detach_closed_terminal()
        handler(signal_number)

    for signal_number in STOP_SIGNALS:
        if not (
            _is_hangup(signal_number) and signal.getsignal(signal_number) == signal.SIG_IGN
        ):  # nohup ignores SIGHUP
            signal.signal(signal_number, handle_signal)


def start_watchdog() -> None:
    """Bound the time from a signal to the exit, also during compilation and blocking I/O. Call once per process."""
    if sys.platform != "win32":
        # Not a stop signal, whose repetition means that the user wants to abort.
        signal.signal(signal.SIGURG, _interrupt_overdue_read)
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach(), warn_on_full_buffer=False)
    threading.Thread(target=_run_watchdog, args=[receiver], name="watchdog", daemon=True).start()


def _interrupt_overdue_read(*_: Any) -> None:
    if _active_cancellation:
        _active_cancellation.interrupt_overdue_read()


def _run_watchdog(receiver: socket.socket) -> None:
    while (signal_number := receiver.recv(1)[0]) not in STOP_SIGNALS:
        pass
    had_results = _has_uncommitted_results()
    time.sleep(_WATCHDOG_TIMEOUT)
    if not (had_results or _has_uncommitted_results()):
        for output in list(PENDING_OUTPUTS):
            output.discard_output()
        if os.isatty(2):
            with suppress(OSError):
                os.write(2, b"\x1b[?25h\n")  # show the cursor, which a progress bar hides
        os._exit(128 + signal_number)
    if (cancellation := _active_cancellation) and sys.platform != "win32":
        cancellation.is_overdue = True
        for pipes in (
            cancellation.input_pipes,
            cancellation.output_pipes,
        ):  # inputs first, so that the outputs can still be flushed
            _detach_pipes(pipes)
            # The signal interrupts a blocked system call, whose retry then finds the null device.
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGURG)
            time.sleep(_FLUSH_TIMEOUT)


def _has_uncommitted_results() -> bool:
    has_workers = bool(_active_cancellation and _active_cancellation.has_workers)
    return has_workers or any(output.has_results() for output in list(PENDING_OUTPUTS))


def _detach_pipes(pipes: list[os.stat_result]) -> None:
    """Redirect the descriptors of `pipes` to the null device. FFmpeg does not expose those that it opens."""
    for descriptor in range(_MAX_DESCRIPTOR):
        with suppress(OSError):
            if descriptor != 2 and any(os.path.samestat(os.fstat(descriptor), pipe) for pipe in pipes):
                _redirect_to_null(descriptor)


def _detach_closed_terminal() -> None:
    """After a hangup, each write to the terminal fails with EIO, which must not abort the commit of the outputs."""
    try:
        os.write(2, b"")
    except OSError:
        _redirect_to_null(2)


def _redirect_to_null(descriptor: int) -> None:
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    os.dup2(null_descriptor, descriptor)
    os.close(null_descriptor)


def _is_hangup(signal_number: int) -> bool:
    return sys.platform != "win32" and signal_number == signal.SIGHUP
