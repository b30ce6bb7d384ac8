"""Opens a file, a pipe or an image sequence as an FFmpeg container."""

import errno
import io
import os
import re
import warnings
from contextlib import ExitStack
from pathlib import Path

import av
from av.container import InputContainer

from facestream.config import MAX_IMAGE_PIXELS, DecodeOptions
from facestream.errors import InputError
from facestream.imaging.photo import is_photo, read_image
from facestream.video import raw

# Prevents a path or a playlist from opening a network protocol.
_LOCAL_PROTOCOLS = {"protocol_whitelist": "file,pipe"}
_FRAME_NUMBER_PATTERN = re.compile(r"%(0\d+)?d")


def get_display_name(path: str) -> str:
    return "standard input" if path == "-" else path


def validate_image_size(name: str, width: int, height: int) -> None:
    if width * height > MAX_IMAGE_PIXELS:
        raise InputError(f"{name}: {width}x{height} is over the limit of {MAX_IMAGE_PIXELS // 10**6} megapixels")


def open_container(path: str, decode_options: DecodeOptions, resources: ExitStack) -> InputContainer:
    """Open `path` for demuxing, and register the container with `resources`. Raises `InputError` on failure."""
    try:
        return _open_input(path, decode_options, resources)
    except (av.FFmpegError, OSError, ValueError) as error:
        unsupported = "not a video or an image in a supported format"
        cause = error.strerror if isinstance(error, OSError) and error.errno != errno.EIO else unsupported
        raise InputError(f"{get_display_name(path)}: {cause}") from error


def _open_input(path: str, decode_options: DecodeOptions, resources: ExitStack) -> InputContainer:
    name, file = get_display_name(path), Path(path)
    url, demuxer, options = "pipe:0" if path == "-" else f"file:{file}", None, {"pattern_type": "none"}
    if image_paths := list_sequence_files(path):
        # Escape each percent sign outside the frame number pattern.
        prefix, placeholder, suffix = re.split(r"(%(?:0\d+)?d)(?!.*%(?:0\d+)?d)", url)
        url, demuxer = prefix.replace("%", "%%") + placeholder + suffix.replace("%", "%%"), "image2"
        first_number = min(image_paths)
        if missing_numbers := sorted(set(range(first_number, first_number + len(image_paths))) - image_paths.keys()):
            raise InputError(f"{name}: image {missing_numbers[0]} is missing from the sequence")
        options = {"pattern_type": "sequence", "start_number": str(first_number), "framerate": str(raw.DEFAULT_RATE)}
    elif path != "-" and file.is_dir():
        raise InputError(f"{name}: is a directory")
    elif path != "-" and file.stat().st_size == 0 and file.is_file():
        raise InputError(f"{name}: the file is empty")
    elif raw.is_raw_video(file) or (path == "-" and decode_options.size):
        demuxer, options = "rawvideo", _build_raw_options(path, decode_options)
    if demuxer != "rawvideo" and (decode_options.size or decode_options.pixel_format):
        size = decode_options.size
        option = f"`size` {size[0]}x{size[1]}" if size else f"`pixel_format` {decode_options.pixel_format}"
        raise InputError(f"{name}: {option} applies only to raw .yuv video")

    if not demuxer and is_photo(path):
        return resources.enter_context(_open_photo(path))

    pixel_limit = {"max_pixels": str(MAX_IMAGE_PIXELS)}  # probing decodes a frame
    with warnings.catch_warnings(action="ignore", category=av.UnusedOptionWarning):
        container = resources.enter_context(av.open(url, "r", demuxer, pixel_limit, _LOCAL_PROTOCOLS | options))
        if container.format.name == "image2" and not demuxer and file.is_file():
            # image2 selects the codec by suffix, which is often wrong. An unnamed buffer is probed by content.
            buffer = io.BytesIO(file.read_bytes())
            try:
                return resources.enter_context(av.open(buffer, "r", None, pixel_limit, _LOCAL_PROTOCOLS))
            except av.InvalidDataError:  # a format that has no signature
                pass
    return container


def _open_photo(path: str) -> InputContainer:
    """Decode a photo with Pillow, and wrap it as a raw video of one frame."""
    image = read_image(path)
    options = {"video_size": f"{image.shape[1]}x{image.shape[0]}", "pixel_format": "bgr24"}
    return av.open(io.BytesIO(image.tobytes()), "r", "rawvideo", container_options=options)


def list_sequence_files(path: str) -> dict[int, Path]:
    """Map frame numbers to the files that match a pattern such as `frame%04d.png`. Empty if `path` itself exists."""
    file = Path(path)
    if (
        not (placeholders := list(_FRAME_NUMBER_PATTERN.finditer(file.name)))
        or os.path.lexists(file)
        or not file.parent.is_dir()
    ):
        return {}
    placeholder = placeholders[-1]
    prefix, suffix = file.name[: placeholder.start()], file.name[placeholder.end() :]
    digit_count = int(placeholder[1] or 0)
    pattern = re.compile(re.escape(prefix) + r"(\d{1,9})" + re.escape(suffix))
    matches = ((pattern.fullmatch(file_path.name), file_path) for file_path in file.parent.iterdir())
    return {
        int(match[1]): file_path
        for match, file_path in matches
        if match and match[1] == f"{int(match[1]):0{digit_count}}"
    }


def _build_raw_options(path: str, decode_options: DecodeOptions) -> dict[str, str]:
    """Return the rawvideo demuxer's options, after checking the file size against the frame size."""
    name, name_format = get_display_name(path), raw.parse_file_name(Path(path))
    size, pixel_format = (
        decode_options.size or name_format.size,
        decode_options.pixel_format or name_format.pixel_format,
    )
    if not size:
        raise InputError(f"{name}: raw video needs `size`, or a size such as 352x288 or cif in its file name")
    validate_image_size(name, *size)
    try:
        video_format = av.VideoFormat("yuv420p" if pixel_format == raw.YV12 else pixel_format, *size)
    except ValueError as error:
        raise InputError(
            f"{name}: `pixel_format` {pixel_format!r} is not an FFmpeg pixel format, such as yuv420p"
        ) from error
    if video_format.is_planar:
        sample_bytes = -(-max(component.bits for component in video_format.components) // 8)
        sample_count = size[0] * size[1] * (1 + sum(component.is_alpha for component in video_format.components))
        frame_bytes = sample_bytes * (sample_count + 2 * video_format.chroma_width() * video_format.chroma_height())
    else:
        frame_bytes = -(-size[0] * video_format.padded_bits_per_pixel // 8) * size[1]
    if path != "-" and (file_size := Path(path).stat().st_size) % max(frame_bytes, 1):
        raise InputError(
            f"{name}: its {file_size} bytes are not a whole number of {size[0]}x{size[1]} {pixel_format} frames;"
            " check `size` and `pixel_format`"
        )
    return {
        "video_size": f"{size[0]}x{size[1]}",
        "pixel_format": video_format.name,
        "framerate": str(decode_options.fps or name_format.rate),
    }


def is_raw_yv12(path: str, decode_options: DecodeOptions) -> bool:
    """Return whether the source is raw YV12, for which FFmpeg has no pixel format."""
    named_format = raw.parse_file_name(Path(path)).pixel_format if raw.is_raw_video(Path(path)) else None
    return (decode_options.pixel_format or named_format) == raw.YV12
