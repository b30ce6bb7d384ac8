"""The source and the options from which a `FrameResult` was computed."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from facestream.config import DecodeOptions, TrackingOptions

if TYPE_CHECKING:
    from facestream.video.source import VideoSource


@dataclass(frozen=True)
class Provenance:
    """What `write_csv` and `write_video` need besides the results.

    `path` is None for a camera or a pipe, which cannot be opened again. `source` may be closed, and is not pickled.
    """

    path: str | None
    decode_options: DecodeOptions
    tracking_options: TrackingOptions
    is_live: bool
    source: "VideoSource | None"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"source": None}
