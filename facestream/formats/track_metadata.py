"""Reads and writes the track metadata, which is the JSON file beside a track CSV, and matches it to a video."""

import json
from bisect import bisect_right
from dataclasses import dataclass, field, fields
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from facestream.errors import InputError
from facestream.video.frame import Frame
from facestream.video.source import VideoSource

FORMAT_VERSION = 1
_DEFAULT_FRAME_RATE = 30.0
_MAX_FILE_SIZE = 1 << 24
_MAX_FINGERPRINT_DISTANCE = 0.6  # mean difference per letter between two encodings of one frame


@dataclass(frozen=True)
class TrackMetadata:
    """The field names and their order are the JSON keys, which docs/csv.md defines."""

    format_version: int
    facestream: str
    source: str
    width: int
    height: int
    pixel_aspect: float
    fps: float
    frames: int
    complete: bool
    options: dict[str, Any]
    fingerprint: str = ""
    size_changes: list[list[int]] = field(default_factory=list)
    frame_fingerprints: dict[str, str] = field(default_factory=dict)
    source_digest: str = ""
    outputs: dict[str, Any] = field(default_factory=dict)

    def to_json(self) -> bytes:
        return (json.dumps(vars(self), indent=2) + "\n").encode()

    def get_frame_size(self, frame_index: int) -> tuple[int, int]:
        """Return the width and height of a frame, which `size_changes` may have changed."""
        count = bisect_right(self.size_changes, frame_index, key=lambda change: change[0])
        width, height = self.size_changes[count - 1][1:] if count else (self.width, self.height)
        return width, height

    def find_mismatch(self, source: VideoSource) -> str | None:
        """Return why `source` cannot be the described video, or None if it can."""
        if (size := source.geometry.display_size) != (self.width, self.height):
            return f"its frame size is {self.width}x{self.height}, and the video's is {size[0]}x{size[1]}"
        if self.fingerprint and _are_different(self.fingerprint, compute_fingerprint(source)):
            return f"the fingerprint of the first frame differs from that of source={self.source}"
        return None

    def find_frame_mismatch(self, frame: Frame) -> str | None:
        """Return why `frame` cannot be of the described video, if its fingerprint is stored and differs."""
        expected = self.frame_fingerprints.get(str(frame.index))
        if expected and _are_different(expected, compute_frame_fingerprint(frame)):
            return f"the fingerprint of frame {frame.index} differs from that of source={self.source}"
        return None


def _are_different(first_fingerprint: str, second_fingerprint: str) -> bool:
    pairs = zip(first_fingerprint, second_fingerprint, strict=False)
    return bool(np.mean([abs(ord(first) - ord(second)) for first, second in pairs]) > _MAX_FINGERPRINT_DISTANCE)


def compute_frame_rate(frame_count: int, duration: float, metadata: TrackMetadata | None) -> Fraction:
    """Return the mean rate of a CSV's frames, the first and last of which are `duration` seconds apart."""
    every = metadata.options.get("every") if metadata else 1
    stored = metadata.fps / (every if isinstance(every, int) and every > 0 else 1) if metadata else _DEFAULT_FRAME_RATE
    measured = (frame_count - 1) / duration if duration > 0 else stored
    rate = stored if abs(measured / stored - 1) < 1e-4 else round(measured, 3)
    return Fraction(min(max(rate, 0.001), 100_000)).limit_denominator(10_000)


def get_metadata_path(csv_path: Path) -> Path:
    return Path(f"{csv_path}.json")


def compute_fingerprint(source: VideoSource) -> str:
    """Return the first frame's mean luma in 8x8 cells, one letter each. Re-encoding hardly changes it."""
    return compute_frame_fingerprint(Frame(source.first_frame, source.geometry, 0, 0, source.time_base))


def compute_frame_fingerprint(frame: Frame) -> str:
    """Return the fingerprint of any frame, in the format of `compute_fingerprint`."""
    scaled = VideoReformatter().reformat(frame.decoded, 64, 64, "gray", interpolation="AREA", threads=1)
    grey = frame.geometry.orient_image(scaled.to_ndarray().astype(np.uint8))
    intensities = cv2.resize(np.ascontiguousarray(grey, np.float32), (8, 8), interpolation=cv2.INTER_AREA)
    return "".join(chr(ord("a") + round(intensity / 10.2)) for intensity in intensities.ravel().tolist())


def read_metadata(csv_path: Path) -> TrackMetadata | None:
    """Return the metadata beside `csv_path`, or None if it has none. Raise `InputError` if it is unreadable."""
    path = get_metadata_path(csv_path)
    try:
        with path.open("rb") as file:
            document = json.loads(file.read(_MAX_FILE_SIZE))
        if document["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path}: has format version {document['format_version']}; upgrade facestream to read it")
        field_names = {metadata_field.name for metadata_field in fields(TrackMetadata)}
        metadata = TrackMetadata(**{key: value for key, value in document.items() if key in field_names})
        expected_types = {
            "source": str,
            "fingerprint": str,
            "options": dict,
            "width": int,
            "height": int,
            "frames": int,
        }
        expected_types |= {"frame_fingerprints": dict, "outputs": dict}
        if not all(isinstance(getattr(metadata, key), expected_type) for key, expected_type in expected_types.items()):
            raise TypeError
        samples = metadata.frame_fingerprints.items()
        if not all(index.isdecimal() and isinstance(fingerprint, str) for index, fingerprint in samples):
            raise TypeError
        if not all(len(change) == 3 and min(change[1:]) > 0 <= change[0] for change in metadata.size_changes):
            raise ValueError
        if not (0.1 <= metadata.pixel_aspect <= 10 and metadata.fps > 0 and min(metadata.width, metadata.height) > 0):
            raise ValueError
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise InputError(f"{path}: is damaged; without this file, the CSV can still be read") from error
    return metadata
