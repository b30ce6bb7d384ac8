"""Cooperative cancellation of a run."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

Item = TypeVar("Item")


class _ReadInterrupt(BaseException):
    """Raised by a signal handler to unwind a read that outlasts the watchdog's timeout."""


class CancellationToken:
    """A flag that asks a run to end. Unlike `threading.Event` it takes no lock, so a signal handler may set it."""

    def __init__(self) -> None:
        self._is_set = self._is_reading = False
        self.is_overdue = False  # set by the watchdog, when the run has not ended within its timeout
        self.has_workers = False  # child processes hold uncommitted results
        self.input_pipes: list[os.stat_result] = []  # the watchdog detaches these, since the run can block on them
        self.output_pipes: list[os.stat_result] = []

    def set(self) -> None:
        self._is_set = True

    def is_set(self) -> bool:
        return self._is_set

    def register_pipe(self, file: str | os.PathLike[str] | int, is_output: bool) -> None:
        """Let the watchdog detach `file`, a path or a descriptor, if it is a pipe or a socket."""
        with suppress(OSError, ValueError):
            status = os.stat(file)  # noqa: PTH116
            if stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode):
                (self.output_pipes if is_output else self.input_pipes).append(status)

    def iterate_until_set(self, items: Iterable[Item]) -> Iterator[Item]:
        """Yield `items` until this token is set. `interrupt_overdue_read` can abort the wait for an item."""
        try:
            self._is_reading = True
            for item in items:
                self._is_reading = False
                yield item
                if self._is_set:
                    return
                self._is_reading = True
            self._is_reading = False
        except _ReadInterrupt:
            pass
        finally:
            self._is_reading = False

    def interrupt_overdue_read(self) -> None:
        """Abort a read in `iterate_until_set` that has outlasted the watchdog's timeout. Call from a signal handler."""
        if self.is_overdue and self._is_reading:
            self._is_reading = False
            raise _ReadInterrupt
