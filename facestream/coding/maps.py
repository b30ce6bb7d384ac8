"""Serialises face masks and quantiser maps in the formats that other tools read."""

import cv2
import numpy as np

from facestream.coding.importance import Offsets, compute_qp_offsets, render_face_mask
from facestream.config import EncodeOptions
from facestream.results import FrameResult
from facestream.video.source import VideoSource

# H.264's step doubles every 6 QP. In AV1's 8-bit AC table the same ratio takes 6 to 8 quantiser indices for each QP,
# depending on the frame's base index, which only the encoder knows. This is the mean over base indices 40 to 180.
_INDEX_PER_QP = 7
_MAX_INDEX_OFFSET = 255
_AV1_SEGMENT_COUNT = 8  # the distinct offsets that an AV1 frame can have


class MapEncoder:
    """Encodes the masks and maps of one source. All but PNG masks have the size of its first frame."""

    def __init__(self, source: VideoSource, options: EncodeOptions) -> None:
        self._size, self._options, self._svt_frame_count = source.geometry.display_size, options, 0
        self._source = source

    def format_mask_header(self) -> bytes:
        """Return the Y4M header. Y4M has no timestamps, so it gets the mean rate of the selected frames."""
        rate = self._source.measure_selection_rate() / self._source.decode_options.every
        width, height = self._size
        return f"YUV4MPEG2 W{width} H{height} F{rate.numerator}:{rate.denominator} Ip Cmono XCOLORRANGE=FULL\n".encode()

    def encode_mask_frame(self, result: FrameResult) -> bytes:
        mask = render_face_mask(result.faces, result.source.geometry.display_size)
        return b"FRAME\n" + self._resize_nearest(mask, self._size).tobytes()

    def encode_mask_png(self, result: FrameResult) -> bytes:
        return cv2.imencode(".png", render_face_mask(result.faces, result.source.geometry.display_size))[1].tobytes()

    def compute_offsets(self, result: FrameResult, block_size: int = 16) -> Offsets:
        grid_size = -(-self._size[0] // block_size), -(-self._size[1] // block_size)
        offsets = compute_qp_offsets(result.faces, result.source.geometry.display_size, self._options, block_size)
        return self._resize_nearest(offsets, grid_size)

    def format_x264_line(self, result: FrameResult) -> str:
        return _format_map_line(result.frame, self.compute_offsets(result))

    def format_svt_line(self, result: FrameResult) -> str:
        """Return the next line of the ROI map. SVT-AV1 numbers its input frames consecutively, from 0."""
        step = max(self._options.strength / (_AV1_SEGMENT_COUNT - 1), 1)
        qp_offsets = np.rint(self.compute_offsets(result, 64) / step) * step
        indices = np.rint(qp_offsets * _INDEX_PER_QP).astype(np.int32)
        self._svt_frame_count += 1
        return _format_map_line(self._svt_frame_count - 1, np.minimum(indices, _MAX_INDEX_OFFSET))

    @staticmethod
    def _resize_nearest(values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        return values if values.shape == size[::-1] else cv2.resize(values, size, interpolation=cv2.INTER_NEAREST)


def _format_map_line(frame_index: int, offsets: Offsets) -> str:
    return f"{frame_index} {' '.join(map(str, offsets.ravel().tolist()))}\n"
