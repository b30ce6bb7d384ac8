"""Gives each lesion of a face an id that lasts across the keyframes of a video."""

from dataclasses import dataclass, replace

import numpy as np

from facestream.geometry import Floats, Points, pairs_to_points
from facestream.results import Face
from facestream.results.skin import LesionKind, Skin
from facestream.skin.acne.peaks import KnownLesion
from facestream.skin.marks import apply_landmark_weights, compute_landmark_weights
from facestream.skin.repeatability import MAX_LESION_DISPLACEMENT, match_points

_MAX_MISSED_KEYFRAMES = 30  # after which a lesion's id expires


@dataclass
class _Entry:
    landmark_weights: Floats
    kind: LesionKind
    missed_count: int = 0


class LesionHistory:
    """The lesions of one face, by id, with their positions relative to its landmarks."""

    def __init__(self) -> None:
        self._entries: dict[int, _Entry] = {}
        self._next_id, self._has_keyframe = 0, False

    def predict_lesions(self, face: Face) -> list[KnownLesion] | None:
        """Return the stored lesions at their positions on `face`, or None before the first keyframe."""
        if not self._has_keyframe:
            return None
        return list(
            map(KnownLesion, self._project_centres(face).tolist(), (entry.kind for entry in self._entries.values()))
        )

    def assign_ids(self, skin: Skin, face: Face) -> None:
        """Replace the ids of `skin.lesions` by lasting ones, and store the lesions."""
        if skin.acne_status != "ok" or skin.eye_distance is None:
            return
        centres, known_ids = (
            np.array([complex(lesion.x, lesion.y) for lesion in skin.lesions], complex),
            list(self._entries),
        )
        matches = dict(match_points(centres, self._project_centres(face), MAX_LESION_DISPLACEMENT * skin.eye_distance))
        for entry in self._entries.values():
            entry.missed_count += 1
        for index, weights in enumerate(compute_landmark_weights(face, centres)):
            lesion_id = known_ids[matches[index]] if index in matches else self._next_id
            self._next_id = max(self._next_id, lesion_id + 1)
            skin.lesions[index] = replace(skin.lesions[index], id=lesion_id)
            # A lesion keeps its first position, since updates would accumulate the segmentation's bias.
            self._entries.setdefault(lesion_id, _Entry(weights, skin.lesions[index].kind)).missed_count = 0
        self._entries = {
            key: entry for key, entry in self._entries.items() if entry.missed_count <= _MAX_MISSED_KEYFRAMES
        }
        self._has_keyframe = True

    def _project_centres(self, face: Face) -> Points:
        pairs = [apply_landmark_weights(face, entry.landmark_weights) for entry in self._entries.values()]
        return pairs_to_points(np.reshape(pairs, (-1, 2)))
