"""The options of `facestream encode`."""

import os
from pathlib import Path
from typing import get_args

import click
from click.core import ParameterSource

from facestream.cli import options
from facestream.cli.decorators import Command, add_option_group, convert_options
from facestream.cli.options import (
    create_flag_option,
    create_number_option,
    create_path_option,
    create_value_option,
    raise_usage_error_if,
)
from facestream.config import DecodeOptions, EncodeOptions, OutputType, Preset, TrackingOptions


@click.command("encode", cls=Command, no_args_is_help=True)
@click.argument("source")
@add_option_group(
    "Outputs",
    create_path_option("-o --output video_path", "VIDEO", "An .mp4, .mov or .mkv file."),
    create_flag_option("--compare", "Measure bit rate and PSNR against plain x264."),
    create_path_option("--plot plot_path", "FILE", "The comparison's SVG, if not VIDEO.compare.svg."),
    create_path_option("--compare-csv compare_csv_path", "FILE", "Compare, and write the points as CSV."),
    options.OVERWRITE,
)
@add_option_group(
    "Coding",
    create_number_option("--crf", "N", "x264's quality on the face; lower is better.", 1.0, 51, EncodeOptions.crf),
    create_number_option("--bitrate", "KBPS", "A bit rate in kbit/s, instead of --crf.", 1, 1e6, None),
    create_flag_option("--low-delay", "No B-frames or look-ahead, as in a call."),
    options.STRENGTH,
    options.REGION,
    create_value_option(
        "--preset",
        "NAME",
        "The x264 preset, from superfast to veryslow.",
        click.Choice(get_args(Preset)),
        EncodeOptions.preset,
    ),
)
@add_option_group(
    "Tracking", *options.FACE_SELECTION, *options.SELECTION, options.REPLAY, options.FACE_ID, options.CORRECTIONS
)
@add_option_group("Raw video", *options.RAW_VIDEO)
@convert_options(decode_options=options.build_decode_options, encode_options=EncodeOptions)
def run_encode_command(
    source: str,
    decode_options: DecodeOptions,
    encode_options: EncodeOptions,
    video_path: Path | None,
    compare: bool,
    plot_path: Path | None,
    overwrite: bool,
    max_faces: int,
    min_confidence: float,
    replay: Path | None,
    face_id: int | None,
    corrections: Path | None,
    compare_csv_path: Path | None,
) -> int:
    """Encode as H.264, and spend the bits on the face.

    \b
    Examples:
      facestream encode call.mov -o call.mp4
      facestream encode akiyo_cif.yuv -o akiyo.mp4 --crf 28 --compare
    """
    compare = compare or bool(compare_csv_path)
    has_crf = click.get_current_context().get_parameter_source("crf") != ParameterSource.DEFAULT
    raise_usage_error_if(has_crf and encode_options.bitrate, "--bitrate cannot be combined with --crf")
    raise_usage_error_if(face_id is not None and not replay, "--face-id requires --replay")
    raise_usage_error_if(not (video_path or compare), "-o or --compare is required")
    raise_usage_error_if(plot_path and not compare, "--plot requires --compare")
    raise_usage_error_if(os.path.isdir(source), f"SOURCE must be one video, got the directory {source}")  # noqa: PTH112, which never raises
    is_pipe = source == "-" or (os.path.exists(source) and Path(source).is_fifo())  # noqa: PTH110
    raise_usage_error_if(compare and is_pipe, "--compare reads SOURCE several times, so it must be a file")

    from facestream.cli.comparison import encode_and_compare
    from facestream.cli.videos import track_files
    from facestream.output.paths import OutputOptions

    tracking_options = TrackingOptions(
        max_faces=max_faces, replay=replay, corrections=corrections, min_confidence=min_confidence, face_id=face_id
    )
    output_options = OutputOptions(encode_options=encode_options).add_files({OutputType.CODED: video_path})
    if compare:
        return encode_and_compare(
            source, decode_options, tracking_options, output_options, plot_path, compare_csv_path, overwrite
        )
    return track_files([source], decode_options, tracking_options, output_options, overwrite=overwrite)
