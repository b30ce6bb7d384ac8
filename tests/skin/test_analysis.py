import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import facestream
from facestream.geometry import SimilarityTransform
from facestream.skin.acne.chromophores import Chromophores
from facestream.skin.acne.find import find_lesions
from facestream.skin.patches import extract_patch
from tests import synthetic_skin
from tests.scenes import load_portrait
from tests.synthetic_skin import (
    FACE_TRANSFORM,
    add_groove,
    add_lesions,
    compute_distances_to_line,
    convert_to_uint8,
    create_marked_face,
    create_plain_skin,
)
from tools.synthetic_video import warp_image

LINE = 40 + 60j, 260 + 80j


def analyse_face(image, **options):
    return facestream.analyse_skin(image, facestream.Tracker().update(image)[0], **options)


def test_groove_is_detected_with_its_length_and_contrast():
    image = convert_to_uint8(add_groove(create_plain_skin(), *LINE))
    skin = facestream.analyse_skin(image)
    (wrinkle,) = skin.wrinkles
    assert compute_distances_to_line(wrinkle.points[1:-1], *LINE).max() < 3
    assert wrinkle.length == skin.regions["crop"].wrinkle_length == pytest.approx(221, rel=0.1)
    assert wrinkle.contrast == pytest.approx(0.14, abs=0.04)
    assert not skin.lesions
    np.testing.assert_array_equal(facestream.analyse_skin(image).wrinkles[0].points, wrinkle.points)


def test_paper_method_detects_sharp_groove():
    skin = facestream.analyse_skin(
        convert_to_uint8(add_groove(create_plain_skin(), *LINE, 0.8, 0.4)), method="paper", sensitivity=0
    )
    on_line = sum(item.length for item in skin.wrinkles if compute_distances_to_line(item.points, *LINE).max() < 3)
    assert on_line > 150


@pytest.mark.parametrize("distractor", ["nothing", "hair", "shadow", "blocks", "highlight"])
def test_distractors_are_not_detected(distractor):
    image = convert_to_uint8(create_plain_skin())
    match distractor:
        case "hair":
            for shift in (0, 9, 25):
                cv2.ellipse(image, (120 + shift, -20), (150, 90 + shift), 10, 20, 150, (30, 35, 45), 1, cv2.LINE_AA)
        case "shadow":
            image = convert_to_uint8(image * (0.8 + 0.2 * np.tanh(np.arange(-70, 70) / 2))[:, None, None])
        case "blocks":
            shaded = convert_to_uint8(image * np.linspace(0.6, 1.1, 140)[:, None, None])
            image = cv2.imdecode(cv2.imencode(".jpg", shaded, [cv2.IMWRITE_JPEG_QUALITY, 50])[1], cv2.IMREAD_COLOR)
        case "highlight":
            image = cv2.GaussianBlur(cv2.circle(image, (150, 70), 6, (250, 250, 255), -1), (0, 0), 0.8)
    skin = facestream.analyse_skin(image)
    assert (skin.wrinkle_status, skin.acne_status, skin.wrinkles, skin.lesions) == ("ok", "ok", [], [])


@pytest.mark.parametrize("method", ["default", "paper"])
def test_lesion_position_area_and_kind(method):
    lesions = {80 + 60j: "inflammatory", 210 + 84j: "hyperpigmentation"}
    detected = facestream.analyse_skin(
        convert_to_uint8(add_lesions(create_plain_skin(), lesions)), wrinkles=False, method=method
    ).lesions
    assert len(detected) == 2
    for lesion, (centre, kind) in zip(sorted(detected, key=lambda item: item.x), lesions.items(), strict=True):
        assert (lesion.kind, lesion.region) == (kind, "crop")
        assert abs(complex(lesion.x, lesion.y) - centre) < 2
        assert 0.5 < lesion.area / (np.pi * 6**2) < 2.5
        assert cv2.contourArea(np.float32(lesion.outline)) == pytest.approx(lesion.area, rel=0.25)


def test_shape_test_accepts_ring_and_rejects_arc():
    redness = np.zeros((60, 100), np.float32)
    cv2.circle(redness, (20, 30), 5, 1, 3)
    cv2.ellipse(redness, (70, 30), (15, 15), 0, 0, 200, 1, 3)
    lesions = find_lesions(None, Chromophores(0 * redness, redness), np.ones(redness.shape, bool), "paper")
    assert [position.centre for position in lesions] == [pytest.approx(20 + 30j, abs=0.5)]


@pytest.mark.parametrize(
    "transform",
    [SimilarityTransform(0, 1), SimilarityTransform(300 - 100j, 2.5 * np.exp(0.3j))],
    ids=["identity", "scaled and rotated"],
)
def test_regions_and_totals_are_invariant_to_scale_and_rotation(transform):
    skin = analyse_face(warp_image(create_marked_face(), transform, (1400, 1900)))
    to_image = transform.compose_with(FACE_TRANSFORM).transform_points
    start, end = map(to_image, synthetic_skin.FOREHEAD_LINE)
    line = [
        item for item in skin.wrinkles if compute_distances_to_line(item.points, start, end).max() < 3 * transform.scale
    ]
    assert {item.region for item in line} == {"forehead"}
    assert sum(item.length for item in line) == pytest.approx(abs(end - start) / (150 * transform.scale), rel=0.2)
    for position, kind, region in [
        (synthetic_skin.CHEEK_R, "inflammatory", "cheek_r"),
        (synthetic_skin.CHEEK_L, "hyperpigmentation", "cheek_l"),
    ]:
        (lesion,) = [
            item for item in skin.lesions if abs(complex(item.x, item.y) - to_image(position)) < 3 * transform.scale
        ]
        assert (lesion.kind, lesion.region, getattr(skin.regions[region], kind)) == (kind, region, 1)
    assert len(skin.lesions) == 2
    assert len(skin.regions) == 15


def test_status_gives_reason_for_missing_result():
    def get_statuses(skin):
        return skin.wrinkle_status, skin.acne_status

    assert get_statuses(analyse_face(load_portrait())) == ("too_small", "too_small")
    assert get_statuses(analyse_face(cv2.cvtColor(create_marked_face(), cv2.COLOR_BGR2GRAY))) == ("ok", "no_colour")
    assert get_statuses(analyse_face(create_marked_face(), wrinkles=False)) == ("not_run", "ok")
    assert get_statuses(facestream.analyse_skin(convert_to_uint8(create_plain_skin((5, 300))), acne=False)) == (
        "too_small",
        "not_run",
    )


@given(st.integers(1, 70), st.integers(1, 900), st.sampled_from(["default", "paper"]), st.booleans())
def test_close_up_of_any_shape_is_accepted(height, width, method, is_uniform):
    image = np.random.default_rng(0).integers(0, 256, (1, 1, 3) if is_uniform else (height, width, 3), np.uint8)
    skin = facestream.analyse_skin(np.broadcast_to(image, (height, width, 3)), method=method)
    assert (skin.wrinkle_status == "ok") == (min(height, width) >= 16)
    assert not (is_uniform and (skin.wrinkles or skin.lesions))


@given(st.floats(0.4, 7), st.floats(-3.1, 3.1))
def test_patch_is_extracted_at_its_transform(spacing, angle):
    y, x = np.indices((401, 503))
    image = np.uint8(255 * np.exp(-((x - 250) ** 2 + (y - 200) ** 2) / (2 * (3 * spacing) ** 2)))
    axis = spacing * np.exp(1j * angle)
    patch = extract_patch(image, SimilarityTransform(250 + 200j - axis * (14 + 17j), axis), (36, 30))
    assert np.average(x[:36, :30] + 1j * y[:36, :30], weights=patch) == pytest.approx(14 + 17j, abs=0.1)
