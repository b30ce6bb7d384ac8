"""The options of `facestream live`."""

from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING

import click

from facestream.cli import options
from facestream.cli.decorators import Command, add_option_group, convert_options
from facestream.cli.options import (
    create_flag_option,
    create_value_option,
    raise_usage_error_if,
)
from facestream.config import DecodeOptions, TrackingOptions
from facestream.video import raw

if TYPE_CHECKING:
    from facestream.output.paths import OutputOptions


@click.command("live", cls=Command)
@click.argument("camera", required=False)
@add_option_group(
    "Camera",
    create_flag_option("--list list_cameras", "List the cameras."),
    create_value_option("--size", "WxH", "The frame size to request, instead of 1280x720.", raw.parse_size),
    create_value_option("--fps", "RATE", "The frame rate to request, instead of 30.", options.parse_rate),
)
@add_option_group(
    "Outputs",
    partial(click.option, "--show/--no-show", default=True, help="Open a window."),
    create_flag_option("--virtual-camera", "Publish the overlay as a virtual camera."),
    *options.OUTPUTS,
)
@add_option_group("Tracking", *options.TRACKING)
@add_option_group("Drawing", *options.DRAWING)
@add_option_group("Skin", *options.KEYFRAMES)
@convert_options(tracking_options=options.build_tracking_options, output_options=options.build_output_options)
def run_live_command(
    camera: str | None,
    tracking_options: TrackingOptions,
    output_options: "OutputOptions",
    list_cameras: bool,
    size: tuple[int, int] | None,
    fps: Fraction | None,
    show: bool,
    virtual_camera: bool,
    overwrite: bool,
) -> int:
    """Track faces from a camera, in a window.

    CAMERA is a number from --list, a name, a device, a video file, or - for a stream on standard input.
    Nothing is saved unless you ask. Press H in the window for its keys.

    \b
    Examples:
      facestream live
      facestream live 1 --size 640x480 -o me.mp4 --csv me.csv
      facestream live --virtual-camera --no-show
      ffmpeg -i URL -an -c:v copy -f nut - | facestream live -
    """
    has_effect = show or list_cameras or virtual_camera or output_options.files
    raise_usage_error_if(not has_effect, "--no-show requires an output: -o, --csv, --stats or --virtual-camera")

    from facestream.cli.camera import print_cameras, track_camera

    if list_cameras:
        return print_cameras()
    return track_camera(
        camera,
        DecodeOptions(size, fps),
        tracking_options,
        output_options,
        show=show,
        virtual_camera=virtual_camera,
        overwrite=overwrite,
    )
