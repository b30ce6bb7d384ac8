"""Pixel format conversion on the calling thread."""

import threading

import av
from av.video.reformatter import VideoReformatter

_thread_state = threading.local()


def convert_pixel_format(frame: av.VideoFrame, pixel_format: str, colorspace: str | None = None) -> av.VideoFrame:
    """Convert with a cached single-threaded scaler.

    `VideoFrame.reformat` caches a scaler with worker threads, and a forked child that uses it waits for them forever.
    """
    scalers = vars(_thread_state)  # one for each pixel format, since reconfiguring is slow
    if pixel_format not in scalers:
        scalers[pixel_format] = VideoReformatter()
    scaler: VideoReformatter = scalers[pixel_format]
    return scaler.reformat(frame, format=pixel_format, dst_colorspace=colorspace, threads=1)
