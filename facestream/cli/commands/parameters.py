"""The options of `facestream parameters`."""

from pathlib import Path

import click

from facestream.cli import options
from facestream.cli.decorators import Command, add_option_group, convert_options
from facestream.cli.options import (
    create_number_option,
    create_path_option,
    create_value_option,
    raise_usage_error_if,
)
from facestream.config import DecodeOptions


@click.command("parameters", cls=Command, no_args_is_help=True)
@click.argument("csv_path", metavar="CSV", type=click.Path(path_type=Path, readable=False))
@add_option_group(
    "Options",
    create_path_option("--mpeg4 mpeg4_path", "FILE", "Write feature points and animation parameters."),
    create_path_option("--fap fap_path", "FILE", "Write an MPEG-4 FAP file."),
    create_path_option("--mesh mesh_path", "FILE", "Write the adapted head mesh as OBJ."),
    create_value_option("--reference", "IMAGE_OR_VIDEO", "Texture the mesh from this."),
    create_number_option(
        "--neutral neutral_frame", "FRAME", "The neutral frame; by default, the face at rest.", 0, 1e9, None
    ),
    options.FACE_ID,
    options.OVERWRITE,
)
@add_option_group("Raw video", *options.RAW_VIDEO)
@convert_options(decode_options=options.build_raw_video_options)
def run_parameters_command(
    csv_path: Path,
    decode_options: DecodeOptions,
    mpeg4_path: Path | None,
    fap_path: Path | None,
    mesh_path: Path | None,
    reference: str | None,
    neutral_frame: int | None,
    face_id: int | None,
    overwrite: bool,
) -> int:
    """Print the contour's cost in bits, or write MPEG-4 parameters or a mesh.

    --fap and --mesh need a CSV from `track --landmarks`.

    \b
    Examples:
      facestream parameters akiyo.csv
      facestream parameters akiyo.csv --mpeg4 akiyo.fap.csv --neutral 0
      facestream parameters akiyo.csv --fap akiyo.fap --mesh akiyo.obj --reference akiyo_cif.yuv
    """
    has_animation = mpeg4_path or fap_path
    raise_usage_error_if(neutral_frame is not None and not has_animation, "--neutral requires --mpeg4 or --fap")
    raise_usage_error_if(reference and mesh_path in (None, Path("-")), "--reference requires --mesh with a file name")

    from facestream.cli.conversions import print_parameter_costs, write_parameters

    if not (has_animation or mesh_path):
        return print_parameter_costs(csv_path, face_id)

    from facestream.app.parameters import ExportOptions

    export_options = ExportOptions(mpeg4_path, fap_path, mesh_path, reference, neutral_frame, face_id)
    return write_parameters(csv_path, export_options, decode_options, overwrite)
