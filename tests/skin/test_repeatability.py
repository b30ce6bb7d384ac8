import numpy as np
import pytest

from facestream.geometry import points_to_pairs
from facestream.results.skin import Lesion, Skin
from facestream.skin.repeatability import match_lesions


def create_skin(positions, origin, axis):
    """Return a result with lesions at `positions` on a face, in eye distances."""
    centres = origin + axis * np.array(positions, complex)
    lesions = [Lesion(centre.real, centre.imag, "inflammatory", "chin", 0.001, np.zeros((3, 2))) for centre in centres]
    points = points_to_pairs(origin + axis * np.array([-0.5, 0.5, 1.1j]))
    return Skin("not_run", "ok", abs(axis), lesions=lesions, alignment_points=points)


def test_lesions_are_matched_once_across_scale_and_rotation():
    before = create_skin([0.6 + 0.7j, -0.5 + 0.8j, 1.6j], 200 + 150j, 100)
    after = create_skin([-0.45 + 0.8j, -0.51 + 0.8j, -0.8j, 0.62 + 0.7j], 900 + 400j, 300 * np.exp(0.4j))
    assert match_lesions(before, after) == [(1, 1), (0, 3)]
    assert match_lesions(create_skin([], 0, 100), after) == []


def test_lesions_of_close_up_cannot_be_matched():
    with pytest.raises(ValueError, match="alignment_points"):
        match_lesions(Skin("not_run", "ok"), create_skin([], 0, 100))
