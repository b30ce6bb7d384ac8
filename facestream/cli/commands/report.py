"""The options of `facestream report`."""

from pathlib import Path

import click

from facestream.cli import options
from facestream.cli.decorators import Command, add_option_group, convert_options
from facestream.cli.options import (
    create_path_option,
    create_value_option,
)
from facestream.config import DecodeOptions


@click.command("report", cls=Command, no_args_is_help=True)
@click.argument("input_path", metavar="FILE", type=click.Path(path_type=Path, readable=False))
@add_option_group(
    "Options",
    create_path_option("-o --output output_path", "PAGE", "The page, if not NAME.html."),
    create_path_option("--stats stats_path", "FILE", "Add the timings from this file of `track --stats`."),
    create_value_option(
        "--source --video", "PATH", "The video, to add pictures from; or the directory that the photos were moved to."
    ),
    options.OVERWRITE,
)
@add_option_group("Raw video", *options.RAW_VIDEO)
@convert_options(decode_options=options.build_raw_video_options)
def run_report_command(
    input_path: Path,
    decode_options: DecodeOptions,
    output_path: Path | None,
    stats_path: Path | None,
    source: str | None,
    overwrite: bool,
) -> int:
    """Write one HTML page about a track or about skin results, which works offline.

    FILE is a track CSV, or the JSON Lines of `skin` or of `track --skin-json`.

    \b
    Examples:
      facestream report clip.csv -o clip.html
      facestream report clip.csv --stats times.csv --source clip.mp4
      facestream report results/skin.jsonl
    """
    from facestream.cli.conversions import write_report

    return write_report(input_path, output_path, stats_path, source, decode_options, overwrite)
