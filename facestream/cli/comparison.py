"""Runs `facestream encode --compare`, and prints its tables."""

from contextlib import ExitStack
from pathlib import Path

from facestream.app.comparison import (
    CURVE_NAMES,
    Curve,
    compare_file,
    format_comparison_csv,
    format_measurement,
    get_default_plot_path,
    render_comparison_plot,
)
from facestream.app.tasks import Task, validate_tasks
from facestream.cli.console import announce_compilation, print_error, print_output_paths, print_table, show_progress_bar
from facestream.cli.exit_status import SignalCancellationToken, handle_cli_errors
from facestream.cli.videos import track_files
from facestream.coding.compare import compute_bd_psnr, compute_bd_rate
from facestream.coding.distortion import PSNR_REGIONS
from facestream.config import DecodeOptions, OutputType, TrackingOptions
from facestream.output.atomic import STANDARD_OUTPUT, AtomicOutput
from facestream.output.paths import OutputOptions


@handle_cli_errors
def encode_and_compare(
    source: str,
    decode_options: DecodeOptions,
    tracking_options: TrackingOptions,
    output_options: OutputOptions,
    plot_path: Path | None,
    csv_path: Path | None,
    overwrite: bool,
) -> int:
    """Encode `source` if an output is named, compare the two encodings, and return the exit status."""
    plot_path = plot_path or get_default_plot_path(source, output_options.files.get(OutputType.CODED))
    paths = [plot_path, *filter(None, [csv_path])]
    validate_tasks([Task(source, output_options)], tracking_options, overwrite, extra_outputs=paths)
    with ExitStack() as stack:
        files = [stack.enter_context(AtomicOutput(path).open_transaction()) for path in paths]
        if output_options.files:
            exit_status = track_files([source], decode_options, tracking_options, output_options, overwrite=overwrite)
            if exit_status:
                raise SystemExit(exit_status)
        cancellation, encode_options = SignalCancellationToken(), output_options.encode_options
        with announce_compilation(), show_progress_bar("qualities") as on_progress:
            curves = compare_file(source, decode_options, tracking_options, encode_options, cancellation, on_progress)
        if cancellation.is_set():
            print_error(f"{source}: stopped before the comparison was complete")
            raise SystemExit(cancellation.exit_status)
        for file, format_curves in zip(files, (render_comparison_plot, format_comparison_csv), strict=False):
            file.write(format_curves(*curves))
    # The plot is committed first, so that a closed standard output does not discard it.
    _print_comparison(*curves, on_stdout=STANDARD_OUTPUT not in paths)
    print_output_paths(paths)
    return 0


def _print_comparison(plain: Curve, face_aware: Curve, on_stdout: bool) -> None:
    rows = [
        [
            name,
            f"{point.crf:g}",
            f"{point.rate:.1f}",
            *(format_measurement(point.psnr[region], ".2f") for region in PSNR_REGIONS),
        ]
        for name, curve in zip(CURVE_NAMES, (plain, face_aware), strict=True)
        for point in curve
    ]
    print_table(["x264", "CRF", "kbit/s", *(f"{region} dB" for region in PSNR_REGIONS)], rows, on_stdout)
    rows = [
        [
            region,
            format_measurement(compute_bd_rate(plain, face_aware, region), "+.1f"),
            format_measurement(compute_bd_psnr(plain, face_aware, region), "+.2f"),
        ]
        for region in PSNR_REGIONS
    ]
    print_table(["face-aware against plain", "BD-rate %", "BD-PSNR dB"], rows, on_stdout)
