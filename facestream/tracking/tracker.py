"""The tracker: converts a sequence of images into faces with persistent ids."""

import math
from collections.abc import Sequence

from facestream.config import DEFAULT_MAX_FACES, DEFAULT_METHOD, METHODS, Method
from facestream.contour import learned, paper
from facestream.contour.estimator import ContourMethod, LikelihoodMap
from facestream.detection.landmarks import LandmarkPredictor
from facestream.geometry import Pixels, Points
from facestream.imaging.arrays import convert_to_grey, validate_image
from facestream.imaging.luma import LumaImage
from facestream.results import Face
from facestream.timing import Stopwatch
from facestream.tracking.scene import Scene
from facestream.tracking.track import NO_ANCHORS
from facestream.tracking.warm_up import warm_up_kernels

CONTOUR_METHODS: dict[Method, ContourMethod] = {
    "learned": ContourMethod(learned.estimate_contour, learned.compute_likelihood_map, follows_landmarks=True),
    "paper": ContourMethod(paper.estimate_contour, paper.compute_likelihood_map, follows_landmarks=False),
}
DEFAULT_FRAME_INTERVAL = 1 / 30


class Tracker:
    """Tracks faces in frames that the caller supplies. `facestream.Tracker` extends it, and documents the options."""

    def __init__(
        self, *, method: Method = DEFAULT_METHOD, max_faces: int = DEFAULT_MAX_FACES, independent: bool = False
    ) -> None:
        if max_faces < 1:
            raise ValueError(f"max_faces must be at least 1, got {max_faces}")
        self._max_faces, self._independent = max_faces, independent
        self._predictor = LandmarkPredictor()
        self.reset()
        self.method = method

    @property
    def method(self) -> Method:
        """The contour estimator. Setting it between frames preserves the ids, and cold-starts the contours."""
        return self._method

    @method.setter
    def method(self, method: Method) -> None:
        if method not in METHODS:
            raise ValueError(f"method must be one of {', '.join(METHODS)}, got {method!r}")
        self._method, self._contour_method = method, CONTOUR_METHODS[method]
        for track in self._scene.people:
            track.reset_contour()

    def reset(self) -> None:
        """Clear all tracks, ids and the timestamp, as before a new video."""
        self._scene = Scene(self._predictor, self._max_faces, self._independent)
        self._time = -DEFAULT_FRAME_INTERVAL

    def warm_up(self, with_likelihood_map: bool = False) -> list[Face]:
        """Load or compile the kernels, so that the first `update` is not delayed. Returns one synthetic face."""
        return [warm_up_kernels(self._predictor, self._contour_method, with_likelihood_map)]

    def update(self, image: Pixels, time: float | None = None, *, rgb: bool = False) -> list[Face]:
        """Track the faces in the next frame.

        Parameters
        ----------
        image : ndarray of uint8, shape (height, width) or (height, width, 1, 3 or 4)
            Grey, BGR or BGRA. It may be strided or read-only, and is not modified.
        time : float, optional
            Timestamp in seconds; by default 1/30 after the previous one. An earlier timestamp than the
            previous one, as after a seek, searches for every face again; people keep their ids.
        rgb : bool
            Whether the channel order is RGB(A).

        Returns
        -------
        list of Face
            In order of id, with coordinates in pixels of `image`.

        Raises
        ------
        TypeError
            If `image` is not a uint8 array.
        ValueError
            If `image` has another shape, or `time` is not finite.
        """
        if time is not None and not math.isfinite(time):
            raise ValueError(f"time must be a finite number of seconds, got {time}")
        time = self._time + DEFAULT_FRAME_INTERVAL if time is None else float(time)
        validate_image(image)
        # A full scan reads the whole image several times, so converting it to grey once is faster.
        pixels = convert_to_grey(image, rgb) if self._independent or not self._scene.people else image
        return self.process_frame(LumaImage(pixels, rgb=rgb), time, Stopwatch())

    def process_frame(
        self, luma: LumaImage, time: float, stopwatch: Stopwatch, user_anchors: Sequence[Points] = ()
    ) -> list[Face]:
        """Like `update`, for a decoded frame. `user_anchors` holds eyes and mouth per face, in display pixels."""
        elapsed, self._time = time - self._time, time
        anchors = self._scene.update_tracks(luma, time, elapsed, stopwatch, user_anchors)
        faces = [
            track.measure_face(person.id, luma, self._contour_method, anchors.get(track, NO_ANCHORS))
            for track, person in self._scene.people.items()
        ]
        stopwatch.record_lap("contour")
        return faces

    def compute_likelihood_maps(self, luma: LumaImage) -> list[LikelihoodMap]:
        """Return the contour likelihood of each tracked face. `luma` must be the last processed frame."""
        return [self._contour_method.compute_likelihood_map(luma, track.prediction) for track in self._scene.people]
