"""Runs a slow call in a thread, so that the caller can keep handling window events and signals."""

import os
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from time import perf_counter
from typing import TypeVar

Result = TypeVar("Result")
_INITIAL_POLL_INTERVAL, _POLL_INTERVAL = 0.15, 0.05  # seconds


def count_usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_in_background(
    function: Callable[[], Result], should_continue: Callable[[], bool], timeout: float | None
) -> Result:
    """Return `function()`, and poll `should_continue` while it runs.

    Raise `InterruptedError` if `should_continue` returns False, and `TimeoutError` after `timeout` seconds.
    """
    future: Future[Result] = Future()

    def resolve_future() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    # Not an executor's thread, which the process would wait for at its exit.
    Thread(target=resolve_future, daemon=True).start()
    start_time, poll_interval = perf_counter(), _INITIAL_POLL_INTERVAL
    while not wait([future], poll_interval).done:
        if not should_continue():
            raise InterruptedError
        if timeout and perf_counter() > start_time + timeout:
            raise TimeoutError
        poll_interval = _POLL_INTERVAL
    return future.result()
