"""Generates video with known motion from a photo, for the demo, the tests and the benchmarks."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import cv2
import numpy as np

from facestream.geometry import SimilarityTransform

CIF = (352, 288)


def warp_image(photo: np.ndarray, transform: SimilarityTransform, size: tuple[int, int]) -> np.ndarray:
    """Warp `photo` into a frame of `size` (width, height); `transform` maps photo pixels to frame pixels."""
    origin, axis = map(complex, transform)
    matrix = np.array([[axis.real, -axis.imag, origin.real], [axis.imag, axis.real, origin.imag]])
    return cv2.warpAffine(photo, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def compute_sway_transform(
    time: float, pivot: complex, centre: complex, scale: float = 1, amplitude: float = 1
) -> SimilarityTransform:
    """Return the transform at `time` of a 4 s periodic motion: `pivot` orbits `centre`, with roll and zoom."""
    x, y, roll, zoom = amplitude * np.sin(np.array([1, 2, 1, 1]) * np.pi * time / 2 + (0, 0, 1, 2.5))
    axis = scale * np.exp(0.1 * zoom + 0.14j * roll)
    return SimilarityTransform(centre + scale * complex(24 * x, 8 * y) - axis * pivot, axis)


def add_noise(image: np.ndarray, rng: np.random.Generator, sigma: float = 3) -> np.ndarray:
    return np.clip(image + sigma * rng.standard_normal(image.shape, np.float32) + 0.5, 0, 255).astype(np.uint8)


def write_video(
    path: Path, images: Iterable[np.ndarray], rate: Fraction | int = 30, codec: str = "libx264", crf: int = 18
) -> Path:
    """Encode BGR images."""
    images = iter(images)
    first = next(images)
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream(codec, rate=rate, options={"crf": str(crf)} if codec == "libx264" else {})
        stream.codec_context.height, stream.codec_context.width = first.shape[:2]
        for image in chain([first], images):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        container.mux(stream.encode())
    return path
