"""Opens the reference frame of a track CSV, from an image or a video."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from facestream.config import DecodeOptions
from facestream.errors import InputError
from facestream.formats.replay import restore_decode_options
from facestream.formats.track_metadata import read_metadata
from facestream.results import Face
from facestream.video.frame import Frame
from facestream.video.source import VideoSource


def require_landmarks(csv_path: Path, face: Face | None) -> None:
    """Raise `InputError` unless `face`, the CSV's first, exists and has landmarks."""
    if not face:
        raise InputError(f"{csv_path}: has no face")
    if not face.has_landmarks:
        raise InputError(f"{csv_path}: has no landmarks; track the video with --landmarks")


@contextmanager
def open_reference(
    path: str, decode_options: DecodeOptions, csv_path: Path, frame_index: int, face: Face, frame_rate: Fraction
) -> Iterator[tuple[VideoSource, Frame]]:
    """Yield the source at `frame_rate`, and its frame `frame_index` or its only frame, which must show `face`."""
    restored = restore_decode_options(csv_path, path, decode_options)
    with VideoSource(path, replace(restored, fps=frame_rate, start=0, end=None, every=1)) as source:
        for frame in source:
            if frame.index == frame_index:
                break
        if frame.index not in (0, frame_index):
            raise InputError(f"{path}: has no frame {frame_index}, which is the reference frame of {csv_path}")
        (width, height), cause = frame.geometry.display_size, None
        if metadata := read_metadata(csv_path):
            if (size := metadata.get_frame_size(frame_index)) != (width, height):
                cause = f"its frame size is {size[0]}x{size[1]}, and the reference's is {width}x{height}"
            elif frame.index == frame_index:
                cause = metadata.find_mismatch(source)
        elif not (0 <= face.nose[0] < width and 0 <= face.nose[1] < height):
            cause = f"its face in frame {frame_index} lies outside the {width}x{height} image"
        if cause:
            raise InputError(f"{csv_path}: does not belong to {path}: {cause}")
        yield source, frame
