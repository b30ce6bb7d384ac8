"""Rebuilds a video from a track CSV and one reference frame."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facestream.app.reference import open_reference, require_landmarks
from facestream.cancellation import CancellationToken
from facestream.config import DecodeOptions
from facestream.formats.track_columns import FrameCounter, iterate_column_blocks
from facestream.formats.track_csv import read_csv
from facestream.formats.track_metadata import read_metadata
from facestream.geometry import Pixels, Points, pairs_to_points
from facestream.output.atomic import AtomicOutput, translate_write_errors
from facestream.results import FrameResult
from facestream.synthesis.assignment import FaceAssigner
from facestream.synthesis.bitstream import compute_bit_rate, decode_landmarks, encode_landmarks
from facestream.synthesis.synthesizer import Synthesizer
from facestream.video.frame import Frame, get_padded_plane
from facestream.video.sink import VideoSink, select_video_format
from facestream.video.source import VideoSource


class LandmarkStream(NamedTuple):
    """The input of the synthesizer. Each array has the shape (face_count, 68)."""

    reference_landmarks: Points
    frames: Iterator[Points]
    bit_rate: float | None  # kbit/s; None if it is not quantised

    def render_frames(self, reference_planes: list[Pixels]) -> Iterator[list[Pixels]]:
        return map(Synthesizer(reference_planes, self.reference_landmarks).render_frame, self.frames)


class SynthesisTrack:
    """A track CSV with landmarks. Its first frame that has a face is the reference. Raises `InputError` otherwise."""

    def __init__(self, csv_path: Path) -> None:
        self.path, self._metadata = csv_path, read_metadata(csv_path)
        reference = next((result for result in read_csv(csv_path) if result.faces), None)
        require_landmarks(csv_path, reference.faces[0] if reference else None)
        assert reference
        self.reference = reference
        counter = FrameCounter()
        for block in iterate_column_blocks(csv_path, ()):
            counter.add_block(block)
        self.frame_count, self.frame_rate = counter.frame_count, counter.compute_rate(self._metadata)

    @contextmanager
    def open_reference(self, path: str, decode_options: DecodeOptions) -> Iterator[tuple[VideoSource, Frame]]:
        index, face = self.reference.frame, self.reference.faces[0]
        with open_reference(path, decode_options, self.path, index, face, self.frame_rate) as opened:
            yield opened

    def build_stream(self, step: float | None, cancellation: CancellationToken) -> LandmarkStream:
        """Return the landmarks of every frame. With `step`, they are those that the bitstream decodes to."""
        assigner = FaceAssigner(self._get_landmarks(self.reference))
        results = cancellation.iterate_until_set(read_csv(self.path))
        frames = (assigner.assign_faces(self._get_landmarks(result)) for result in results)
        if step is None:
            return LandmarkStream(assigner.reference_landmarks, frames, None)
        bitstream = encode_landmarks(assigner.reference_landmarks, frames, step=step, frame_rate=self.frame_rate)
        _, reference_landmarks, decoded_frames = decode_landmarks(bitstream)
        bit_rate = compute_bit_rate(bitstream, self.frame_count, self.frame_rate)
        return LandmarkStream(reference_landmarks, decoded_frames, bit_rate)

    def _get_landmarks(self, result: FrameResult) -> dict[int, Points]:
        """Return the landmarks by face id, at the frame size of the video's first frame, which is the output's."""
        scale = np.ones(2)
        if metadata := self._metadata:
            scale = np.divide((metadata.width, metadata.height), metadata.get_frame_size(result.frame))
        faces = (face for face in result.faces if face.has_landmarks)
        return {face.id: pairs_to_points((face.landmarks + 0.5) * scale - 0.5) for face in faces}


def synthesize_video(
    track: SynthesisTrack,
    reference: str,
    decode_options: DecodeOptions,
    video_path: Path,
    step: float | None,
    cancellation: CancellationToken,
    on_progress: Callable[[float, int], None],
) -> float | None:
    """Write the video, and return the rate in kbit/s if `step` is given. If it is cancelled, write nothing."""
    output = AtomicOutput(video_path)
    output.has_frames = False
    try:
        video_format = select_video_format(video_path, output.is_stream)
        with track.open_reference(reference, decode_options) as (source, frame), translate_write_errors(video_path):
            stream = track.build_stream(step, cancellation)
            video_format = video_format.adapt_to_size(*source.geometry.display_size)
            with closing(VideoSink(output.url, video_format, source)) as sink:
                output_frame = sink.converter.allocate_frame()
                frames = stream.render_frames(sink.converter.convert_frame(frame, output_frame))
                for index, planes in enumerate(cancellation.iterate_until_set(frames)):
                    output_frame.make_writable()  # an encoder's thread may still hold it
                    for plane_index, plane in enumerate(planes):
                        get_padded_plane(output_frame, plane_index)[:, : plane.shape[1]] = plane
                    pts = round(index / track.frame_rate / source.time_base)
                    sink.write(output_frame, frame.copy_with_position(index, pts))
                    on_progress(index + 1, track.frame_count)
        if not cancellation.is_set():
            output.commit_output()
    finally:
        output.discard_output()
    return stream.bit_rate
