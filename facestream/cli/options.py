"""The options that several commands share, and the builders that convert them to dataclasses."""

import re
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from facestream.cli.decorators import Decorator
from facestream.cli.flags import translate_parameter_names
from facestream.config import (
    DEFAULT_KEYFRAME_INTERVAL,
    DEFAULT_LAYERS,
    DEFAULT_MAX_FACES,
    DEFAULT_METHOD,
    DEFAULT_SENSITIVITY,
    LAYERS,
    METHODS,
    REGIONS,
    SKIN_METHODS,
    DecodeOptions,
    EncodeOptions,
    Method,
    OutputType,
    OverlayStyle,
    SkinMethod,
    SkinOptions,
    TrackingOptions,
    parse_layers,
)
from facestream.video import raw

if TYPE_CHECKING:
    from facestream.output.paths import OutputOptions

Option = Callable[..., Decorator]  # `click.option` with all arguments but the group


def create_flag_option(names: str, help_text: str) -> Option:
    """`names` are the flags, and optionally the callback's parameter name, separated by spaces."""
    return partial(click.option, *names.split(), is_flag=True, help=help_text)


def create_value_option(names: str, metavar: str, help_text: str, value_type: Any = str, default: Any = None) -> Option:
    option = partial(click.option, *names.split(), metavar=metavar, help=help_text, type=value_type)
    return partial(option, default=default, show_default=bool(default))


def create_path_option(names: str, metavar: str, help_text: str) -> Option:
    return create_value_option(names, metavar, help_text, click.Path(path_type=Path, readable=False))


def create_number_option(
    names: str, metavar: str, help_text: str, minimum: float, maximum: float, default: float | None
) -> Option:
    """The value is an integer if `minimum` is one. Unlike `click.FloatRange`, this rejects NaN."""

    def parse_number(text: str | float) -> float:
        try:
            if minimum <= (number := type(minimum)(text)) <= maximum:
                return number
        except ValueError:
            pass
        expected = "an integer" if isinstance(minimum, int) else "a number"
        raise ValueError(f"{text!r} is not {expected} from {minimum:g} to {maximum:g}")

    return create_value_option(names, metavar, help_text, parse_number, default)


def parse_color(text: str) -> tuple[int, ...]:
    from PIL import ImageColor  # deferred, so that --help stays quick

    try:
        color = ImageColor.getrgb(f"#{text}" if re.fullmatch(r"[0-9a-fA-F]{6}", text) else text)[:3]
        if max(color) <= 255:
            return color
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not a colour such as red or #ff8000")


def parse_frames(text: str) -> tuple[range, ...]:
    matches = [re.fullmatch(r"\s*(\d{1,9})(?:-(\d{1,9}))?\s*", part) for part in text.split(",")]
    ranges = tuple(range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0) for match in matches)
    if not all(ranges):
        raise ValueError(f"{text!r} is not a list of frame numbers such as 0,10,20-25")
    return ranges


def parse_rate(text: str) -> Fraction:
    try:
        if "e" not in text.lower() and 0.001 <= (rate := Fraction(text)) <= 100_000:
            return rate.limit_denominator(10_000)
    except (ValueError, ZeroDivisionError):
        pass
    raise ValueError(f"{text!r} is not a rate such as 25 or 30000/1001")


OVERWRITE = create_flag_option("--overwrite", "Replace existing outputs.")
OUTPUT_DIRECTORY = create_path_option("--out-dir output_directory", "DIR", "Write the outputs to this directory.")
OUTPUTS = [
    create_path_option("-o --output video_path", "VIDEO", "The annotated video: .mp4, .mov, .mkv, .webm or .y4m."),
    create_path_option("--csv csv_path", "FILE", "A row for each face in each frame."),
    create_flag_option("--landmarks", "Add the 68 landmarks to the CSV."),
    create_flag_option("--expressions", "Add the fitted head's position and expression weights."),
    create_path_option("--stats stats_path", "FILE", "Each frame's milliseconds per stage."),
    OUTPUT_DIRECTORY,
    OVERWRITE,
]
MAX_FACES = create_number_option("--max-faces", "N", "Up to N faces, the largest first.", 1, 1000, 1)  # in photos
FACE_SELECTION: list[Option] = [
    partial(MAX_FACES, default=DEFAULT_MAX_FACES),
    create_number_option("--min-confidence", "X", "Omit the faces whose confidence is lower.", 0.0, 1, 0),
]
FACE_ID = create_number_option("--face-id", "N", "Keep only this person of the CSV.", 0, 1e9, None)
TRACKING = [
    *FACE_SELECTION,
    create_value_option("--method", "|".join(METHODS), "The contour estimator.", click.Choice(METHODS), DEFAULT_METHOD),
    create_flag_option("--independent", "Detect in each frame, without tracking or smoothing."),
]
DRAWING = [
    create_value_option(
        "--layers", "NAMES", f"Any of {', '.join(LAYERS)}; or all, or none.", parse_layers, ",".join(DEFAULT_LAYERS)
    ),
    create_value_option("--color", "COLOR", "The contour's colour, such as red or #ff8000.", parse_color),
    create_number_option("--line-width", "N", "The contour's width in output pixels.", 0.1, 100, None),
    create_flag_option("--hud", "Draw the frame number and timings."),
    create_number_option("--scale", "N", "Scale the video by N before drawing.", 0.1, 16, 1),
]
SKIN_ESTIMATOR = [
    create_number_option(
        "--sensitivity", "S", "From 0 to 1; higher gives more true and false detections.", 0.0, 1, DEFAULT_SENSITIVITY
    ),
    create_value_option(
        "--skin-method",
        "|".join(SKIN_METHODS),
        "paper selects the published methods.",
        click.Choice(SKIN_METHODS),
        "default",
    ),
]
KEYFRAMES = [
    create_flag_option("--wrinkles", "Find wrinkles on keyframes."),
    create_flag_option("--acne", "Find acne on keyframes."),
    create_path_option("--skin-json skin_json_path", "FILE", "Write their results as JSON Lines."),
    create_number_option(
        "--keyframe-every",
        "SECONDS",
        "Analyse the best frame of each such interval.",
        0.001,
        1e6,
        DEFAULT_KEYFRAME_INTERVAL,
    ),
    *SKIN_ESTIMATOR,
]
SELECTION = [
    create_number_option("--start", "SECONDS", "Skip the frames before this time.", 0.0, 1e8, 0),
    create_number_option("--end", "SECONDS", "Stop before this time.", 0.0, 1e8, None),
    create_number_option("--every", "N", "Process every Nth frame.", 1, 1e6, 1),
]
RAW_VIDEO = [
    create_value_option("--size", "WxH", "The size of raw video, if not in its name.", raw.parse_size),
    create_value_option("--pixel-format", "NAME", "Its pixel format, if not in its name or yuv420p."),
    create_value_option("--fps", "RATE", "The frame rate; overrides a file's timestamps.", parse_rate),
]
REPLAY = create_path_option("--replay", "CSV", "Read the faces from this track CSV instead of tracking.")
CORRECTIONS = create_path_option("--corrections", "CSV", "Move the eyes, the mouth or end points as in this CSV.")
REGION = create_value_option(
    "--region", "|".join(REGIONS), "The region that keeps its quality.", click.Choice(REGIONS), EncodeOptions.region
)
STRENGTH = create_number_option("--strength", "QP", "The QP offset of the background.", 0, 40, EncodeOptions.strength)


def raise_usage_error_if(condition: object, message: str) -> None:
    if condition:
        raise click.UsageError(message)


def build_decode_options(
    size: tuple[int, int] | None,
    fps: Fraction | None,
    pixel_format: str | None,
    start: float,
    end: float | None,
    every: int,
) -> DecodeOptions:
    """Convert `RAW_VIDEO` and `SELECTION`."""
    context = click.get_current_context()
    explicit_fields = frozenset(
        name
        for name in DecodeOptions().to_dict()
        if name in context.params and context.get_parameter_source(name) != ParameterSource.DEFAULT
    )
    try:
        return DecodeOptions(size, fps, pixel_format, start, end, every, explicit_fields=explicit_fields)
    except ValueError as error:
        raise click.UsageError(translate_parameter_names(str(error))) from error


def build_raw_video_options(
    size: tuple[int, int] | None, fps: Fraction | None, pixel_format: str | None
) -> DecodeOptions:
    """Convert `RAW_VIDEO`, for a command without `SELECTION`."""
    return build_decode_options(size, fps, pixel_format, start=0.0, end=None, every=1)


def build_skin_options(wrinkles: bool, acne: bool, skin_method: SkinMethod, sensitivity: float) -> SkinOptions:
    """Convert the flags of the analyses, and `SKIN_ESTIMATOR`. If neither flag is given, both analyses run."""
    return SkinOptions(wrinkles or not acne, acne or not wrinkles, skin_method, sensitivity)


def build_tracking_options(
    method: Method,
    max_faces: int,
    min_confidence: float,
    independent: bool,
    wrinkles: bool,
    acne: bool,
    skin_json_path: Path | None,
    keyframe_every: float,
    skin_method: SkinMethod,
    sensitivity: float,
) -> TrackingOptions:
    """Convert `TRACKING` and `KEYFRAMES`."""
    skin_options = replace(build_skin_options(wrinkles, acne, skin_method, sensitivity), keyframe_every=keyframe_every)
    return TrackingOptions(
        method,
        max_faces,
        independent,
        skin_options if wrinkles or acne or skin_json_path else None,
        min_confidence=min_confidence,
        window_skin=skin_options,
    )


def build_output_options(
    video_path: Path | None,
    csv_path: Path | None,
    stats_path: Path | None,
    skin_json_path: Path | None,
    output_directory: Path | None,
    layers: tuple[str, ...],
    hud: bool,
    scale: float,
    color: tuple[int, int, int] | None,
    line_width: float | None,
    landmarks: bool,
    expressions: bool,
) -> "OutputOptions":
    """Convert `OUTPUTS`, `DRAWING` and --skin-json."""
    from facestream.output.paths import OutputOptions  # deferred, so that --help does not import av

    return OutputOptions(
        output_directory=output_directory,
        layers=layers,
        hud=hud,
        scale=scale,
        style=OverlayStyle(color, line_width),
        landmarks=landmarks,
        expressions=expressions,
    ).add_files(
        {
            OutputType.VIDEO: video_path,
            OutputType.CSV: csv_path,
            OutputType.SKIN: skin_json_path,
            OutputType.STATS: stats_path,
        }
    )
