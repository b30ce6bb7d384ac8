"""Parses the size, frame rate and pixel format of headerless `.yuv` video from its file name."""

import re
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

DEFAULT_RATE = Fraction(30)
NAMED_SIZES = {
    **{"sqcif": (128, 96), "qcif": (176, 144), "cif": (352, 288), "4cif": (704, 576), "16cif": (1408, 1152)},
    **{"qsif": (176, 120), "sif": (352, 240), "qvga": (320, 240), "vga": (640, 480)},
    **{"720p": (1280, 720), "1080p": (1920, 1080), "2160p": (3840, 2160)},
}
YV12 = "yv12"  # yuv420p with V before U
_FOURCC_FORMATS = {"i420": "yuv420p", "iyuv": "yuv420p", "yv12": YV12, "nv12": "nv12", "nv21": "nv21", "p010": "p010le"}
_FOURCC_FORMATS |= {"uyvy": "uyvy422", "yuyv": "yuyv422", "yuy2": "yuyv422"}

_SIZE_PATTERN = re.compile(rf"(?<![a-z\d])({'|'.join(NAMED_SIZES)})(?![a-z])|(?<!\d)(\d{{2,5}})x(\d{{2,5}})(?!\d)")
_RATE_WITH_UNIT_PATTERN = re.compile(r"(?<![\d.])(\d+(?:\.\d+)?)_?(?:fps|hz)(?![a-z])")
_FOURCC_PATTERN = re.compile(rf"(?<![a-z\d])({'|'.join(_FOURCC_FORMATS)})")
_CHROMA_PATTERN = re.compile(
    r"(?<![a-z\d])(?:yuv|[pi])?(4(?:00|11|20|22|44))(?:p(\d\d?)?(?:le)?)?(?![a-z\d])|(?<![a-z])gr[ae]y(?![a-z])"
)
_BIT_DEPTH_PATTERN = re.compile(r"(?<!\d)(8|10|12|16)[_\-]?b(?:its?|pp)?(?![a-z])")
_RATE_AFTER_SIZE_PATTERN = re.compile(r"(?:[_\-@p]|(?<=p))(\d+(?:\.\d+)?)(?![a-z\d]|\.\d|[_\-]bit)")
_MAX_UNITLESS_RATE = 240  # a larger number after the size is a frame count or a chroma format


class RawFormat(NamedTuple):
    size: tuple[int, int] | None
    rate: Fraction
    pixel_format: str


def is_raw_video(path: Path) -> bool:
    return path.suffix.lower()[1:] in ("yuv", "qcif", "cif", "sif", *_FOURCC_FORMATS)


def parse_file_name(path: Path) -> RawFormat:
    """Parse a name such as `akiyo_cif.yuv` or `clip_352x288_25.yuv`. The defaults are `DEFAULT_RATE` and yuv420p."""
    name = path.name.lower()
    # A numeric size takes precedence over a named one.
    size_match = max(_SIZE_PATTERN.finditer(name), key=lambda match: (match[1] is None, match.start()), default=None)
    size = size_match and (NAMED_SIZES[size_match[1]] if size_match[1] else (int(size_match[2]), int(size_match[3])))
    rate = Fraction(0)
    if rate_match := _RATE_WITH_UNIT_PATTERN.search(name):
        rate = Fraction(rate_match[1])
    elif size_match and (number_match := _RATE_AFTER_SIZE_PATTERN.match(name, size_match.end())):
        rate = Fraction(number_match[1]) if float(number_match[1]) <= _MAX_UNITLESS_RATE else rate
    name_without_size = name.replace(size_match[0], "_") if size_match else name
    return RawFormat(size, rate or DEFAULT_RATE, _parse_pixel_format(name_without_size))


def _parse_pixel_format(name: str) -> str:
    if fourcc_match := _FOURCC_PATTERN.search(name):
        return _FOURCC_FORMATS[fourcc_match[1]]
    # A bare 400 is ignored, since it may be a frame count.
    chroma_match = next((match for match in reversed(list(_CHROMA_PATTERN.finditer(name))) if match[0] != "400"), None)
    depth_match = _BIT_DEPTH_PATTERN.search(name)
    subsampling = (chroma_match[1] or "400") if chroma_match else "420"
    bit_depth = (chroma_match and chroma_match[2]) or (depth_match and depth_match[1]) or "8"
    return ("gray" if subsampling == "400" else f"yuv{subsampling}p") + ("" if bit_depth == "8" else f"{bit_depth}le")


def parse_size(text: str) -> tuple[int, int]:
    """Parse `352x288` or `cif` to (width, height). Raises `ValueError` for other text."""
    if text.lower() in NAMED_SIZES:
        return NAMED_SIZES[text.lower()]
    if not (match := re.fullmatch(r"([1-9]\d*)[xX]([1-9]\d*)", text)):
        raise ValueError(f"{text!r} is not a size such as 352x288")
    return int(match[1]), int(match[2])
