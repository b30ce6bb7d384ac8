"""Runs each task of a batch in a worker process of its own."""

import ctypes
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import cv2

from facestream.app.job import Job
from facestream.app.signals import install_signal_handler, start_watchdog
from facestream.app.summary import RunSummary
from facestream.app.tasks import Task
from facestream.app.video import run_file
from facestream.app.worker_pool import START_METHOD
from facestream.background import count_usable_cores
from facestream.cancellation import CancellationToken
from facestream.config import DecodeOptions, TrackingOptions
from facestream.errors import FacestreamError, InputError
from facestream.output.pending import PENDING_OUTPUTS

_POLL_INTERVAL = 0.1  # seconds


def run_batch(
    tasks: Sequence[Task],
    decode_options: DecodeOptions,
    tracking_options: TrackingOptions,
    cancellation: CancellationToken,
    max_processes: int | None,
    on_progress: Callable[[float], None],
) -> Iterator[tuple[Task, RunSummary | FacestreamError]]:
    """Yield each task with its summary or error, in order of completion. A crash fails only its own task.

    `max_processes` defaults to the number of usable cores. `on_progress` gets the fractional number of finished tasks.
    """
    context: Any = multiprocessing.get_context(START_METHOD)
    process_count = max_processes or count_usable_cores()
    cv2.setNumThreads(1)
    Job(tracking_options, tasks[0].output_options, cancellation).warm_up(with_display=False)
    decode_options = replace(decode_options, threads=max(count_usable_cores() // min(process_count, len(tasks)), 1))
    cancel_flag, progress_fractions = context.RawValue(ctypes.c_bool), context.RawArray(ctypes.c_double, len(tasks))
    pending_indices = sorted(
        range(len(tasks)), key=lambda task_index: _get_file_size(tasks[task_index].source)
    )  # popped from the end, so the largest runs first
    running_workers: dict[Any, tuple[int, BaseProcess]] = {}
    cancellation.has_workers = True
    try:
        while running_workers or (pending_indices and not cancellation.is_set()):
            while pending_indices and len(running_workers) < process_count and not cancellation.is_set():
                task_index, (receiver, sender) = pending_indices.pop(), context.Pipe(duplex=False)
                arguments = (
                    tasks[task_index],
                    decode_options,
                    tracking_options,
                    cancel_flag,
                    progress_fractions,
                    task_index,
                    sender,
                )
                running_workers[receiver] = task_index, context.Process(target=_run_worker, args=arguments)
                running_workers[receiver][1].start()
                sender.close()
            if cancellation.is_set() and not cancel_flag.value:
                cancel_flag.value = True
                for _, process in running_workers.values() if sys.platform != "win32" else ():
                    process.terminate()  # SIGTERM, which also starts the timeout of the worker's watchdog
            for ready_receiver in wait(list(running_workers), _POLL_INTERVAL):
                task_index, process = running_workers.pop(ready_receiver)
                progress_fractions[task_index] = 1
                outcome = _receive_outcome(ready_receiver, process, tasks[task_index].source)
                # A worker that was stopped before its first frame exits without a result.
                if not (cancellation.is_set() and isinstance(outcome, InputError) and process.exitcode):
                    yield tasks[task_index], outcome
            on_progress(sum(progress_fractions))
    finally:
        for _, process in running_workers.values():  # only after an error, or a second signal
            process.kill()


def _get_file_size(source: str) -> int:
    return Path(source).stat().st_size if os.path.isfile(source) else 0  # noqa: PTH113, which never raises


def _receive_outcome(receiver: Any, process: BaseProcess, source: str) -> RunSummary | FacestreamError:
    try:
        with receiver:
            return receiver.recv()
    except EOFError:
        process.join()
        return InputError(f"{source}: its process ended without a result, with status {process.exitcode}")
    finally:
        process.join()


def _run_worker(
    task: Task,
    decode_options: DecodeOptions,
    tracking_options: TrackingOptions,
    cancel_flag: Any,
    progress_fractions: Any,
    task_index: int,
    sender: Connection,
) -> None:
    cancellation, parent = CancellationToken(), multiprocessing.parent_process()
    assert parent
    PENDING_OUTPUTS.clear()  # a fork inherits the parent's
    start_watchdog()
    install_signal_handler(lambda _: cancellation.set(), cancellation)
    cv2.setNumThreads(1)

    def is_orphan() -> bool:
        # After a fork, siblings hold the pipe that `is_alive` watches.
        return os.getppid() != parent.pid if START_METHOD == "fork" else not parent.is_alive()

    def report_progress(done_count: int, total_count: int | None) -> None:
        progress_fractions[task_index] = min(done_count / total_count, 1) if total_count else 0
        if cancel_flag.value or is_orphan():
            cancellation.set()

    outcome: RunSummary | FacestreamError
    try:
        outcome = run_file(
            Job(tracking_options, task.output_options, cancellation),
            task.source,
            decode_options,
            False,
            report_progress,
        )
    except FacestreamError as error:
        outcome = error
    if not is_orphan():
        sender.send(outcome)
