"""The interface between the window and the run that it shows."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from facestream.config import TrackingOptions
from facestream.geometry import Pixels
from facestream.render.renderer import OverlayRenderer
from facestream.results import Face, FrameResult
from facestream.results.skin import Skin
from facestream.video.source import VideoSource

KernelLoader = Callable[[], object]  # slow: loads or compiles the kernels that a changed option needs


class RunStatus(NamedTuple):
    options: TrackingOptions
    dropped_count: int | None  # None unless the source is live
    recording_seconds: float | None  # None unless outputs are being written
    recording_name: str
    skins: Mapping[int, Skin]  # the latest result of each face, by id
    unselected_faces: Sequence[Face]  # those that `options.face_id` omits


class ViewerCallbacks(Protocol):
    """All that the viewer reads from the run, or asks of it. An `OutputError` from a callback is shown as a notice."""

    def get_status(self) -> RunStatus: ...

    def cancel_run(self) -> None: ...

    def is_cancelled(self) -> bool: ...

    def render_frame(
        self, renderer: OverlayRenderer, result: FrameResult, size: tuple[int, int], pixel_format: str, mirror: bool
    ) -> Pixels: ...

    def switch_method(self) -> KernelLoader:
        """Select the next contour method."""

    def start_head_fitting(self) -> KernelLoader: ...

    def start_skin_analysis(self) -> KernelLoader: ...

    def stop_skin_analysis(self) -> None: ...

    def select_face(self, face_id: int | None) -> None:
        """Keep only this face, or all if `face_id` is None."""

    def start_recording(self, source: VideoSource) -> None: ...

    def stop_recording(self) -> list[Path]:
        """Commit the recording, and return its paths."""

    def save_snapshot(self, image: Pixels) -> Path:
        """Save a BGR image, and return its path."""
