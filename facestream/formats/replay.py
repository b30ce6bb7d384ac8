"""Matches stored CSVs to a video's frames: a track CSV to replay, or a user's anchors."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from facestream.config import DecodeOptions
from facestream.errors import DamagedInputError, InputError
from facestream.formats.csv_table import CsvTable
from facestream.formats.track_csv import read_csv, read_rows, validate_anchors
from facestream.formats.track_metadata import read_metadata
from facestream.geometry import Points
from facestream.results import Face
from facestream.results.columns import ANCHOR_COLUMNS
from facestream.video import raw
from facestream.video.demuxing import get_display_name
from facestream.video.frame import Frame
from facestream.video.source import VideoSource

_TIME_TOLERANCE = 0.0051  # seconds; a spreadsheet may keep two decimals


def restore_decode_options(csv_path: Path, source_path: str, decode_options: DecodeOptions) -> DecodeOptions:
    """Return `decode_options` with the values that `csv_path` was made with, except for its `explicit_fields`."""
    if not (metadata := read_metadata(csv_path)):
        return decode_options
    stored = {key: value for key, value in metadata.options.items() if key in decode_options.to_dict() and value}
    if not (raw.is_raw_video(Path(source_path)) or (source_path, metadata.source) == ("-", get_display_name("-"))):
        stored = {key: value for key, value in stored.items() if key not in ("size", "pixel_format")}
    time_scale = metadata.fps / decode_options.fps if decode_options.fps else 1
    parsers: dict[str, Any] = {
        "size": lambda size: raw.parse_size("{}x{}".format(*size)),
        "fps": Fraction,
        "pixel_format": str,
        "start": lambda time: time * time_scale,
        "end": lambda time: time * time_scale,
        "every": int,
    }
    try:
        restored = {
            key: parsers[key](value) if key in parsers else value
            for key, value in stored.items()
            if key not in decode_options.explicit_fields
        }
        return replace(decode_options, **restored)
    except (ValueError, TypeError, IndexError, ArithmeticError) as error:
        raise InputError(f"{csv_path}: with the options that it was made with, {error}") from error


class _VideoCsv:
    """A CSV that must belong to one video. Subclasses implement `pipeline.StoredTrack`."""

    def __init__(self, path: Path) -> None:
        self.path, self.metadata, self._source_name = path, read_metadata(path), "the video"

    def validate_source(self, source: VideoSource) -> None:
        self._source_name = source.name
        if self.metadata and (cause := self.metadata.find_mismatch(source)):
            raise self._create_mismatch_error(cause)

    def verify_frame(self, frame: Frame) -> None:
        """Raise `InputError` if the metadata has a different fingerprint for `frame`."""
        if self.metadata and (cause := self.metadata.find_frame_mismatch(frame)):
            raise self._create_mismatch_error(cause)

    def limit_frames(self, frames: Iterable[Frame]) -> Iterable[Frame]:
        return frames

    def get_faces(self, frame: Frame) -> Sequence[Face] | None:
        return None

    def get_anchors(self, frame: Frame) -> Sequence[Points]:
        return ()

    def _create_mismatch_error(self, cause: str) -> InputError:
        return InputError(f"{self.path}: does not belong to {self._source_name}: {cause}")

    def _validate_position(self, frame: Frame, anchors: Points) -> None:
        centre, (width, height) = anchors.mean(), frame.geometry.display_size
        if not (-0.2 < centre.real / width < 1.2 and -0.2 < centre.imag / height < 1.2):
            raise self._create_mismatch_error(
                f"its face in frame {frame.index} lies outside the {width}x{height} image"
            )


class TrackReplay(_VideoCsv):
    """Provides the faces of a track CSV in place of a tracker. A frame without a row has no face."""

    def __init__(self, path: Path, face_id: int | None = None) -> None:
        super().__init__(path)
        if face_id is not None and path.is_file() and not any(row.face_id == face_id for row in read_rows(path)):
            raise InputError(f"{path}: has no face with `face_id` {face_id}")
        self._results = read_csv(path)
        self._next_result = next(self._results, None)
        is_incomplete = self.metadata and not self.metadata.complete
        self._last_index = max(row.frame for row in read_rows(path)) if is_incomplete else None

    def restore_frame_selection(self, decode_options: DecodeOptions) -> DecodeOptions:
        """Move `decode_options.start` forward to a frame from which steps of `every` meet the stored rows."""
        stored = self.metadata.options if self.metadata else {}
        if decode_options.every == 1 or stored.get("every") == 1 or stored.get("start") == decode_options.start:
            return decode_options
        time_scale = self._get_time_scale(decode_options)
        while self._next_result and self._next_result.time * time_scale < decode_options.start - _TIME_TOLERANCE:
            self._next_result = next(self._results, None)
        if not (self._next_result and self._next_result.frame and self._next_result.time > 0):
            return decode_options
        time = self._next_result.time * time_scale
        frame_duration = time / self._next_result.frame
        step_count = max(math.floor((time - decode_options.start) / (frame_duration * decode_options.every) + 1e-3), 0)
        if self.metadata and abs(self._next_result.frame - self._next_result.time * self.metadata.fps) > 0.5:
            step_count = 0  # at a variable frame rate, the times of earlier frames are unknown
        start = time - step_count * decode_options.every * frame_duration - min(_TIME_TOLERANCE, frame_duration / 2)
        return replace(decode_options, start=max(start, 0)) if start < (decode_options.end or 1e9) else decode_options

    def _get_time_scale(self, decode_options: DecodeOptions) -> float:
        """Return the ratio of the video's times to the CSV's, which is 1 unless the `fps` option overrides the rate."""
        return self.metadata.fps / decode_options.fps if self.metadata and decode_options.fps else 1

    def get_provenance(self, keys: Iterable[str]) -> dict[str, Any]:
        """Return the stored value of each tracking option in `keys`, or None where it is unknown."""
        return {key: self.metadata.options.get(key) if self.metadata else None for key in keys}

    def validate_source(self, source: VideoSource) -> None:
        super().validate_source(source)
        self._time_tolerance = max(0.25 / float(source.nominal_rate), _TIME_TOLERANCE)
        # Another explicit rate replaces the timestamps, so only the fingerprints can identify the video.
        if not math.isclose(self._get_time_scale(source.decode_options), 1):
            self._time_tolerance = math.inf

    def limit_frames(self, frames: Iterable[Frame]) -> Iterable[Frame]:
        """Return `frames`, which end with `DamagedInputError` where an incomplete CSV ends."""
        if (last_index := self._last_index) is None:
            return frames

        def iterate_frames() -> Iterator[Frame]:
            for count, frame in enumerate(frames):
                if frame.index > last_index:
                    raise DamagedInputError(
                        f"{self.path}: is incomplete, and ends at frame {last_index}; {count} frames could be replayed"
                    )
                yield frame

        return iterate_frames()

    def get_faces(self, frame: Frame) -> Sequence[Face]:
        self.verify_frame(frame)
        while self._next_result and self._next_result.frame < frame.index:
            self._next_result = next(self._results, None)
        if not (stored := self._next_result) or stored.frame > frame.index:
            return []
        if abs(stored.time - frame.time) > self._time_tolerance:
            raise self._create_mismatch_error(
                f"its frame {frame.index} is at {stored.time:.3f} s, not {frame.time:.3f} s"
            )
        for face in stored.faces:
            self._validate_position(frame, face.key_points[:3])
        return stored.faces

    def validate_frame_count(self, frame_count: int) -> None:
        """Raise `InputError` if a row's frame index is `frame_count` or more."""
        for result in chain([self._next_result], self._results):
            if result and result.frame >= frame_count:
                raise self._create_mismatch_error(
                    f"it has a frame {result.frame}, and the video ends after {frame_count} frames"
                )


class AnchorFile(_VideoCsv):
    """Provides the eyes and the mouth for some frames, from rows in any order. Empty rows are ignored."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        table, self._anchors_by_frame = CsvTable(path, ["frame", *ANCHOR_COLUMNS]), defaultdict[int, list[Points]](list)
        for cells in table:
            if any(cells[1:]):
                validate_anchors(table, coordinates := table.parse_floats(cells, 1, 7))
                self._anchors_by_frame[table.parse_index(cells, 0)].append(np.array(coordinates).view(complex))
        if not self._anchors_by_frame:
            raise InputError(f"{path}: has no anchors")

    def get_anchors(self, frame: Frame) -> Sequence[Points]:
        self.verify_frame(frame)
        frame_anchors = self._anchors_by_frame.get(frame.index, ())
        for anchors in frame_anchors:
            self._validate_position(frame, anchors)
        return frame_anchors

    def validate_frame_count(self, frame_count: int) -> None:
        if (last_index := max(self._anchors_by_frame)) >= frame_count:
            raise self._create_mismatch_error(
                f"it has a frame {last_index}, and the video ends after {frame_count} frames"
            )
