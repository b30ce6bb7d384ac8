"""Renders a frame with the selected overlay layers, for the window and the virtual camera."""

from dataclasses import dataclass, field

from av.video.reformatter import VideoReformatter

from facestream.config import DEFAULT_STYLE, OverlayStyle
from facestream.geometry import Pixels, points_to_pairs
from facestream.render.canvas import Canvas
from facestream.render.hud import draw_hud
from facestream.render.likelihood import draw_likelihood
from facestream.render.overlay import draw_faces
from facestream.results import FrameResult
from facestream.tracking.tracker import Tracker


@dataclass
class OverlayRenderer:
    layers: set[str]
    show_likelihood: bool = False
    style: OverlayStyle = DEFAULT_STYLE
    # One for each pixel format, since reconfiguring a converter is slow.
    _converters: dict[str, VideoReformatter] = field(default_factory=dict)

    def render_frame(
        self,
        result: FrameResult,
        tracker: Tracker,
        size: tuple[int, int],
        pixel_format: str,
        *,
        mirror: bool = False,
        hud: bool = False,
    ) -> Pixels:
        """Render the latest `result` of `tracker` at `size` (width, height), in `pixel_format` "bgr24" or "bgra"."""
        frame = result.source
        image = frame.resize_to_array(self._get_converter(pixel_format), size, pixel_format, mirror)
        canvas, (width, height) = Canvas.from_image(image), frame.geometry.display_size
        scale = (-size[0] if mirror else size[0]) / width, size[1] / height
        if self.show_likelihood:
            for points, weights in tracker.compute_likelihood_maps(frame.extract_luma(self._get_converter("gray"))):
                draw_likelihood(
                    canvas,
                    canvas.transform_points(points_to_pairs(frame.geometry.square_to_display(points)), scale),
                    weights,
                )
        draw_faces(canvas, result.faces, self.layers, scale, self.style)
        if hud:
            draw_hud(canvas, result)
        return image

    def _get_converter(self, pixel_format: str) -> VideoReformatter:
        return self._converters.setdefault(pixel_format, VideoReformatter())
