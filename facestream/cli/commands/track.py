"""The options of `facestream track`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from facestream.cli import options
from facestream.cli.decorators import Command, add_option_group, convert_options
from facestream.cli.options import (
    create_flag_option,
    create_number_option,
    create_path_option,
    create_value_option,
    raise_usage_error_if,
)
from facestream.config import (
    FIGURE_SUFFIXES,
    FRAME_NUMBER_PATTERN,
    DecodeOptions,
    EncodeOptions,
    OutputType,
    Region,
    TrackingOptions,
)

if TYPE_CHECKING:
    from facestream.output.paths import OutputOptions

_MAX_PANEL_COUNT = 64


@click.command("track", cls=Command, no_args_is_help=True)
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@add_option_group(
    "Outputs",
    *options.OUTPUTS,
    create_value_option(
        "--frames", "LIST", "The frames for -o frame%04d.png or figure.svg, as 0,10,20-25.", options.parse_frames
    ),
    create_flag_option("--show", "Play the result in a window."),
)
@add_option_group(
    "Tracking",
    *options.TRACKING,
    *options.SELECTION,
    options.REPLAY,
    options.FACE_ID,
    create_path_option("--anchors", "CSV", "Use the eye and mouth positions in this CSV."),
    options.CORRECTIONS,
)
@add_option_group("Drawing", *options.DRAWING)
@add_option_group("Skin", *options.KEYFRAMES)
@add_option_group(
    "Coding",
    create_path_option("--mask mask_path", "NAME", "Face masks: NAME.y4m, or a directory of PNGs."),
    create_path_option("--qp-map qp_map_path", "FILE", "A QP offset for each 16x16 block."),
    create_path_option("--svt-map svt_map_path", "FILE", "A map for SVT-AV1's --roi-map-file."),
    options.STRENGTH,
    options.REGION,
)
@add_option_group(
    "Many sources",
    create_flag_option("--resume", "Skip the sources whose outputs are complete."),
    create_number_option(
        "--jobs max_processes", "N", "The number of processes; by default, one per core.", 1, 1000, None
    ),
)
@add_option_group("Raw video", *options.RAW_VIDEO)
@convert_options(
    decode_options=options.build_decode_options,
    tracking_options=options.build_tracking_options,
    output_options=options.build_output_options,
)
def run_track_command(
    sources: tuple[str, ...],
    decode_options: DecodeOptions,
    tracking_options: TrackingOptions,
    output_options: "OutputOptions",
    replay: Path | None,
    anchors: Path | None,
    corrections: Path | None,
    face_id: int | None,
    frames: tuple[range, ...] | None,
    region: Region,
    mask_path: Path | None,
    qp_map_path: Path | None,
    svt_map_path: Path | None,
    strength: int,
    overwrite: bool,
    show: bool,
    resume: bool,
    max_processes: int | None,
) -> int:
    """Track faces in video files.

    A SOURCE is a video, a directory of videos, images such as frame%04d.png, or - for standard input.
    Only the outputs that are named get written. With none named and no window, NAME.tracked.mp4 and
    NAME.tracked.csv go into the current directory, or into --out-dir.

    \b
    Examples:
      facestream track clip.mp4
      facestream track clip.mp4 --csv clip.csv
      facestream track akiyo_cif.yuv -o akiyo.mp4 --scale 2 --hud
      facestream track sequences --out-dir results --csv faces.csv --resume
      facestream track clip.mp4 --replay clip.csv --mask mask.y4m
    """
    from facestream.app.tasks import is_batch
    from facestream.output.paths import is_unsupported_mask_path

    tracking_options = replace(
        tracking_options, replay=replay, anchors=anchors, corrections=corrections, face_id=face_id
    )
    raise_usage_error_if(face_id is not None and not replay, "--face-id requires --replay")
    output_options = _select_figure_output(output_options, frames or (), resume)
    output_options = replace(output_options, encode_options=EncodeOptions(strength, region=region)).add_files(
        {OutputType.MASK: mask_path, OutputType.QP_MAP: qp_map_path, OutputType.SVT_MAP: svt_map_path}
    )
    if is_batch(sources):
        _validate_batch_usage(sources, tracking_options, output_options, show)
    raise_usage_error_if(
        replay and (anchors or tracking_options.skin), "--replay cannot be combined with --anchors or skin analysis"
    )
    raise_usage_error_if(
        mask_path and is_unsupported_mask_path(mask_path), f"--mask must be NAME.y4m or a directory, got {mask_path}"
    )

    from facestream.cli.videos import track_files

    return track_files(
        sources,
        decode_options,
        tracking_options,
        output_options,
        overwrite=overwrite,
        show=show,
        resume=resume,
        max_processes=max_processes,
    )


def _select_figure_output(output_options: "OutputOptions", frames: tuple[range, ...], resume: bool) -> "OutputOptions":
    """Make -o a figure of `frames` if it names a still image."""
    path = output_options.files.get(OutputType.VIDEO)
    if not (path and path.suffix.lower() in FIGURE_SUFFIXES):
        raise_usage_error_if(frames, "--frames requires -o with a name that ends in .png or .svg")
        return output_options
    if FRAME_NUMBER_PATTERN.search(path.name):
        raise_usage_error_if(resume, f"--resume cannot verify the numbered images {path}")
    else:
        max_count = _MAX_PANEL_COUNT if path.suffix.lower() == ".svg" else 1
        raise_usage_error_if(
            sum(map(len, frames)) > max_count,
            f"{path} holds at most {max_count} of --frames; name numbered files such as frame%04d{path.suffix}",
        )
    return replace(output_options, frames=frames).add_files({OutputType.VIDEO: None, OutputType.FIGURE: path})


def _validate_batch_usage(
    sources: tuple[str, ...], tracking_options: TrackingOptions, output_options: "OutputOptions", show: bool
) -> None:
    paths = output_options.files.values()
    needs_directory = bool(paths) or not show
    raise_usage_error_if(
        needs_directory and not output_options.output_directory, "several sources, or a directory, require --out-dir"
    )
    raise_usage_error_if(
        tracking_options.get_input_paths(), "--replay, --anchors and --corrections require a single source"
    )
    raise_usage_error_if("-" in sources or Path("-") in paths, "standard input or output (-) requires a single source")
    raise_usage_error_if(
        any(len(path.parts) != 1 for path in paths), "with several sources, name outputs without a directory"
    )
