"""Console output: messages, progress bars and tables."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from rich.cells import cell_len

from facestream.app.summary import RunSummary
from facestream.cli.flags import translate_parameter_names
from facestream.config import MIN_SKIN_EYE_DISTANCE
from facestream.errors import FacestreamError, escape_control_characters
from facestream.jit.compiler import notify_on_compilation


def print_message(line: str) -> None:
    _print_text(escape_control_characters(line), sys.stderr)


def _print_text(text: str, stream: TextIO | None) -> None:
    if stream:  # None if the descriptor was closed at start-up
        print(text, file=stream, flush=True)


def _has_terminal() -> bool:
    return bool(sys.stderr and sys.stderr.isatty())


def print_error(error: Exception | str) -> None:
    """Print one line, with flags in place of the parameter names in `error`."""
    print_message(f"facestream: {translate_parameter_names(str(error))}")


@contextmanager
def announce_compilation() -> Iterator[list[str]]:
    """Print a notice when kernel compilation starts.

    If standard error is not a terminal, a failure must stay one line, so append the notice to the yielded list instead.
    """
    deferred_messages: list[str] = []

    def handle_compilation() -> None:
        if _has_terminal():
            print_message("Compiling for this processor; later runs load the cached kernels.")
        else:
            deferred_messages.append("Compiled for this processor; later runs load the cached kernels.")

    with notify_on_compilation(handle_compilation):
        yield deferred_messages


@contextmanager
def show_progress_bar(label: str) -> Iterator[Callable[[float, int | None], None]]:
    """Yield a function of the finished and the total count. The bar appears only on a terminal."""
    if not _has_terminal():
        yield lambda done_count, total: None
        return
    from facestream.cli.progress import PolledProgress  # deferred, since rich is slow to import

    with PolledProgress(escape_control_characters(label)) as progress_bar:
        yield progress_bar.set_counts


def print_summary(source: str, summary: RunSummary) -> None:
    faces = f"{summary.person_count} face{'' if summary.person_count == 1 else 's'}"
    print_message(
        f"{source}: {summary.frame_count} frames, {summary.face_frame_count} with a face, {faces} in all,"
        f" {summary.frame_count / summary.elapsed_seconds:.0f} frames per second"
        + ("" if summary.dropped_count is None else f", {summary.dropped_count} dropped")
    )
    _print_face_spans(summary)
    medians, percentiles_95, maxima = (summary.timings.compute_percentile(percent) for percent in (50, 95, 100))
    rows = [
        [stage, *(f"{timings[stage]:.3f}" for timings in (medians, percentiles_95, maxima))]
        for stage in medians
        if maxima[stage]
    ]
    print_table(["stage", "median ms", "95th percentile ms", "longest ms"], rows)
    if summary.has_only_small_keyframes:
        print_small_face_notice("Every face was", summary.max_eye_distance)
    elif summary.keyframe_count:
        print_message(
            f"Skin: {summary.keyframe_count} keyframes, {summary.small_keyframe_count} of them too small to analyse"
        )
    print_output_paths(summary.output_paths)


def _print_face_spans(summary: RunSummary) -> None:
    rows = [
        [str(face_id), str(span.frame_count), f"{span.first_time:.2f}", f"{span.last_time:.2f}"]
        for face_id, span in sorted(summary.face_spans.items())
    ]
    if unlisted_count := summary.person_count - len(rows):
        rows.append([f"{unlisted_count} more", "", "", ""])
    if rows:
        print_table(["face id", "frames", "first s", "last s"], rows)


def describe_failure(source: str, outcome: RunSummary | FacestreamError) -> str | None:
    """Return why a run failed or is incomplete, and where its outputs are. Return None for a complete run."""
    if isinstance(outcome, FacestreamError):
        return str(outcome)
    paths = ", ".join(map(str, outcome.output_paths))
    if outcome.input_error:
        return f"{outcome.input_error}" + (paths and f", and are in {paths}")
    if outcome.cancelled:
        return f"{source}: stopped after {outcome.frame_count} frames" + (paths and f", which are in {paths}")
    return None


def print_batch_summary(
    outcomes: Mapping[str, RunSummary | FacestreamError | str], output_directory: Path | None
) -> None:
    """Print a row for each source. A string outcome is the reason why the source was not tracked."""
    rows = []
    for source, outcome in outcomes.items():
        if isinstance(outcome, RunSummary):
            state = "damaged" if outcome.input_error else "stopped" if outcome.cancelled else "done"
            counts = outcome.frame_count, outcome.face_frame_count, outcome.person_count
            rows.append([source, state, *map(str, counts), str(round(outcome.frame_count / outcome.elapsed_seconds))])
        else:
            rows.append([source, outcome if isinstance(outcome, str) else "failed", "", "", "", ""])
    print_table(["source", "result", "frames", "with a face", "faces", "frames/s"], rows)
    summaries = [outcome for outcome in outcomes.values() if isinstance(outcome, RunSummary)]
    eye_distances = [summary.max_eye_distance for summary in summaries if summary.has_only_small_keyframes]
    if eye_distances:
        print_small_face_notice(f"In {len(eye_distances)} of them, every face was", max(eye_distances))
    if output_directory and any(summary.output_paths for summary in summaries):
        print_output_paths([output_directory])


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], on_stdout: bool = False) -> None:
    """Print a table whose first column is left-aligned, and whose others are right-aligned."""
    cells = [list(map(escape_control_characters, row)) for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for name, *values in cells:
        padded_values = (value.rjust(width) for value, width in zip(values, widths[1:], strict=True))
        lines.append("   ".join([f" {name}" + " " * (widths[0] - cell_len(name)), *padded_values]))
    lines.insert(1, "-" * (cell_len(lines[0]) + 1))
    _print_text("\n".join(lines), sys.stdout if on_stdout else sys.stderr)


def print_small_face_notice(subject: str, eye_distance: float) -> None:
    print_message(
        f"{subject} too small for skin analysis: {int(eye_distance)} pixels between the eyes,"
        f" of {MIN_SKIN_EYE_DISTANCE} needed"
    )


def print_output_paths(paths: Sequence[Path]) -> None:
    if paths:
        print_message(f"Wrote {', '.join('standard output' if str(path) == '-' else str(path) for path in paths)}")
