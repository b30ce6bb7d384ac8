"""The writers of the annotated video and of face-aware encoding."""

from collections import deque

import av

from facestream.coding.maps import MapEncoder
from facestream.coding.regions import RoiFrame
from facestream.errors import OutputError
from facestream.output.atomic import AtomicOutput
from facestream.output.paths import OutputOptions
from facestream.output.writer import Writer
from facestream.render.canvas import Canvas
from facestream.render.hud import draw_hud
from facestream.render.overlay import draw_faces
from facestream.results import FrameResult
from facestream.timing import Stopwatch
from facestream.video.sink import VideoSink, select_video_format
from facestream.video.source import VideoSource


def open_overlay_video_writer(output: AtomicOutput, source: VideoSource, options: OutputOptions, live: bool) -> Writer:
    video_format = select_video_format(output.path, output.is_stream)
    width, height = source.geometry.display_size
    video_format = video_format.adapt_to_size(round(width * options.scale), round(height * options.scale))
    sink = VideoSink(output.url, video_format.adapt_to_live() if live else video_format, source, options.scale)
    converter, drawn_frames, free_frames = sink.converter, deque[av.VideoFrame](), list[av.VideoFrame]()

    def draw_overlay(result: FrameResult, stopwatch: Stopwatch) -> None:
        # Allocating a frame costs more than drawing on it, so frames are reused.
        output_frame = free_frames.pop() if free_frames else converter.allocate_frame()
        (width, height) = result.source.geometry.display_size
        output_frame.make_writable()  # an encoder's thread may still hold it
        canvas = Canvas.from_yuv_planes(converter.convert_frame(result.source, output_frame))
        draw_faces(
            canvas, result.faces, options.layers, (converter.size[0] / width, converter.size[1] / height), options.style
        )
        if options.hud:
            draw_hud(canvas, result)
        drawn_frames.append(output_frame)
        stopwatch.record_lap("draw")

    def write_result(result: FrameResult, stopwatch: Stopwatch) -> None:
        free_frames.append(drawn_frames.popleft())
        sink.write(free_frames[-1], result.source)
        stopwatch.record_lap("encode")

    return Writer(write_result, sink.close, draw_overlay)


def open_coded_video_writer(
    output: AtomicOutput, source: VideoSource, options: OutputOptions, map_encoder: MapEncoder
) -> Writer:
    video_format = select_video_format(output.path, output.is_stream)
    if video_format.codec != "libx264":
        raise OutputError(f"{output.path}: H.264 needs a name that ends in .mp4, .m4v, .mov or .mkv")
    sink = VideoSink(output.url, video_format._replace(options=options.encode_options.x264_options), source)
    roi_frame = RoiFrame(sink.converter.allocate_frame())

    def write_result(result: FrameResult, stopwatch: Stopwatch) -> None:
        roi_frame.set_qp_offsets(map_encoder.compute_offsets(result))
        stopwatch.record_lap("export")
        sink.converter.convert_frame(result.source, roi_frame.frame)
        sink.write(roi_frame.frame, result.source)
        stopwatch.record_lap("encode")

    return Writer(write_result, sink.close)
