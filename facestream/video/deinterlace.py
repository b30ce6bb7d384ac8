"""Deinterlaces frames with FFmpeg's bwdif filter."""

from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction

import av
from av.filter import Graph

from facestream.video.fork_safety import register_thread_owner


def deinterlace_frames(frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """Yield one progressive frame per input frame. From the first interlaced frame on, the delay is one frame."""
    deinterlacer = None
    for frame in frames:
        if deinterlacer and deinterlacer.frame_format != _get_frame_format(frame):
            yield from deinterlacer.filter_frame(None)
            deinterlacer = None
        if not deinterlacer and frame.interlaced_frame and min(frame.width, frame.height) >= 16:
            deinterlacer = _Deinterlacer(frame)
        if deinterlacer:
            yield from deinterlacer.filter_frame(frame)
        else:
            yield frame
    if deinterlacer:
        yield from deinterlacer.filter_frame(None)


def _get_frame_format(frame: av.VideoFrame) -> tuple[int, int, str]:
    return frame.width, frame.height, frame.format.name


class _Deinterlacer:
    def __init__(self, first_frame: av.VideoFrame) -> None:
        self.frame_format, self._graph = _get_frame_format(first_frame), Graph()
        # The filter rescales pts and duration, so the input's values are restored on its output.
        self._timestamps: deque[tuple[int | None, int]] = deque()
        buffer_options = {
            "video_size": f"{first_frame.width}x{first_frame.height}",
            "pix_fmt": first_frame.format.name,
            "time_base": str(Fraction(1, 25)),
            "colorspace": str(int(first_frame.colorspace)),
            "range": str(int(first_frame.color_range)),
        }
        add_filter = self._graph.add
        self._graph.link_nodes(
            add_filter("buffer", **buffer_options),
            add_filter("bwdif", "send_frame:deint=interlaced"),
            add_filter("buffersink"),
        )
        self._graph.configure()
        register_thread_owner(self)

    def filter_frame(self, frame: av.VideoFrame | None) -> Iterator[av.VideoFrame]:
        """Push `frame`, or None to flush, and yield the frames that are ready."""
        if frame:
            self._timestamps.append((frame.pts, frame.duration))
        self._graph.vpush(frame)
        while self._timestamps:
            try:
                output_frame = self._graph.vpull()
            except (BlockingIOError, EOFError):
                return
            output_frame.pts, output_frame.duration = self._timestamps.popleft()
            yield output_frame
