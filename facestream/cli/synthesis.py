"""Runs `facestream synthesize`, and prints its rate and its comparison."""

from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import click

from facestream.app.synthesis import SynthesisTrack, synthesize_video
from facestream.app.synthesis_comparison import compare_synthesis, format_synthesis_csv, render_synthesis_plot
from facestream.cli.console import announce_compilation, print_error, print_output_paths, print_table, show_progress_bar
from facestream.cli.exit_status import SignalCancellationToken, handle_cli_errors
from facestream.config import DecodeOptions
from facestream.formats.track_metadata import get_metadata_path
from facestream.output.atomic import STANDARD_OUTPUT, AtomicOutput, validate_output_paths


class SynthesisPaths(NamedTuple):
    """The outputs. `plot` requests the comparison, and `points` needs it."""

    video: Path | None
    plot: Path | None
    points: Path | None


@handle_cli_errors
def synthesize_and_compare(
    csv_path: Path,
    reference: str,
    decode_options: DecodeOptions,
    paths: SynthesisPaths,
    step: float | None,
    overwrite: bool,
) -> int:
    """Write the outputs in `paths`, and return the exit status."""
    output_paths = list(filter(None, paths))
    validate_output_paths(output_paths, [csv_path, get_metadata_path(csv_path), reference], overwrite)
    cancellation, on_stdout = SignalCancellationToken(), STANDARD_OUTPUT not in output_paths
    bit_rate, points = None, []

    def exit_if_cancelled() -> None:
        if cancellation.is_set():
            print_error(f"{csv_path}: stopped before the synthesis was complete")
            raise SystemExit(cancellation.exit_status)

    with ExitStack() as stack:
        stack.enter_context(announce_compilation())
        track, on_progress = SynthesisTrack(csv_path), stack.enter_context(show_progress_bar(str(csv_path)))
        if paths.plot:
            points = compare_synthesis(track, reference, decode_options, cancellation, on_progress)
            exit_if_cancelled()
        for path, format_points in ((paths.plot, render_synthesis_plot), (paths.points, format_synthesis_csv)):
            if path:
                stack.enter_context(AtomicOutput(path).open_transaction()).write(format_points(points))
        if paths.video:
            bit_rate = synthesize_video(track, reference, decode_options, paths.video, step, cancellation, on_progress)
            exit_if_cancelled()
    if bit_rate is not None:
        bits_per_frame = 1000 * bit_rate / track.frame_rate
        click.echo(f"{bit_rate:.3f} kbit/s, {bits_per_frame:.1f} bits a frame, at step {step:g} px", err=not on_stdout)
    if points:
        rows = [
            [codec, f"{setting:g}", f"{rate:.2f}", f"{psnr:.2f}", f"{ssim:.3f}"]
            for codec, setting, rate, psnr, ssim in points
        ]
        print_table(["codec", "step or CRF", "kbit/s", "face PSNR dB", "face SSIM"], rows, on_stdout)
    print_output_paths(output_paths)
    return 0
