"""Generates benchmark clips of any size and length from one source clip."""

from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from facestream.geometry import SimilarityTransform
from facestream.video.source import VideoSource
from tools.synthetic_video import CIF, warp_image, write_video

SIZES = {"CIF": CIF, "720p": (1280, 720), "1080p": (1920, 1080), "4K": (3840, 2160), "12 MP": (3000, 4000)}
FRAME_RATE, LOOP_FRAME_COUNT = 30, 240  # frames per second; frames in one loop
START_FRAME_COUNT = 30  # the run that measures start-up
_ENCODED_FRAME_COUNTS = {"CIF": LOOP_FRAME_COUNT, "720p": 120, "1080p": 120, "4K": 30}


class Workload(NamedTuple):
    """The inputs of a trial. `fraction` shortens each of them, to check the set-up."""

    data: Path
    source: Path
    fraction: float = 1.0

    def scale_count(self, count: int) -> int:
        return max(round(count * self.fraction), min(count, 2))

    def get_clip(self, size_name: str, frame_count: int) -> Path:
        """Return `source` at a size of `SIZES`, looped to exactly `frame_count` frames. Each size is encoded once."""
        clip = Path(f"{self.source.stem}-{size_name}.mp4")
        if not clip.exists():
            write_scaled_clip(self.source, SIZES[size_name], self.scale_count(_ENCODED_FRAME_COUNTS[size_name]), clip)
        return write_looped_clip(clip, frame_count)

    def get_photo(self, size_name: str) -> Path:
        """Return the first frame of `source` as a JPEG at a size of `SIZES`."""
        path = Path(f"{self.source.stem}-{size_name}.jpg")
        cv2.imwrite(str(path), _fit_image(_read_images(self.source, 1)[0], SIZES[size_name]))
        return path


def _read_images(source: Path, count: int) -> list[np.ndarray]:
    with VideoSource(source) as frames:
        return [frame.convert_to_array() for frame in islice(frames, count)]


def _fit_image(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Scale `image` to the height of `size`, and centre it."""
    scale = size[1] / image.shape[0]
    return warp_image(image, SimilarityTransform((size[0] - scale * image.shape[1]) / 2, scale), size)


def write_scaled_clip(source: Path, size: tuple[int, int], frame_count: int, path: Path) -> Path:
    """Encode `frame_count` frames of `source` at `size`. They play forwards and then backwards, so the clip loops."""
    images = _read_images(source, frame_count // 2)
    ping_pong_images = islice(cycle(images + images[::-1]), frame_count)
    return write_video(path, (_fit_image(image, size) for image in ping_pong_images), crf=23)


def write_looped_clip(clip: Path, frame_count: int) -> Path:
    """Repeat an MP4 clip to `frame_count` frames without re-encoding, and write it to the working directory."""
    path = Path(f"{clip.stem}-{frame_count}.mp4")
    with av.open(path, "w") as output:
        remaining_count, timestamp_offset = frame_count, 0
        while remaining_count:
            with av.open(clip) as source:
                video = source.streams.video[0]
                stream = output.streams[0] if timestamp_offset else output.add_stream_from_template(video)
                for packet in islice((packet for packet in source.demux(video) if packet.size), remaining_count):
                    packet.pts, packet.dts = packet.pts + timestamp_offset, packet.dts + timestamp_offset
                    packet.stream = stream
                    output.mux(packet)
                    remaining_count -= 1
                timestamp_offset += video.duration
    return path
