"""Maps a function over items in worker processes, in order and with bounded memory."""

import multiprocessing
import signal
import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple, TypeVar

import cv2

from facestream.app.signals import STOP_SIGNALS
from facestream.background import count_usable_cores
from facestream.cancellation import CancellationToken

Item = TypeVar("Item")
Result = TypeVar("Result")
# A forked worker inherits the loaded kernels. On other platforms, system libraries are not fork-safe.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
_MIN_ITEMS_PER_WORKER = {"fork": 1, "spawn": 4}  # a spawned worker repeats the imports
_MAX_LOOKAHEAD = 4  # items per worker that may be started before an earlier one has been yielded
_POLL_INTERVAL = 0.1  # seconds


class WorkerExit(NamedTuple):
    """The result of an item whose worker ended, for example by the out-of-memory killer."""

    exit_status: int | None


def map_in_processes(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    max_processes: int | None,
    cancellation: CancellationToken,
) -> Generator[Result | WorkerExit]:
    """Yield `function(item)` for each item in order, until `cancellation` is set.

    `function` must be picklable and must write nothing, since closing the generator kills the workers.
    `max_processes` defaults to the number of usable cores. The first item runs in this process, so that the kernels are
    compiled or loaded once; so do all items if there are too few for two workers.
    """
    process_count = min(max_processes or count_usable_cores(), (len(items) - 1) // _MIN_ITEMS_PER_WORKER[START_METHOD])
    cv2.setNumThreads(1)
    for item in items[:1] if process_count > 1 else items:
        if cancellation.is_set():
            return
        yield function(item)
    if process_count > 1:
        yield from _map_in_workers(function, items[1:], process_count, cancellation)


def _map_in_workers(
    function: Callable[[Item], Result], items: Sequence[Item], process_count: int, cancellation: CancellationToken
) -> Generator[Result | WorkerExit]:
    context: Any = multiprocessing.get_context(START_METHOD)
    processes: dict[Any, Any] = {}  # by this process's end of the pipe
    running_indices: dict[Any, int] = {}  # likewise
    results: dict[int, Result | WorkerExit] = {}
    started_count = yielded_count = 0

    def start_worker() -> Any:
        connection, worker_connection = context.Pipe()
        inherited_connections = [*processes, connection] if START_METHOD == "fork" else []
        process = context.Process(target=_run_worker, args=(function, worker_connection, inherited_connections))
        with worker_connection:
            process.start()
        processes[connection] = process
        return connection

    def stop_worker(connection: Any) -> WorkerExit:
        process = processes.pop(connection)
        process.kill()
        process.join()
        connection.close()
        return WorkerExit(process.exitcode)

    try:
        while yielded_count < len(items) and not cancellation.is_set():
            end_index = min(yielded_count + _MAX_LOOKAHEAD * process_count, len(items))
            while started_count < end_index and len(running_indices) < process_count:
                connection = next(iter(processes.keys() - running_indices.keys()), None) or start_worker()
                with suppress(OSError):  # the worker has ended, which `recv` detects
                    connection.send(items[started_count])
                running_indices[connection], started_count = started_count, started_count + 1
            if yielded_count in results:
                yield results.pop(yielded_count)
                yielded_count += 1
                continue
            ready_connections: list[Any] = wait(list(running_indices), _POLL_INTERVAL)
            for connection in ready_connections:
                index = running_indices.pop(connection)
                try:
                    results[index] = connection.recv()
                except (EOFError, OSError):
                    results[index] = stop_worker(connection)
    finally:
        for connection in list(processes):
            stop_worker(connection)


def _run_worker(
    function: Callable[[Any], Any], connection: Connection, inherited_connections: list[Connection]
) -> None:
    """Serve items until the parent's end of `connection` closes, which also happens if the parent is killed."""
    signal.set_wakeup_fd(-1)
    for signal_number in STOP_SIGNALS:  # the parent handles them
        signal.signal(signal_number, signal.SIG_IGN)
    for inherited_connection in inherited_connections:
        inherited_connection.close()
    cv2.setNumThreads(1)
    with suppress(EOFError, ConnectionError):
        while True:
            connection.send(function(connection.recv()))
