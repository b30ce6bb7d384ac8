"""Decides which tracked face drives each face of the reference frame."""

from collections.abc import Mapping

import numpy as np

from facestream.geometry import Points


class FaceAssigner:
    """Converts each frame's faces, by id, into one set of landmarks for each reference face.

    A reference face follows its id. While that is absent, it follows the nearest face that drives no other, since a
    person who is lost and found again may get a new id. Without one, it keeps its last landmarks. Other faces have no
    texture, and are ignored.
    """

    def __init__(self, reference_faces: Mapping[int, Points]) -> None:
        self.reference_landmarks: Points = np.array(list(reference_faces.values()))
        self._reference_ids = list(reference_faces)
        self._landmarks = self.reference_landmarks.copy()
        self._bystander_ids: set[int] = set()

    def assign_faces(self, faces: Mapping[int, Points]) -> Points:
        """Return the next frame's landmarks, shape (reference_face_count, 68). `faces` may be empty."""
        driver_ids = {index: face_id for index, face_id in enumerate(self._reference_ids) if face_id in faces}
        candidates = sorted(
            (abs(faces[face_id].mean() - self._landmarks[index].mean()), index, face_id)
            for face_id in faces.keys() - self._bystander_ids
            for index in range(len(self._landmarks))
        )
        for _, index, face_id in candidates:
            if index not in driver_ids and face_id not in driver_ids.values():
                driver_ids[index] = face_id
        self._bystander_ids = faces.keys() - driver_ids.values()  # seen beside every reference face, so someone else
        for index, face_id in driver_ids.items():
            self._landmarks[index] = faces[face_id]
        return self._landmarks.copy()
