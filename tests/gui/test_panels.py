from dataclasses import replace

import numpy as np
import pytest

import facestream
from facestream.gui.panels import MessageCanvas, draw_message, shorten_text
from facestream.gui.skin_panel import list_skin_lines
from facestream.render.canvas import Canvas, measure_text_width
from facestream.results.skin import ImageQuality, Lesion, Skin
from tests.scenes import load_portrait

LESION = Lesion(1.0, 1.0, "inflammatory", "chin", 0.01, np.zeros((3, 2)))
SKIN = Skin("ok", "ok", lesions=[LESION] * 2)
DARK_SKIN = replace(SKIN, quality=ImageQuality(1, 0.1, 0, 1, flags=("underexposed",)))
COUNTS = ["Wrinkles: 0", "Inflamed: 2", "Pigmented: 0"]


@pytest.mark.parametrize(
    ("eye_distance", "yaw", "skin", "live", "expected_lines"),
    [
        (100, 0, None, True, ["Analysing skin"]),
        (100, 0, Skin("too_small", "too_small"), True, ["Analysing skin"]),
        (100, 0, SKIN, True, COUNTS),
        (100, 0, Skin("ok", "not_run"), True, COUNTS[:1]),
        (100, 0, Skin("ok", "no_colour"), True, [COUNTS[0], "Acne needs colour"]),
        (60, 0, None, True, ["Move closer"]),
        (60, 0, None, False, ["Face too small"]),
        (100, 40, None, True, ["Face the camera"]),
        (100, 0, DARK_SKIN, True, [*COUNTS, "More light"]),
    ],
)
def test_skin_panel_gives_counts_or_their_obstacle(eye_distance, yaw, skin, live, expected_lines):
    face = replace(facestream.Tracker().update(load_portrait())[0], yaw=yaw, pitch=0, confidence=1)
    assert [text for text, _ in list_skin_lines(face, eye_distance, skin, live)] == expected_lines


def test_long_text_keeps_both_ends():
    assert shorten_text("a.mp4", 16, 200) == "a.mp4"
    shortened = shorten_text(f"first{'x' * 200}.mp4", 16, 200)
    assert (shortened[:5], shortened[-4:]) == ("first", ".mp4")
    assert 170 < measure_text_width(shortened, 16) <= 200


@pytest.mark.parametrize("size", [(480, 640), (20, 30)])
def test_message_without_kernels_equals_that_with_kernels(size):
    expected = np.random.default_rng(0).integers(0, 256, (*size, 4), np.uint8)
    actual, lines = expected.copy(), ["Waiting for the camera", "C next camera"]
    draw_message(Canvas.from_image(expected), lines, 0.5)
    draw_message(MessageCanvas(actual), lines, 0.5)
    np.testing.assert_allclose(actual, expected, atol=1)
