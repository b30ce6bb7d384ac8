"""Runs the commands that read a track CSV or skin results. Each function returns the exit status."""

from pathlib import Path
from typing import TYPE_CHECKING

from facestream.app.conversions import MAX_SEPARATE_FACE_ID, export_report, measure_parameter_costs
from facestream.cli.console import announce_compilation, print_message, print_output_paths, print_table
from facestream.cli.exit_status import handle_cli_errors
from facestream.cli.flags import translate_parameter_names
from facestream.config import DecodeOptions

if TYPE_CHECKING:
    from facestream.app.parameters import ExportOptions


@handle_cli_errors
def print_parameter_costs(csv_path: Path, face_id: int | None) -> int:
    with announce_compilation():
        accumulators, frame_rate = measure_parameter_costs(csv_path, face_id)
    if not accumulators:
        print_message(f"{csv_path}: has no face")
        return 0
    rows = [
        [
            "others" if key > MAX_SEPARATE_FACE_ID else str(key),
            f"{cost.step:g}",
            f"{cost.bits:.1f}",
            f"{cost.bits * float(frame_rate) / 1000:.2f}",
            f"{cost.entropy:.1f}",
            f"{cost.error:.3f}",
            f"{cost.relative_error:.2f}",
        ]
        for key, accumulator in sorted(accumulators.items())
        for cost in accumulator.compute_costs()
    ]
    headings = ["face", "step px", "bits a frame", "kbit/s", "entropy", "error px", "% of eye distance"]
    first_column = int(len(accumulators) == 1)
    print_table(headings[first_column:], [row[first_column:] for row in rows], on_stdout=True)
    return 0


@handle_cli_errors
def write_parameters(csv_path: Path, options: "ExportOptions", decode_options: DecodeOptions, overwrite: bool) -> int:
    from facestream.app.parameters import export_parameters  # deferred, so that the other commands start sooner

    with announce_compilation():
        notice = export_parameters(csv_path, options, decode_options, overwrite)
    if notice:
        print_message(translate_parameter_names(notice))
    print_output_paths(options.list_paths())
    return 0


@handle_cli_errors
def write_report(
    input_path: Path,
    output_path: Path | None,
    stats_path: Path | None,
    source: str | None,
    decode_options: DecodeOptions,
    overwrite: bool,
) -> int:
    with announce_compilation():
        report_path = export_report(input_path, output_path, stats_path, source, decode_options, overwrite)
    print_output_paths([report_path])
    return 0
