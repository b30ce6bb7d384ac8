"""Fits the head model to each person in a sequence of frames."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping

import numpy as np

from facestream.geometry import Floats, pairs_to_points
from facestream.head_model.camera import Camera, HeadPose
from facestream.head_model.fit import HeadFit, HeadFitter
from facestream.head_model.model import load_head_model
from facestream.results import Face, Head

_MAX_FITTER_COUNT = 1000  # about 15 kB each; the least recently used is discarded


def fit_face(fitter: HeadFitter, face: Face) -> HeadFit:
    """Fit the landmarks and the contour of `face`, which must have landmarks."""
    return fitter.fit_frame(pairs_to_points(face.landmarks), pairs_to_points(face.contour.points()))


class HeadFittingStage:
    """Keeps a `HeadFitter` for each face id, so that identity is estimated once for each person.

    `identities` are those that are already known, by face id.
    """

    def __init__(self, identities: Mapping[int, Floats] | None = None) -> None:
        self._identities = identities or {}
        self._fitters = OrderedDict[tuple[int, Camera], HeadFitter]()

    def fit_faces(self, faces: Iterable[Face], size: tuple[int, int]) -> None:
        """Set `head` of each face that has landmarks. `size` is the frame's width and height."""
        for face in faces:
            if face.has_landmarks:
                camera = Camera.from_picture_size(*size, face.pixel_aspect)
                key = face.id, camera
                self._fitters[key] = fitter = self._fitters.pop(key, None) or HeadFitter(
                    camera, identity=self._identities.get(face.id)
                )
                if len(self._fitters) > _MAX_FITTER_COUNT:
                    self._fitters.popitem(last=False)
                fit = fit_face(fitter, face)
                face.head = Head(fit.pose[3:], fit.expression, (fit, camera))

    @staticmethod
    def warm_up() -> None:
        """Load or compile the kernels of the fit."""
        camera, pose = Camera.from_picture_size(352, 288), HeadPose(0.0, 0.0, 0.0, 0.0, 0.0, 500.0)
        landmarks = camera.project_points(pose.transform_points(load_head_model().fitted_points[:68]))
        HeadFitter(camera).fit_frame(landmarks, np.array(landmarks[:17]))
