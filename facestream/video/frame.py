"""A decoded frame with its index, timestamp and display geometry. Pixels are converted on demand."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av
import cv2
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, ColorTrc, VideoReformatter

from facestream.geometry import Pixels
from facestream.imaging.luma import DisplayGeometry, LumaImage
from facestream.imaging.pixel_format import convert_pixel_format
from facestream.video.frame_pickling import PackedFrame

# Formats whose first plane is 8-bit luma, which is read without a copy.
_PLANAR_LUMA_FORMATS = {"gray", "nv12", "nv21", "yuva420p", "yuv410p"} | {
    f"yuv{range_tag}{subsampling}p" for range_tag in ("", "j") for subsampling in (411, 420, 422, 440, 444)
}
_HDR_TRANSFERS = {ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67}  # PQ and HLG


@dataclass(slots=True)
class CaptureInfo:
    """The timing of one live frame."""

    time: float  # by `perf_counter`, before it was decoded
    decode_seconds: float
    dropped_count: int  # frames dropped since the previous delivered frame
    delay: float = 0.0  # seconds from `time` until it was displayed, or tracked if there is no display


class Frame:
    """One frame of a `VideoSource`.

    Attributes
    ----------
    decoded : av.VideoFrame
        The decoder's output, in stored orientation. It must not be modified.
    geometry : DisplayGeometry
    index : int
        The position in display order, from 0.
    time, pts : float, int
        The time after the first frame, in seconds and in units of `time_base`.
    capture_info : CaptureInfo or None
        Set for live frames.
    """

    __slots__ = ("capture_info", "decoded", "geometry", "index", "pts", "time", "time_base")

    def __init__(
        self, decoded: av.VideoFrame, geometry: DisplayGeometry, index: int, pts: int, time_base: Fraction
    ) -> None:
        self.decoded, self.geometry, self.index, self.pts = decoded, geometry, index, pts
        self.time_base = time_base
        self.time = pts * time_base.numerator / time_base.denominator
        self.capture_info: CaptureInfo | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__} | {
            "decoded": PackedFrame.from_frame(self.decoded)
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in (state | {"decoded": state["decoded"].unpack_frame()}).items():
            setattr(self, name, value)

    def copy_with_position(self, index: int, pts: int) -> "Frame":
        """Return a frame that shares these pixels, with another `index` and `pts`."""
        frame = Frame(self.decoded, self.geometry, index, pts, self.time_base)
        frame.capture_info = self.capture_info
        return frame

    @property
    def is_full_range_or_hdr(self) -> bool:
        """Whether the sample values differ in meaning from those of limited-range SDR video."""
        return self.decoded.color_range == ColorRange.JPEG or self.decoded.color_trc in _HDR_TRANSFERS

    def extract_luma(self, reformatter: VideoReformatter) -> LumaImage:
        """Return the luma plane. `reformatter` converts the formats that have no 8-bit luma plane."""
        decoded = self.decoded
        if decoded.format.name not in _PLANAR_LUMA_FORMATS:
            decoded = reformatter.reformat(decoded, format="gray", threads=1)
        return LumaImage(get_padded_plane(decoded, 0), self.geometry)

    def convert_to_array(self, pixel_format: str = "bgr24") -> Pixels:
        """Return a new SDR uint8 array in display orientation, shape (height, width, channels)."""
        pixels = convert_pixel_format(tone_map_to_sdr(self.decoded), pixel_format).to_ndarray()
        return self.geometry.orient_image(pixels.astype(np.uint8, copy=False)).copy()

    def resize_to_array(
        self, reformatter: VideoReformatter, size: tuple[int, int], pixel_format: str, mirror: bool = False
    ) -> Pixels:
        """Like `convert_to_array`, at `size` (width, height), in bgr24 or bgra. `mirror` flips it horizontally."""
        width, height = size[::-1] if self.geometry.quarter_turns % 2 else size
        resized = reformatter.reformat(tone_map_to_sdr(self.decoded), width, height, pixel_format, threads=1)
        rotated = np.rot90(resized.to_ndarray(), self.geometry.quarter_turns)
        return np.asarray(cv2.flip(rotated, 1) if mirror != self.geometry.mirrored else rotated.copy(), np.uint8)


def tone_map_to_sdr(frame: av.VideoFrame) -> av.VideoFrame:
    """Return an HDR frame as 8-bit BT.709, and any other frame unchanged."""
    if frame.color_trc not in _HDR_TRANSFERS:
        return frame
    from facestream.imaging.tone_mapping import tone_map_frame  # lazily, since most video is not HDR

    return tone_map_frame(frame)


def get_padded_plane(frame: av.VideoFrame, index: int) -> Pixels:
    """Return a view of an 8-bit plane, shape (height, line_size), which includes the row padding."""
    plane = VideoPlane(frame, index)
    return np.ndarray((plane.height, plane.line_size), np.uint8, plane)  # type: ignore[arg-type]  # a buffer


def read_display_geometry(frame: av.VideoFrame, pixel_aspect: float) -> DisplayGeometry:
    """Return the geometry whose quarter turns and mirroring best match the frame's display matrix."""
    side_data = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = (1, 0, 0, 0, 1) if side_data is None else np.frombuffer(bytes(side_data), np.int32)[:5].tolist()
    # The matrix maps a stored vector (x, y) to (a x + c y, b x + d y) on the display. Its transpose is the inverse.
    right, down = complex(a, c), complex(b, d)
    candidates = [
        DisplayGeometry(frame.width, frame.height, turns, flip, pixel_aspect)
        for flip in (False, True)
        for turns in range(4)
    ]

    def compute_match_score(geometry: DisplayGeometry) -> float:
        _, stored_right, stored_down = geometry.square_to_stored_map
        return (right * stored_right.conjugate() * geometry.display_pixel_aspect + down * stored_down.conjugate()).real

    return max(candidates, key=compute_match_score)
