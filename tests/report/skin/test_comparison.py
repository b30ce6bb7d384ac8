from dataclasses import replace

import numpy as np
import pytest

from facestream.geometry import SimilarityTransform
from facestream.report.skin.comparison import WHOLE_FACE, compare_lesions, compare_totals, find_obstacle
from tests.skin_records import METHOD, create_skin


@pytest.mark.parametrize(
    ("before", "after", "expected_obstacle"),
    [
        ({}, {}, None),
        ({"eye_distance": 200}, {"eye_distance": 900}, None),
        ({"eye_distance": 90}, {"eye_distance": 900}, "resolution"),
        ({}, {"flags": ("smile",)}, "quality"),
        ({"flags": ("blur",)}, {}, "quality"),
        ({}, {"method": replace(METHOD, version=3)}, "other_method"),
        ({}, {"method": replace(METHOD, name="paper")}, "other_method"),
        ({}, {"method": replace(METHOD, sensitivity=0.7)}, "other_method"),
        ({"method": None}, {}, "other_method"),
        ({"method": None}, {"method": None}, "unknown_method"),
        ({"eye_distance": None}, {"eye_distance": None}, "close_up"),
    ],
)
def test_obstacle_is_identified(before, after, expected_obstacle):
    assert find_obstacle(create_skin(**before), create_skin(**after)) == expected_obstacle


@pytest.mark.parametrize(("length", "expected_verdict"), [(1.02, "within"), (9.0, "exceeds")])
def test_change_is_rated_against_the_repeatability_in_both_directions(length, expected_verdict):
    skins = create_skin(), create_skin(wrinkle_length=length)
    for before, after in (skins, skins[::-1]):
        verdicts = {name: change.verdict for name, change in compare_totals(before, after, "wrinkle_length").items()}
        assert verdicts == {"forehead": expected_verdict, "cheek_r": "within", WHOLE_FACE: expected_verdict}


def test_region_that_hair_covers_is_left_out_of_the_whole_face():
    changes = compare_totals(create_skin(wrinkle_length=9.0), create_skin(forehead_area=0.4), "wrinkle_length")
    assert (changes["forehead"].verdict, changes[WHOLE_FACE]) == ("other_area", (0.5, 0.5, "within"))


def test_no_change_is_rated_for_settings_without_a_measured_repeatability():
    skins = [create_skin(wrinkle_length=length, method=replace(METHOD, name="paper")) for length in (1.0, 9.0)]
    assert {change.verdict for change in compare_totals(*skins, "wrinkle_length").values()} == {"unmeasured"}


def test_lesions_are_matched_across_framings_and_only_on_skin_that_both_show():
    before = create_skin([0.5 + 0.5j, -0.5 + 0.5j, 1.3 + 0j])
    after = create_skin([0j, 0.3 - 0.7j, 0.51 + 0.5j], transform=SimilarityTransform(100 + 500j, 260 * np.exp(0.4j)))
    changes = compare_lesions(before, after, has_lasting_ids=False)
    assert changes._asdict() == {"healed": [1], "unexamined_before": [2], "new": [1], "unexamined_after": [0]}


def test_lesions_of_a_video_are_matched_by_id():
    changes = compare_lesions(create_skin([0.5j]), create_skin([0.7j, -0.5j]), has_lasting_ids=True)
    assert (changes.healed, changes.new) == ([], [1])


def test_lesions_are_not_healed_by_an_analysis_that_did_not_run():
    assert compare_lesions(create_skin([0.5j]), replace(create_skin(), acne_status="no_colour"), False) is None
