"""The public `Tracker`: face tracking, followed by the head fit and by skin analysis on keyframes.

Neither this module nor those that it uses import av, since `cv2.imshow` can hang after that import.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from facestream.config import (
    DEFAULT_KEYFRAME_INTERVAL,
    DEFAULT_MAX_FACES,
    DEFAULT_METHOD,
    DEFAULT_SENSITIVITY,
    Method,
    SkinMethod,
    SkinOptions,
)
from facestream.geometry import Pixels
from facestream.imaging.arrays import ArrayFrame
from facestream.imaging.luma import LumaImage
from facestream.results import Face
from facestream.results.skin import Keyframe, Skin
from facestream.timing import Stopwatch
from facestream.tracking import tracker

if TYPE_CHECKING:
    from facestream.postprocessing.heads import HeadFittingStage
    from facestream.skin.keyframes import AnyFrame, KeyframeAnalyser


class Tracker(tracker.Tracker):
    """Tracks faces in frames that the caller supplies. Use one instance per video and thread.

    Parameters
    ----------
    method : {"learned", "paper"}
        The contour estimator.
    max_faces : int
        The maximum number of tracked faces. The largest are selected.
    independent : bool
        Detect faces in every frame without using earlier frames, as for unrelated photos.
    expressions, wrinkles, acne, keyframe_every, skin_method, sensitivity
        As for `track`.
    live : bool
        Analyse keyframes in a worker thread, so that `update` never waits. Results then arrive some frames later.

    Attributes
    ----------
    keyframes : list of Keyframe
        Those whose analysis finished during the last `update`.
    skins : dict of int to Skin
        The latest result of each face of the last frame, by `Face.id`.

    Raises
    ------
    ValueError
        If an option is out of range.

    Examples
    --------
    >>> tracker = Tracker(wrinkles=True, acne=True)
    >>> annotated = draw(image, tracker.update(image, time=0.04))
    """

    def __init__(
        self,
        *,
        method: Method = DEFAULT_METHOD,
        max_faces: int = DEFAULT_MAX_FACES,
        independent: bool = False,
        expressions: bool = False,
        wrinkles: bool = False,
        acne: bool = False,
        keyframe_every: float = DEFAULT_KEYFRAME_INTERVAL,
        skin_method: SkinMethod = "default",
        sensitivity: float = DEFAULT_SENSITIVITY,
        live: bool = False,
    ) -> None:
        skin_options = SkinOptions(wrinkles, acne, skin_method, sensitivity, keyframe_every)
        self._skin_options = skin_options if wrinkles or acne else None
        self._head_fitting: HeadFittingStage | None = None
        self._is_live = live
        super().__init__(method=method, max_faces=max_faces, independent=independent)  # calls `reset`
        if expressions:
            self.start_head_fitting()

    def reset(self) -> None:
        """Clear all tracks, ids, skin results and the timestamp, as before a new video."""
        super().reset()
        self._frame_count = 0
        self.set_skin_options(self._skin_options)
        if self._head_fitting:
            self.start_head_fitting()

    def start_head_fitting(self) -> None:
        """Set `Face.head` from the next frame on, with new estimates of each person's identity."""
        from facestream.postprocessing import heads  # deferred, so that a run without the fit starts sooner

        self._head_fitting = heads.HeadFittingStage()

    def set_skin_options(self, options: SkinOptions | None) -> None:
        """Restart skin analysis with `options`, or stop it if they are None. Pending keyframes are discarded."""
        self._skin_options = options
        self._analyser: KeyframeAnalyser | None = None
        self.keyframes: list[Keyframe] = []
        self.skins: dict[int, Skin] = {}
        if options:
            from facestream.skin import keyframes  # deferred, so that a run without skin analysis starts sooner

            self._analyser = keyframes.KeyframeAnalyser(options, self._is_live)

    def warm_up(self, with_likelihood_map: bool = False) -> list[Face]:
        """Load or compile the kernels, so that no `update` is delayed. Returns one synthetic face."""
        self.warm_up_analyses()
        return super().warm_up(with_likelihood_map)

    def warm_up_analyses(self) -> None:
        """Load or compile the kernels of `analyse_faces`."""
        for stage in self._head_fitting, self._analyser:
            if stage:
                stage.warm_up()

    def update(self, image: Pixels, time: float | None = None, *, rgb: bool = False) -> list[Face]:
        # `inspect.getdoc` inherits the docstring.
        previous_time, faces = self._time, super().update(image, time, rgb=rgb)
        if self._analyser and self._time < previous_time:
            self.set_skin_options(self._skin_options)
        if self._analyser or self._head_fitting:
            # The analyser keeps candidate frames, while the caller may draw on `image` or reuse its buffer.
            pixels = image.copy() if self._analyser and faces else image
            frame = ArrayFrame(pixels, rgb, self._frame_count, self._time)
            self.analyse_faces(frame, LumaImage(pixels, rgb=rgb), faces, Stopwatch())
        self._frame_count += 1
        return faces

    def analyse_faces(self, frame: "AnyFrame", luma: LumaImage, faces: Sequence[Face], stopwatch: Stopwatch) -> None:
        """Run the stages that follow `process_frame`: set `head` and `marks` of `faces`, `keyframes` and `skins`."""
        if self._head_fitting:
            self._head_fitting.fit_faces(faces, frame.geometry.display_size)
            stopwatch.record_lap("locate")
        if self._analyser:
            self.keyframes = self._analyser.process_frame(frame, luma, faces)
            skins = self.skins | {keyframe.face_id: keyframe.skin for keyframe in self.keyframes}
            self.skins = {face.id: skins[face.id] for face in faces if face.id in skins}
            stopwatch.record_lap("skin")
            stopwatch.milliseconds["skin"] += self._analyser.background_milliseconds

    def flush_keyframes(self) -> list[Keyframe]:
        """End the current keyframe intervals, as after the last frame, and return the remaining keyframes."""
        return self._analyser.finish() if self._analyser else []
