"""Assigns one id to each person, by comparing identity descriptors. They are held in memory only."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from facestream.geometry import Floats, SimilarityTransform

Key = TypeVar("Key")

# Similarities are dot products of unit descriptors.
MIN_REIDENTIFICATION_SIMILARITY = 0.6  # identifies an absent person anywhere, after any time
MIN_CONTINUITY_SIMILARITY = 0.42  # confirms a person who is expected there
MAX_QUALITY_ALLOWANCE = 0.92  # the reduction of that threshold at a quality of 0
MIN_UPDATE_SIMILARITY = 0.6  # adds an observation to a person's mean
MIN_CERTAIN_SIMILARITY = 0.7  # below it, a track's identity is checked at the highest rate
CONTINUITY_TIMEOUT = 3.0  # seconds for which a lost person is expected near their last position
MAX_PERSON_COUNT = 1000  # beyond it, the person who has been absent longest is forgotten


class Observation(NamedTuple):
    descriptor: Floats
    quality: float  # 1 for a clear frontal view, and 0 where the descriptor says nothing about identity


@dataclass(eq=False)
class Person:
    id: int
    descriptor_sum: Floats = field(repr=False)  # weighted by quality
    quality: float  # of the best observation
    transform: SimilarityTransform  # when last seen
    time: float = -math.inf  # when last seen
    mismatch_time: float = math.inf  # since when their track has not looked like them
    pending_observation: Observation | None = field(default=None, repr=False)

    def compute_similarity(self, observation: Observation) -> float:
        return float(observation.descriptor @ self.descriptor_sum / (np.linalg.norm(self.descriptor_sum) + 1e-9))

    def compute_continuity_margin(self, observation: Observation) -> float:
        """Return a positive value unless `observation` shows that a face where this person is expected is another's."""
        quality = min(self.quality, observation.quality)
        return (
            self.compute_similarity(observation)
            - MIN_CONTINUITY_SIMILARITY
            + MAX_QUALITY_ALLOWANCE * (1 - quality) ** 1.5
        )

    def add_observation(self, observation: Observation) -> None:
        """Add the previous observation to the mean if this one matches too, so that a dissolve cannot drag it along."""
        is_match = self.compute_similarity(observation) >= MIN_UPDATE_SIMILARITY * self.quality
        if is_match and (confirmed := self.pending_observation):
            self.descriptor_sum = self.descriptor_sum + confirmed.quality**2 * confirmed.descriptor
            self.quality = max(self.quality, confirmed.quality)
        self.pending_observation = observation if is_match else None

    def is_shown_by(self, observation: Observation, transform: SimilarityTransform, time: float) -> bool:
        """Return whether a new face is this absent person. Less suffices just where and when they were lost."""
        absence, size = time - self.time, self.transform.scale
        distance = abs(transform.origin - self.transform.origin) / size
        if 0 <= absence < CONTINUITY_TIMEOUT and distance < 2 + 3 * absence and 0.6 < transform.scale / size < 1.6:
            return self.compute_continuity_margin(observation) > 0
        return self.compute_similarity(observation) >= MIN_REIDENTIFICATION_SIMILARITY


class IdentityRegistry:
    """The people seen in one video."""

    def __init__(self) -> None:
        self._people: list[Person] = []
        self._next_id = 0

    def create_person(self, observation: Observation, transform: SimilarityTransform) -> Person:
        weight = max(observation.quality**2, 0.01)
        person = Person(self._next_id, weight * observation.descriptor, observation.quality, transform)
        self._next_id += 1
        if len(self._people) == MAX_PERSON_COUNT:
            self._people.remove(min(self._people, key=lambda other: other.time))
        self._people.append(person)
        return person

    def match_people(
        self, faces: Mapping[Key, tuple[Observation, SimilarityTransform]], time: float, present: Collection[Person]
    ) -> dict[Key, Person]:
        """Match new `faces` to people who are not `present`, most similar first. Doubtful ones stay unmatched."""
        pairs = [
            (person.compute_similarity(observation), key, person)
            for key, (observation, transform) in faces.items()
            for person in self._people
            if person not in present and person.is_shown_by(observation, transform, time)
        ]
        matches: dict[Key, Person] = {}
        for _, key, person in sorted(pairs, key=lambda pair: -pair[0]):
            if key not in matches and person not in matches.values():
                matches[key], person.mismatch_time = person, math.inf
                person.add_observation(faces[key][0])
        return matches

    def forget_positions(self, present: Collection[Person]) -> None:
        """After a scene cut, an absent person's last position says nothing about who appears there."""
        for person in self._people:
            if person not in present:
                person.time -= CONTINUITY_TIMEOUT
