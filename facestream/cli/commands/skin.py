"""The options of `facestream skin`."""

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
from facestream.config import SkinOptions


@click.command("skin", cls=Command, no_args_is_help=True)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@add_option_group(
    "Analysis",
    create_flag_option("--wrinkles", "Analyse wrinkles only."),
    create_flag_option("--acne", "Analyse acne only."),
    create_flag_option("--crop", "The photos are close-ups of skin; skip face detection."),
    options.MAX_FACES,
    *options.SKIN_ESTIMATOR,
    create_number_option(
        "--jobs max_processes", "N", "The number of processes; by default, one per core.", 1, 1000, None
    ),
)
@add_option_group(
    "Outputs",
    create_path_option("-o --output overlay_path", "IMAGE", "The photo with the results drawn."),
    create_path_option("--json json_path", "FILE", "The results as JSON Lines."),
    create_flag_option("--maps", "NAME.melanin.png and NAME.haemoglobin.png."),
    options.OUTPUT_DIRECTORY,
    options.OVERWRITE,
)
@convert_options(skin_options=options.build_skin_options)
def run_skin_command(
    paths: tuple[str, ...],
    skin_options: SkinOptions,
    crop: bool,
    max_faces: int,
    max_processes: int | None,
    overlay_path: Path | None,
    json_path: Path | None,
    maps: bool,
    output_directory: Path | None,
    overwrite: bool,
) -> int:
    """Measure wrinkles and acne in photos. This is not a diagnosis.

    A PATH is a JPEG, HEIC, AVIF, PNG, WebP or TIFF file, or a directory of them. It prints a table, and writes only
    what is named. --out-dir alone gets skin.jsonl and NAME.skin.jpg.

    \b
    Examples:
      facestream skin me.jpg -o marked.jpg
      facestream skin photos --out-dir results && facestream report results/skin.jsonl
      facestream skin forehead.png --crop --wrinkles --json -
    """
    from facestream.app.photo_directories import is_directory

    if overlay_path and (len(paths) > 1 or is_directory(paths[0])):
        has_file_name = bool(overlay_path.name) and overlay_path != Path("-")
        raise_usage_error_if(
            not (output_directory and has_file_name), "with several photos, -o requires a file name and --out-dir"
        )
    raise_usage_error_if(maps and not skin_options.acne, "--maps requires the acne analysis")

    from facestream.app.images import PhotoOutputOptions
    from facestream.cli.photos import analyse_photos

    output_options = PhotoOutputOptions(json_path, overlay_path, output_directory, maps, overwrite)
    return analyse_photos(paths, skin_options, None if crop else max_faces, output_options, max_processes)
