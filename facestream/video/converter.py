"""Converts frames to the encoder's input format: upright, of even size, in 8-bit limited-range 4:2:0."""

from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from facestream.errors import OutputError
from facestream.geometry import Pixels
from facestream.video.color_matrix import convert_matrix, get_matrix
from facestream.video.frame import Frame, get_padded_plane, tone_map_to_sdr
from facestream.video.source import VideoSource

_MAX_DIMENSION = 16384  # pixels; the limit of H.264
_BT601_TAG = 6  # FFmpeg's colour space tag


class FrameConverter:
    """Converts the frames of `source`, scaled by `scale`. `size` is (width, height) before padding to `even_size`.

    An `is_y4m` output has no matrix tag and no timestamps. It gets BT.601, which FFmpeg assumes for untagged video,
    and the mean rate of the selected frames.
    """

    def __init__(self, source: VideoSource, scale: float = 1, *, is_y4m: bool = False) -> None:
        self._source, self._reformatter = source, VideoReformatter()
        width, height = (max(1, round(side * scale)) for side in source.geometry.display_size)
        self.size, self.even_size = (width, height), (width + width % 2, height + height % 2)
        if max(self.size) > _MAX_DIMENSION:
            raise OutputError(
                f"{source.name}: {width}x{height} is too large to encode, at over {_MAX_DIMENSION} px a side;"
                f" lower `scale` {scale:g}"
            )
        self._first_frame = tone_map_to_sdr(source.first_frame)
        self._colorspace_tag = _BT601_TAG if is_y4m or _is_rgb(self._first_frame) else self._first_frame.colorspace
        self._matrix = get_matrix(self._colorspace_tag)
        self.rate = (source.measure_selection_rate() if is_y4m else source.rate) / source.decode_options.every

    def configure_encoder(self, codec: av.VideoCodecContext) -> None:
        """Set the size, frame rate, threading, pixel aspect ratio and colour tags of `codec`."""
        first_frame = self._first_frame
        (codec.width, codec.height), codec.pix_fmt, codec.framerate = self.even_size, "yuv420p", self.rate
        codec.thread_type, codec.thread_count = "AUTO", self._source.decode_options.threads
        codec.sample_aspect_ratio = Fraction(self._source.geometry.display_pixel_aspect).limit_denominator(10000)
        codec.color_range, codec.colorspace = ColorRange.MPEG, self._colorspace_tag
        codec.color_primaries, codec.color_trc = first_frame.color_primaries, first_frame.color_trc

    def allocate_frame(self) -> av.VideoFrame:
        return av.VideoFrame(*self.even_size, "yuv420p")

    def convert_frame(self, frame: Frame, output_frame: av.VideoFrame) -> list[Pixels]:
        """Write `frame` into `output_frame`, and return writable views of its Y, U and V planes.

        The pixels are always copied, since the decoder uses its own as references for later frames.
        """
        width, height = self.size[::-1] if frame.geometry.quarter_turns % 2 else self.size
        input_frame = frame.decoded
        input_format = input_frame.width, input_frame.height, input_frame.format.name
        if input_format != (width, height, "yuv420p") or frame.is_full_range_or_hdr:
            input_frame = tone_map_to_sdr(input_frame)
            input_frame = self._reformatter.reformat(
                input_frame,
                width,
                height,
                "yuv420p",
                dst_colorspace=self._matrix if _is_rgb(input_frame) else None,
                interpolation="BICUBIC",
                src_color_range=input_frame.color_range,
                dst_color_range=ColorRange.MPEG if _is_full_range(input_frame) else None,
            )
        planes = []
        for index, (input_plane, output_plane) in enumerate(zip(input_frame.planes, output_frame.planes, strict=True)):
            pixels = frame.geometry.orient_image(get_padded_plane(input_frame, index)[:, : input_plane.width])
            plane = get_padded_plane(output_frame, index)[:, : output_plane.width]
            if plane.shape != pixels.shape:
                pixels = np.pad(pixels, [(0, padding) for padding in np.subtract(plane.shape, pixels.shape)], "edge")
            plane[:] = pixels
            planes.append(plane)
        if (matrix := get_matrix(input_frame.colorspace)) != self._matrix:
            convert_matrix(planes, matrix, self._matrix)
        return planes


def _is_rgb(frame: av.VideoFrame) -> bool:
    return frame.format.is_rgb or frame.format.has_palette


def _is_full_range(frame: av.VideoFrame) -> bool:
    return frame.color_range == ColorRange.JPEG or _is_rgb(frame) or len(frame.format.components) < 3
