"""Option types and their defaults. It has no heavy imports, so that `--help` is quick.

Field names are stored as JSON keys in the track metadata, so renaming one changes that format.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal, get_args

Method = Literal["learned", "paper"]
METHODS: tuple[Method, ...] = get_args(Method)
DEFAULT_METHOD: Method = "learned"
DEFAULT_MAX_FACES = 8
MIN_RELIABLE_CONFIDENCE = 0.5  # a face below it is drawn dashed

# Without ultrafast, in which x264 ignores regions of interest.
Preset = Literal["superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow"]
Region = Literal["face", "jaw"]
REGIONS: tuple[Region, ...] = get_args(Region)

SkinMethod = Literal["default", "paper"]
SKIN_METHODS: tuple[SkinMethod, ...] = get_args(SkinMethod)
MIN_SKIN_EYE_DISTANCE = 80  # pixels between the eyes for skin analysis; docs/skin-results.md shows why
DEFAULT_SENSITIVITY = 0.5
DEFAULT_KEYFRAME_INTERVAL = 2.0  # seconds


class OutputType(StrEnum):
    """In the order of writing, so that the stats include the other outputs' timings. The values are stored in files."""

    VIDEO = "video"  # with the overlay
    FIGURE = "figure"  # still images with the overlay
    CODED = "coded"  # with face-aware encoding
    CSV = "csv"
    MASK = "mask"
    QP_MAP = "qp_map"
    SVT_MAP = "svt_map"
    SKIN = "skin"
    STATS = "stats"


VIDEO_OUTPUT_TYPES = frozenset({OutputType.VIDEO, OutputType.CODED})
QP_OFFSET_OUTPUT_TYPES = frozenset({OutputType.CODED, OutputType.QP_MAP, OutputType.SVT_MAP})

LAYERS = ("contour", "points", "anchors", "features", "label", "skin", "mesh")
DEFAULT_LAYERS = ("contour", "points", "anchors", "skin")

FIGURE_SUFFIXES = (".png", ".svg")
FRAME_NUMBER_PATTERN = re.compile(r"%(0[1-9])?d(?!.*%(0[1-9])?d)")  # the last one in a file name

VIDEO_SUFFIXES = ".264 .265 .3gp .asf .avi .dv .flv .gif .h264 .h265 .hevc .ivf .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg"
VIDEO_SUFFIXES += " .mts .mxf .ogv .ts .vob .webm .wmv .y4m .3g2 .f4v .m2t .m2v .mjpeg .qt"

INPUT_CSV_KEYS = ("replay", "anchors", "corrections")  # fields of `TrackingOptions`

MAX_IMAGE_PIXELS = 120_000_000  # pixels; 8K has 35 million


def parse_layers(layers: str | Iterable[str]) -> tuple[str, ...]:
    """Return the names in `layers`: an iterable of names, a comma-separated string of them, "all" or "none"."""
    if isinstance(layers, str):
        layers = {"all": LAYERS, "none": ()}.get(layers, [name.strip() for name in layers.split(",")])
    names = tuple(layers)
    if unknown_names := [name for name in names if name not in LAYERS]:
        raise ValueError(f"{unknown_names[0]!r} is not one of {', '.join(LAYERS)}")
    return names


def convert_to_rate(fps: Fraction | float | None) -> Fraction | None:
    return None if fps is None else Fraction(fps).limit_denominator(1001)


@dataclass(frozen=True)
class DecodeOptions:
    """How a source is decoded, and which frames are selected.

    `size` (width, height) and `pixel_format` describe raw video, and `fps` replaces a file's timestamps.
    Every `every`-th frame from `start` up to but excluding `end`, in seconds, is selected.
    """

    size: tuple[int, int] | None = None
    fps: Fraction | None = None
    pixel_format: str | None = None
    start: float = 0.0
    end: float | None = None
    every: int = 1
    threads: int = 0  # for each codec; 0 selects it by the number of cores
    explicit_fields: frozenset[str] = field(default=frozenset(), compare=False)  # a replay does not restore these

    def __post_init__(self) -> None:
        if self.fps is not None and not 0.001 <= self.fps <= 100_000:
            raise ValueError(f"`fps` must be from 0.001 to 100000, got {self.fps}")
        if not 0 <= self.start < 1e9:
            raise ValueError(f"`start` must be from 0 to 1e9 seconds, got {self.start}")
        if self.end is not None and not self.start < self.end < 1e9:
            raise ValueError(f"`end` must be greater than `start` ({self.start}) and below 1e9 seconds, got {self.end}")
        if not 1 <= self.every <= 1_000_000:
            raise ValueError(f"`every` must be from 1 to 1000000 frames, got {self.every}")

    def to_dict(self) -> dict[str, Any]:
        """Return the options that affect the decoded frames, as JSON types."""
        options = {key: value for key, value in vars(self).items() if key not in ("threads", "explicit_fields")}
        return options | {"size": self.size and list(self.size), "fps": self.fps and str(self.fps)}


@dataclass(frozen=True)
class EncodeOptions:
    """Options of face-aware encoding. `crf` applies to `region`, and the background's QP is `strength` higher.

    `bitrate`, in kbit/s, replaces `crf`. `low_delay` disables B-frames and look-ahead.
    """

    strength: int = 8
    crf: float = 23
    preset: Preset = "medium"
    region: Region = "face"
    bitrate: int | None = None
    low_delay: bool = False

    @property
    def x264_options(self) -> dict[str, str]:
        # Without cpu-independent, x264's AVX-512 code gives different bytes from one run to the next, at some widths.
        options = {"preset": self.preset, "x264opts": "cpu-independent=1"}
        if self.strength and self.region == "face":
            options["aq-strength"] = "0.8"  # at 1, x264 moves more bits from the eyes and the mouth to flat walls
        if self.low_delay:
            options["tune"] = "zerolatency"
        if not self.bitrate:
            return options | {"crf": str(self.crf)}
        buffer_bits = self.bitrate * (500 if self.low_delay else 2000)  # 0.5 s or 2 s
        return options | {"b": f"{self.bitrate}k", "maxrate": f"{self.bitrate}k", "bufsize": str(buffer_bits)}


@dataclass(frozen=True)
class OverlayStyle:
    """The contour's RGB colour, and its width in output pixels. By default, they follow the face's id and size."""

    color: tuple[int, int, int] | None = None
    line_width: float | None = None

    def __post_init__(self) -> None:
        if self.color is not None and not (
            len(self.color) == 3 and all(not isinstance(value, str) and 0 <= value <= 255 for value in self.color)
        ):
            raise ValueError(f"`color` must be red, green and blue from 0 to 255, got {self.color!r}")
        if self.line_width is not None and not 0.1 <= self.line_width <= 100:
            raise ValueError(f"`line_width` must be from 0.1 to 100 pixels, got {self.line_width}")
        object.__setattr__(self, "color", self.color and tuple(self.color))  # a cache key


DEFAULT_STYLE = OverlayStyle()


@dataclass(frozen=True)
class SkinOptions:
    """Which skin analyses run, and how. `keyframe_every` is in seconds, and applies to video only."""

    wrinkles: bool = True
    acne: bool = True
    method: SkinMethod = "default"
    sensitivity: float = DEFAULT_SENSITIVITY
    keyframe_every: float = DEFAULT_KEYFRAME_INTERVAL

    def __post_init__(self) -> None:
        if self.method not in SKIN_METHODS:
            raise ValueError(f"the skin `method` must be one of {', '.join(SKIN_METHODS)}, got {self.method!r}")
        if not 0 <= self.sensitivity <= 1:
            raise ValueError(f"`sensitivity` must be from 0 to 1, got {self.sensitivity}")
        if not 0.001 <= self.keyframe_every <= 1e6:
            raise ValueError(f"`keyframe_every` must be from 0.001 to 1000000 seconds, got {self.keyframe_every}")


@dataclass(frozen=True)
class TrackingOptions:
    """The arguments of `Tracker`, the stages after it, and the CSVs that replace, guide or correct it."""

    method: Method = DEFAULT_METHOD
    max_faces: int = DEFAULT_MAX_FACES
    independent: bool = False
    skin: SkinOptions | None = None
    replay: Path | None = None
    anchors: Path | None = None
    corrections: Path | None = None
    min_confidence: float = 0.0
    face_id: int | None = None
    expressions: bool = False  # whether the head model is fitted
    window_skin: SkinOptions = field(default_factory=SkinOptions)  # replaces `skin` when a key starts the analysis

    def __post_init__(self) -> None:
        if not 0 <= self.min_confidence <= 1:
            raise ValueError(f"`min_confidence` must be from 0 to 1, got {self.min_confidence}")

    def get_tracker_options(self) -> dict[str, Any]:
        """Return the arguments of `Tracker`, as JSON types."""
        return {"method": self.method, "max_faces": self.max_faces, "independent": self.independent}

    def get_input_paths(self) -> dict[str, Path]:
        """Return the CSVs that the run reads, by their keys in the track metadata."""
        return {key: path for key in INPUT_CSV_KEYS if (path := getattr(self, key))}

    def to_metadata_options(self, decode_options: DecodeOptions) -> dict[str, Any]:
        """Return the `options` of the track metadata. A replay runs no tracker, so it has no tracker options."""
        given: dict[str, Any] = {key: str(path) for key, path in self.get_input_paths().items()}
        if self.min_confidence:
            given["min_confidence"] = self.min_confidence
        if self.face_id is not None:
            given["face_id"] = self.face_id
        return ({} if self.replay else self.get_tracker_options()) | decode_options.to_dict() | given
