"""The options of `facestream synthesize`."""

import os
from functools import partial
from pathlib import Path

import click

from facestream.cli import options
from facestream.cli.decorators import Command, add_option_group, convert_options
from facestream.cli.options import (
    create_flag_option,
    create_number_option,
    create_path_option,
    raise_usage_error_if,
)
from facestream.config import DecodeOptions


@click.command("synthesize", cls=Command, no_args_is_help=True)
@click.argument("csv_path", metavar="CSV", type=click.Path(path_type=Path, readable=False))
@add_option_group(
    "Options",
    partial(click.option, "--reference", metavar="IMAGE_OR_VIDEO", required=True, help="Has the CSV's first face."),
    create_path_option("-o --output video_path", "VIDEO", "The video: .mp4, .mov, .mkv, .webm or .y4m."),
    create_number_option("--step", "X", "Quantise and entropy-code at this step in pixels; try 1.5.", 0.01, 1000, None),
    options.OVERWRITE,
)
@add_option_group(
    "Comparison",
    create_flag_option("--compare", "Plot face PSNR and SSIM beside x264. --reference must be the whole video."),
    create_path_option("--plot plot_path", "FILE", "The comparison's SVG, if not VIDEO.compare.svg."),
    create_path_option("--compare-csv compare_csv_path", "FILE", "Compare, and write the points as CSV."),
)
@add_option_group("Raw video", *options.RAW_VIDEO)
@convert_options(decode_options=options.build_raw_video_options)
def run_synthesize_command(
    csv_path: Path,
    decode_options: DecodeOptions,
    reference: str,
    video_path: Path | None,
    step: float | None,
    overwrite: bool,
    compare: bool,
    plot_path: Path | None,
    compare_csv_path: Path | None,
) -> int:
    """Rebuild a video from one frame and a CSV of `track --landmarks`.

    \b
    Examples:
      facestream synthesize akiyo.csv --reference first.png -o synthesis.mp4
      facestream synthesize akiyo.csv --reference akiyo_cif.yuv -o synthesis.mp4 --step 1.5 --compare
    """
    compare = compare or bool(compare_csv_path)
    raise_usage_error_if(not (video_path or compare), "-o or --compare is required")
    raise_usage_error_if(plot_path and not compare, "--plot requires --compare")
    raise_usage_error_if(step and not video_path, "--step requires -o")
    is_pipe = reference == "-" or (os.path.exists(reference) and Path(reference).is_fifo())  # noqa: PTH110
    raise_usage_error_if(compare and is_pipe, "--compare reads --reference several times, so it must be a file")

    from facestream.app.comparison import get_default_plot_path
    from facestream.cli.synthesis import SynthesisPaths, synthesize_and_compare

    if compare:
        plot_path = plot_path or get_default_plot_path(str(csv_path), video_path)
    paths = SynthesisPaths(video_path, plot_path, compare_csv_path)
    return synthesize_and_compare(csv_path, reference, decode_options, paths, step, overwrite)
