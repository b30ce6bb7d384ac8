"""Writes test clips with known face motion in any codec and container, and reads video and CSV outputs."""

import csv
from fractions import Fraction
from functools import cache

import av
import numpy as np

from tests.scenes import FACE_CENTRE, load_portrait
from tools.synthetic_video import CIF, compute_sway_transform, warp_image

FRAME_COUNT, FRAME_RATE = 12, 25
FRAME_TRANSFORMS = [
    compute_sway_transform(frame / FRAME_RATE, FACE_CENTRE, 176 + 120j, 0.7) for frame in range(FRAME_COUNT)
]


@cache
def render_frames():
    """Return the BGR frames of the test clip: the portrait under each of `FRAME_TRANSFORMS`."""
    return [warp_image(load_portrait(), transform, CIF) for transform in FRAME_TRANSFORMS]


def write_clip(
    path,
    frames=None,
    *,
    codec="libx264",
    pixel_format="yuv420p",
    timestamps=None,
    audio_codec=None,
    configure_stream=None,
):
    """`timestamps` are in frames. `audio_codec` adds a sine tone. `configure_stream` may modify the video stream."""
    frames = render_frames() if frames is None else frames
    with av.open(f"file:{path}", "w", format="rawvideo" if path.suffix.lower() == ".yuv" else None) as container:
        stream = container.add_stream(codec, rate=FRAME_RATE, options={"crf": "12"} if codec == "libx264" else {})
        encoder = stream.codec_context
        (encoder.height, encoder.width), encoder.pix_fmt = frames[0].shape[:2], pixel_format
        if configure_stream:
            configure_stream(stream)
        if audio_codec:
            audio_stream = container.add_stream(audio_codec, rate=48000, layout="mono")
            samples = np.float32(0.5 * np.sin(np.arange(48000 * len(frames) // FRAME_RATE) / 10))
            tone = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
            tone.sample_rate, tone.pts = 48000, 0
            container.mux(audio_stream.encode(tone) + audio_stream.encode())
        for pts, image in zip(timestamps or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="bgr24")
            frame.pts, frame.time_base = pts, Fraction(1, FRAME_RATE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def read_video(path):
    """Return the frame times in seconds, and the BGR frames as one int array."""
    with av.open(f"file:{path}") as container:
        frames = list(container.decode(video=0))
    return [frame.time for frame in frames], np.array([frame.to_ndarray(format="bgr24") for frame in frames], int)


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
