"""Whole faces: input validation, partial faces, mirroring, image quality and the legend."""

import cv2
import numpy as np
import pytest

import facestream
from facestream.config import SkinOptions
from facestream.render.skin import list_legend_entries
from facestream.skin import photo_faces
from facestream.skin.analysis import analyse_photo_faces
from facestream.skin.regions import REGION_LABELS
from facestream.skin.stacking import stack_patches
from facestream.skin.wrinkles.measure import split_by_region
from tests.scenes import load_portrait
from tests.synthetic_skin import convert_to_uint8, create_marked_face, create_plain_skin


def test_face_is_searched_unless_close_up_is_set():
    assert facestream.analyse_skin(create_marked_face()).eye_distance == pytest.approx(150, rel=0.1)
    assert list(facestream.analyse_skin(create_marked_face(), close_up=True).regions) == ["crop"]


def test_list_of_faces_and_face_of_another_image_size_are_refused():
    faces = facestream.Tracker().update(create_marked_face())
    with pytest.raises(TypeError, match="one Face, got list"):
        facestream.analyse_skin(create_marked_face(), faces)
    for scale in (0.5, 2):
        with pytest.raises(ValueError, match="same size"):
            facestream.analyse_skin(cv2.resize(create_marked_face(), None, fx=scale, fy=scale), faces[0])


def test_mirroring_swaps_the_sides():
    skin = facestream.analyse_skin(create_marked_face()[:, ::-1], wrinkles=False)
    assert sorted((lesion.region, lesion.kind) for lesion in skin.lesions) == [
        ("cheek_l", "inflammatory"),
        ("cheek_r", "hyperpigmentation"),
    ]


def test_photo_without_a_face_is_analysed_only_if_it_shows_skin():
    cheek = cv2.resize(create_marked_face()[370:450, 170:250], (320, 320), interpolation=cv2.INTER_CUBIC)
    (skin,) = analyse_photo_faces(cheek, SkinOptions(), 1)
    assert (skin.acne_status, list(skin.regions)) == ("ok", ["crop"])
    assert analyse_photo_faces(cheek[..., ::-1].copy(), SkinOptions(), 1)[0].acne_status == "no_face"


@pytest.mark.parametrize(
    ("flag", "degrade"),
    [
        ("blur", lambda image: cv2.GaussianBlur(image, (0, 0), 3)),
        ("underexposed", lambda image: image // 6),
        ("overexposed", lambda image: convert_to_uint8(image * 1.5)),
        ("harsh_light", lambda image: convert_to_uint8(image * np.interp(range(560), (230, 330), (0.2, 1))[:, None])),
    ],
)
def test_degraded_image_is_flagged(flag, degrade):
    enlarged = create_marked_face()
    sharpened = cv2.addWeighted(enlarged, 1.7, cv2.GaussianBlur(enlarged, (0, 0), 2), -0.7, 0)
    before, after = (
        facestream.analyse_skin(image, wrinkles=False).quality for image in (sharpened, degrade(sharpened))
    )
    assert flag in set(after.flags) - set(before.flags)


def test_legend_gives_totals_and_is_optional():
    skin = facestream.analyse_skin(create_marked_face(), wrinkles=False)
    assert [text for _, text in list_legend_entries([skin])[:3]] == ["Inflamed: 1", "Pigmented: 1", "Examined skin"]
    for legend in (True, False):
        corner = facestream.draw_skin(create_marked_face(), skin, legend=legend)[-20:, :20]
        assert (corner != create_marked_face()[-20:, :20]).any() == legend
    assert list_legend_entries([facestream.analyse_skin(load_portrait())]) == []


def test_wrinkle_is_split_between_regions_except_for_a_short_part():
    regions = np.full((5, 101), REGION_LABELS["forehead"], np.uint8)
    regions[:, 40:], regions[:, 90:] = REGION_LABELS["between_brows"], REGION_LABELS["nose"]
    parts = split_by_region(np.arange(0, 101, 10) + 2j, regions)
    assert [(name, points[0].real, points[-1].real) for name, points in parts] == [
        ("forehead", 0, 40),
        ("between_brows", 40, 100),
    ]


def test_stacking_reduces_noise_and_ignores_an_occluder():
    rng, clean = np.random.default_rng(0), create_plain_skin()
    patches = [convert_to_uint8(np.roll(clean, shift, 1) + rng.normal(0, 3, clean.shape)) for shift in (0, 1, -1, 2)]
    patches[1][40:80, 100:160] = 0
    errors = (stack_patches(patches[0], patches[1:]) - clean)[8:-8, 8:-8]
    assert errors.std() < 2.2
    assert abs(errors[32:72, 92:152].mean()) < 1


@pytest.mark.parametrize("name", ["child_00321.jpg", "lined_581.jpg"], ids=["mask", "beard"])
def test_face_with_a_hidden_jaw_is_analysed(data_directory, name):
    (skin,) = facestream.analyse_photo(data_directory / "portraits" / name)
    assert (skin.wrinkle_status, skin.eye_distance) == ("ok", pytest.approx(195, rel=0.1))


def test_second_search_gives_the_same_face_as_the_tracker(monkeypatch):
    (expected,) = facestream.Tracker().update(create_marked_face())
    monkeypatch.setattr(photo_faces.Tracker, "update", lambda *_: [])
    (face,) = photo_faces.detect_photo_faces(create_marked_face(), 1)
    np.testing.assert_allclose(face.landmarks, expected.landmarks, atol=4)
    assert photo_faces.detect_photo_faces(convert_to_uint8(create_plain_skin((400, 400))), 1) == []
