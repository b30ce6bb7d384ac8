"""Writes annotated frames as still images: numbered files, one PNG, or one SVG with a panel for each frame."""

import cv2
from av.video.reformatter import VideoReformatter

from facestream.config import MAX_IMAGE_PIXELS
from facestream.errors import OutputError
from facestream.output.atomic import AtomicOutput
from facestream.output.paths import OutputOptions
from facestream.output.sequence import AtomicSequence
from facestream.render.canvas import Canvas
from facestream.render.hud import draw_hud
from facestream.render.overlay import draw_faces
from facestream.render.svg import SvgCanvas, format_document
from facestream.results import FrameResult
from facestream.timing import Stopwatch


class FigureWriter:
    """Writes the frames in `options.frames`. Without any, a sequence gets every frame, and one file the first."""

    def __init__(self, output: AtomicOutput, options: OutputOptions) -> None:
        self._output, self._options, self._reformatter = output, options, VideoReformatter()
        self._is_svg, self._panels, self._frame_count = output.path.suffix.lower() == ".svg", list[SvgCanvas](), 0
        output.temporary_path.mkdir() if isinstance(output, AtomicSequence) else output.temporary_path.touch()

    def write_result(self, result: FrameResult, stopwatch: Stopwatch) -> None:
        output, frames = self._output, self._options.frames
        is_sequence = isinstance(output, AtomicSequence)
        if not (any(result.frame in part for part in frames) if frames else is_sequence or not self._frame_count):
            return
        self._frame_count += 1
        path = output.get_temporary_file(result.frame) if isinstance(output, AtomicSequence) else output.temporary_path
        size = self._compute_size(result)
        if self._is_svg:
            self._draw_overlay(canvas := SvgCanvas(result.source.convert_to_array(), size), result)
            if is_sequence:
                path.write_text(format_document([canvas]), "utf-8")
            else:
                self._panels.append(canvas)
        else:
            image = result.source.resize_to_array(self._reformatter, size, "bgr24")
            self._draw_overlay(Canvas.from_image(image), result)
            path.write_bytes(cv2.imencode(".png", image)[1].tobytes())
        stopwatch.record_lap("draw")

    def close(self) -> None:
        if self._panels:
            self._output.temporary_path.write_text(format_document(self._panels), "utf-8")

    def _compute_size(self, result: FrameResult) -> tuple[int, int]:
        """Return the scaled size in square pixels, since viewers ignore a still image's pixel aspect ratio."""
        scale = self._options.scale
        width, height = (max(round(side * scale), 1) for side in result.source.geometry.square_size)
        if width * height > MAX_IMAGE_PIXELS:
            raise OutputError(f"{self._output.path}: {width}x{height} is too large; lower `scale` {scale:g}")
        return width, height

    def _draw_overlay(self, canvas: Canvas, result: FrameResult) -> None:
        options, (width, height) = self._options, result.source.geometry.display_size
        draw_faces(canvas, result.faces, options.layers, (canvas.width / width, canvas.height / height), options.style)
        if options.hud:
            draw_hud(canvas, result)
