"""The tracking side of a job: a pipeline, and the stored CSV that replaces or guides its tracker."""

from typing import Any

from facestream.config import DecodeOptions, TrackingOptions
from facestream.formats.corrections_csv import read_corrections
from facestream.formats.replay import AnchorFile, TrackReplay, restore_decode_options
from facestream.pipeline import Pipeline
from facestream.postprocessing.corrections import CorrectionStage
from facestream.video.source import VideoSource


class TrackingSession:
    """Builds the `pipeline` for `options`, and opens the source that it runs on."""

    def __init__(self, options: TrackingOptions, live: bool = False) -> None:
        self._replay = TrackReplay(options.replay, options.face_id) if options.replay else None
        self._stored_track = self._replay or (AnchorFile(options.anchors) if options.anchors else None)
        path = options.corrections
        corrections = CorrectionStage(str(path), read_corrections(path)) if path else None
        self.pipeline = Pipeline(options, live, self._stored_track, corrections)
        self.restored_decode_options: DecodeOptions | None = None  # of a replay, before `start` is aligned to its rows

    def open_source(self, path: str, decode_options: DecodeOptions, keep_audio: bool = False) -> VideoSource:
        """Open a video file. Raise `InputError` if it is unreadable, or if the stored CSV is of another video."""
        if self._replay:
            self.restored_decode_options = restore_decode_options(self._replay.path, path, decode_options)
            decode_options = self._replay.restore_frame_selection(self.restored_decode_options)
        source = VideoSource(path, decode_options, keep_audio=keep_audio)
        try:
            if self._stored_track:
                self._stored_track.validate_source(source)
        except BaseException:
            source.close()
            raise
        return source

    def collect_metadata_options(self, source: VideoSource) -> dict[str, Any]:
        """Return the `options` of the track metadata. A replay inherits the tracker options of its CSV."""
        options = self.pipeline.options
        inherited = self._replay.get_provenance(options.get_tracker_options()) if self._replay else {}
        return inherited | options.to_metadata_options(source.decode_options)
