"""Runs `facestream live`."""

from functools import partial

from facestream.app.job import Job
from facestream.app.live import run_live
from facestream.cli.console import print_message
from facestream.cli.exit_status import SignalCancellationToken, handle_cli_errors
from facestream.cli.videos import run_and_print_outcome
from facestream.config import DecodeOptions, TrackingOptions
from facestream.errors import escape_control_characters
from facestream.output.paths import OutputOptions
from facestream.video.camera import NO_CAMERA_MESSAGE, list_cameras


@handle_cli_errors
def track_camera(
    camera: str | None,
    decode_options: DecodeOptions,
    tracking_options: TrackingOptions,
    output_options: OutputOptions,
    *,
    show: bool,
    virtual_camera: bool,
    overwrite: bool,
) -> int:
    """Track `camera` until the user quits, and return the exit status."""
    cancellation = SignalCancellationToken()
    job = Job(tracking_options, output_options.resolve_paths(), cancellation, live=True)
    run_job = partial(
        run_live,
        job,
        camera,
        decode_options,
        show=show,
        overwrite=overwrite,
        virtual_camera=virtual_camera,
        print_message=print_message,
    )
    exit_status = run_and_print_outcome(camera or "camera", run_job)
    return cancellation.exit_status or exit_status


def print_cameras() -> int:
    for index, camera in enumerate(cameras := list_cameras()):
        print(escape_control_characters(f"{index}  {camera.name}  ({camera.address})"))
    if not cameras:
        print_message(NO_CAMERA_MESSAGE)
    return 0
