import numpy as np
import pytest

from facestream.geometry import SimilarityTransform
from facestream.tracking import identities
from facestream.tracking.identities import IdentityRegistry, Observation

HERE, ELSEWHERE = SimilarityTransform(100 + 100j, 30 + 0j), SimilarityTransform(900 + 100j, 30 + 0j)


def create_observation(similarity, quality=1.0):
    """Return an observation with this similarity to `create_observation(1)`."""
    return Observation(np.array([similarity, np.sqrt(1 - similarity**2)]), quality)


def create_registry():
    """Return a registry with one person, who was last seen at HERE at time 0."""
    registry = IdentityRegistry()
    person = registry.create_person(create_observation(1), HERE)
    person.time = 0.0
    return registry, person


@pytest.mark.parametrize(
    ("similarity", "quality", "transform", "time", "is_matched"),
    [
        (0.8, 1, ELSEWHERE, 1e5, True),
        (0.5, 1, HERE, 1, True),
        (0.5, 1, HERE, 10, False),
        (0.5, 1, ELSEWHERE, 1, False),
        (0.2, 1, HERE, 1, False),
        (0.2, 0.2, HERE, 1, True),
        (0.2, 0.2, ELSEWHERE, 1, False),
    ],
)
def test_less_similarity_suffices_where_and_when_a_person_was_lost(similarity, quality, transform, time, is_matched):
    registry, person = create_registry()
    matches = registry.match_people({"face": (create_observation(similarity, quality), transform)}, time, [])
    assert matches == ({"face": person} if is_matched else {})


def test_scene_cut_ends_the_expectation():
    registry, _ = create_registry()
    registry.forget_positions([])
    assert not registry.match_people({"face": (create_observation(0.5), HERE)}, 0.04, [])


def test_person_is_matched_once_and_only_while_absent():
    registry, person = create_registry()
    faces = {"similar": (create_observation(0.7), HERE), "same": (create_observation(0.95), ELSEWHERE)}
    assert registry.match_people(faces, 1, [person]) == {}
    assert registry.match_people(faces, 1, []) == {"same": person}


def test_full_registry_forgets_the_longest_absent_and_never_reuses_an_id(monkeypatch):
    monkeypatch.setattr(identities, "MAX_PERSON_COUNT", 3)
    registry, ids = IdentityRegistry(), []
    for index, descriptor in enumerate(np.eye(5)):
        person = registry.create_person(Observation(descriptor, 1.0), HERE)
        person.time = index
        ids.append(person.id)
    matches = registry.match_people({i: (Observation(np.eye(5)[i], 1.0), HERE) for i in range(5)}, 100, [])
    assert ids == [0, 1, 2, 3, 4]
    assert {key: person.id for key, person in matches.items()} == {2: 2, 3: 3, 4: 4}
