"""Region totals, `sensitivity` and `method`, against synthetic skin with known wrinkles and lesions."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

import facestream
from facestream.geometry import SimilarityTransform
from tests.synthetic_skin import add_groove, add_lesions, convert_to_uint8, create_marked_face, create_plain_skin
from tools.synthetic_video import warp_image


def analyse_close_up(intensities, **options):
    return facestream.analyse_skin(convert_to_uint8(intensities), **options)


def add_horizontal_grooves(depths):
    """Return skin with one groove of 220 pixels for each of `depths`, at y = 30, 70 and 110."""
    intensities = create_plain_skin()
    for index, depth in enumerate(depths):
        y = 30 + 40 * index
        intensities = add_groove(intensities, complex(40, y), complex(260, y), depth=depth)
    return intensities


def analyse_face(image):
    return facestream.analyse_skin(image, facestream.Tracker().update(image)[0], wrinkles=False)


def test_wrinkle_contrast_is_mean_weighted_by_length():
    intensities = add_groove(create_plain_skin(), 30 + 40j, 270 + 40j, width=3, depth=0.05)
    intensities = add_groove(intensities, 110 + 100j, 190 + 100j, width=3, depth=0.15)
    skin = analyse_close_up(intensities)
    # A groove of optical density d is darker by 1 - exp(-d): 0.05 over 240 pixels, and 0.14 over 80.
    faint, deep = sorted(wrinkle.contrast for wrinkle in skin.wrinkles)
    assert [faint, deep] == pytest.approx([0.05, 0.14], abs=0.025)
    assert skin.regions["crop"].wrinkle_count == 2
    assert skin.regions["crop"].wrinkle_contrast == pytest.approx(0.75 * faint + 0.25 * deep, abs=0.005)


def test_totals_are_zero_on_clear_skin_and_none_for_disabled_analysis():
    without_acne = analyse_close_up(create_plain_skin(), acne=False).regions["crop"]
    without_wrinkles = analyse_close_up(create_plain_skin(), wrinkles=False).regions["crop"]
    assert (without_acne.wrinkle_contrast, without_acne.lesion_area) == (0, None)
    assert (without_wrinkles.wrinkle_contrast, without_wrinkles.lesion_area) == (None, 0)


@pytest.mark.parametrize("radius", [5, 8])
def test_lesion_area_sums_both_kinds_in_square_pixels(radius):
    lesions = {60 + 60j: "inflammatory", 150 + 80j: "inflammatory", 240 + 60j: "hyperpigmentation"}
    intensities = add_lesions(create_plain_skin(), lesions, radius)
    totals = analyse_close_up(intensities, wrinkles=False).regions["crop"]
    assert (totals.inflammatory, totals.hyperpigmentation) == (2, 1)
    # The edge is gradual: the true area is bounded by the contours at 50% and 15% of the peak density of about 0.3.
    density = np.log(create_plain_skin() / intensities)[..., 1]
    assert np.count_nonzero(density > 0.15) < totals.lesion_area < np.count_nonzero(density > 0.045)


@pytest.mark.parametrize("shape", [(140, 300), (200, 1400)], ids=["original scale", "downscaled"])
def test_skin_area_of_close_up_is_its_pixel_count(shape):
    totals = analyse_close_up(create_plain_skin(shape), wrinkles=False).regions["crop"]
    assert totals.skin_area == pytest.approx(shape[0] * shape[1], rel=0.025)


def test_face_areas_are_invariant_to_image_scale():
    original = analyse_face(create_marked_face())
    enlarged = analyse_face(warp_image(create_marked_face(), SimilarityTransform(0, 2), (1120, 1280)))
    for name in ("forehead", "cheek_r", "cheek_l"):
        assert enlarged.regions[name].skin_area == pytest.approx(original.regions[name].skin_area, rel=0.1)
    for skin, radius in ((original, 4.5), (enlarged, 9)):  # in pixels; the lesion's density is halved there
        assert skin.regions["cheek_r"].lesion_area == pytest.approx(np.pi * (radius / skin.eye_distance) ** 2, rel=0.6)


def test_skin_area_excludes_occluded_skin():
    face = facestream.Tracker().update(create_marked_face())[0]
    occluded = create_marked_face().copy()
    occluded[205:245, 273:333] = 200, 60, 20  # 40 x 60 pixels of blue on the forehead
    before, after = (facestream.analyse_skin(image, face, wrinkles=False) for image in (create_marked_face(), occluded))
    lost_area = before.regions["forehead"].skin_area - after.regions["forehead"].skin_area
    assert lost_area * before.eye_distance**2 == pytest.approx(40 * 60, rel=0.2)


def test_sensitivity_adds_faint_wrinkles():
    intensities = add_horizontal_grooves([0.1, 0.01])
    rows = {
        sensitivity: {
            round(wrinkle.points[:, 1].mean(), -1)
            for wrinkle in analyse_close_up(intensities, acne=False, sensitivity=sensitivity).wrinkles
        }
        for sensitivity in (0, 1)
    }
    assert rows == {0: {30}, 1: {30, 70}}


def test_sensitivity_adds_faint_lesions():
    strong = add_lesions(create_plain_skin(), {80 + 70j: "inflammatory"})
    faint = add_lesions(create_plain_skin(), {220 + 70j: "inflammatory"}) / create_plain_skin()
    columns = {
        sensitivity: sorted(
            lesion.x
            for lesion in analyse_close_up(strong * faint**0.3, wrinkles=False, sensitivity=sensitivity).lesions
        )
        for sensitivity in (0, 1)
    }
    assert columns == {0: pytest.approx([80], abs=3), 1: pytest.approx([80, 220], abs=3)}


@pytest.mark.parametrize(
    ("options", "message"),
    [({"sensitivity": 1.5}, r"sensitivity.*1\.5"), ({"method": "hessian"}, r"method.*hessian")],
)
def test_invalid_option_is_named_with_its_value(options, message):
    with pytest.raises(ValueError, match=message):
        analyse_close_up(create_plain_skin(), **options)


def measure_wrinkle_length(command, intensities, *options):
    cv2.imwrite("skin.png", convert_to_uint8(intensities))
    result = command("skin", "skin.png", "--crop", "--wrinkles", "--json", "skin.jsonl", "--overwrite", *options)
    assert result.exit_code == 0
    return json.loads(Path("skin.jsonl").read_text())["regions"]["crop"]["wrinkle_length"]


def test_sensitivity_option_adds_faint_wrinkle(run_command):
    intensities = add_horizontal_grooves([0.1, 0.01])
    lengths = [measure_wrinkle_length(run_command, intensities, "--sensitivity", value) for value in (0, 1)]
    assert lengths == pytest.approx([220, 440], rel=0.2)


def test_skin_method_option_selects_paper_filter_which_also_detects_hair(run_command):
    intensities = cv2.line(convert_to_uint8(create_plain_skin()), (40, 60), (260, 80), (30, 35, 45), 1, cv2.LINE_AA)
    assert measure_wrinkle_length(run_command, intensities) == 0
    assert measure_wrinkle_length(run_command, intensities, "--skin-method", "paper") > 150
