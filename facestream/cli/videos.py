"""Runs the tasks of `track` and `encode`, and prints their outcomes."""

from collections.abc import Callable, Sequence
from functools import partial

from facestream.app.job import Job
from facestream.app.resume import check_resumable_tasks
from facestream.app.summary import RunSummary
from facestream.app.tasks import Task, is_batch, plan_tasks, validate_tasks
from facestream.app.video import run_file
from facestream.cancellation import CancellationToken
from facestream.cli.console import (
    announce_compilation,
    describe_failure,
    print_batch_summary,
    print_error,
    print_message,
    print_summary,
    show_progress_bar,
)
from facestream.cli.exit_status import SignalCancellationToken, handle_cli_errors
from facestream.config import DecodeOptions, TrackingOptions
from facestream.errors import FacestreamError
from facestream.output.atomic import create_directory
from facestream.output.paths import OutputOptions


@handle_cli_errors
def track_files(
    sources: Sequence[str],
    decode_options: DecodeOptions,
    tracking_options: TrackingOptions,
    output_options: OutputOptions,
    *,
    overwrite: bool,
    show: bool = False,
    resume: bool = False,
    max_processes: int | None = None,
) -> int:
    """Track `sources`, and return the exit status. A source that fails does not stop the others."""
    cancellation = SignalCancellationToken()
    tasks = plan_tasks(sources, output_options, with_skin=bool(tracking_options.skin), show=show, resume=resume)
    validate_tasks(tasks, tracking_options, overwrite or resume)
    done_sources, resume_errors = check_resumable_tasks(
        tasks if resume else [], decode_options, tracking_options, overwrite
    )
    for error in resume_errors.values():
        print_error(error)
    skip_reasons = dict.fromkeys(done_sources, "already done") | dict.fromkeys(resume_errors, "refused")
    pending_tasks = [task for task in tasks if task.source not in skip_reasons]

    def run_task(task: Task) -> RunSummary:
        with show_progress_bar(task.source) as on_progress:
            job = Job(tracking_options, task.output_options, cancellation)
            return run_file(job, task.source, decode_options, show, on_progress)

    if is_batch(sources) and not show:
        create_directory(output_options.output_directory)
        outcomes = _run_in_parallel(pending_tasks, decode_options, tracking_options, cancellation, max_processes)
        rows = {
            task.source: outcomes.get(task.source) or skip_reasons.get(task.source, "not started") for task in tasks
        }
        print_batch_summary(rows, output_options.output_directory)
        failures = [bool(describe_failure(source, outcome)) for source, outcome in outcomes.items()]
    else:
        if not (pending_tasks or resume_errors):
            print_message("Nothing is left to do")
        failures = [
            bool(run_and_print_outcome(task.source, partial(run_task, task)))
            for task in pending_tasks
            if not cancellation.is_set()
        ]
    return cancellation.exit_status or int(bool(resume_errors) or any(failures))


def _run_in_parallel(
    tasks: list[Task],
    decode_options: DecodeOptions,
    tracking_options: TrackingOptions,
    cancellation: CancellationToken,
    max_processes: int | None,
) -> dict[str, RunSummary | FacestreamError]:
    """Return the outcome of each source that started, and print each failure as it occurs."""
    from facestream.app.batch import run_batch  # deferred, so that a single source starts sooner

    outcomes: dict[str, RunSummary | FacestreamError] = {}
    if not tasks:
        return outcomes
    with announce_compilation(), show_progress_bar("videos") as on_progress:
        for task, outcome in run_batch(
            tasks,
            decode_options,
            tracking_options,
            cancellation,
            max_processes,
            lambda count: on_progress(count, len(tasks)),
        ):
            outcomes[task.source] = outcome
            if failure := describe_failure(task.source, outcome):
                print_error(failure)
    return outcomes


@handle_cli_errors
def run_and_print_outcome(source: str, run_job: Callable[[], RunSummary]) -> int:
    """Call `run_job`, print its summary or failure, and return the exit status."""
    with announce_compilation() as deferred_messages:
        summary = run_job()
    if failure := describe_failure(source, summary):
        print_error(failure)
    elif summary.frame_count:
        for message in deferred_messages:
            print_message(message)
        print_summary(source, summary)
    return int(bool(summary.input_error))
