"""Tests of `facestream report` on skin results, most of them in Chromium."""

import base64
import json
import re
import shutil
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
import pytest

from facestream.geometry import SimilarityTransform
from facestream.report.skin.page import MAX_DETAILED_COUNT
from facestream.results.skin import Skin
from tests import clips
from tests.scenes import REPOSITORY_ROOT
from tests.skin_records import FACE_TRANSFORM, IMAGE_SIZE, METHOD, create_skin, save_photo, write_records

NAME_WITH_MARKUP = "<img src=x onerror=alert(1)>{script}<!--<script>"
LASTING_LESION = 0.5 + 0.5j
ROTATED_TRANSFORM = SimilarityTransform(290 + 340j, 170 * np.exp(0.3j))


def draw_lesion(transform):
    image, centre = np.full((*IMAGE_SIZE[::-1], 3), 40, np.uint8), transform.transform_points(LASTING_LESION)
    return cv2.circle(image, (round(centre.real), round(centre.imag)), 6, (255, 255, 255), -1)


def read_pictures(page_path):
    texts = re.findall(r"data:image/jpeg;base64,([^\"]+)", Path(page_path).read_text("utf-8"))
    return [cv2.imdecode(np.frombuffer(base64.b64decode(text), np.uint8), cv2.IMREAD_GRAYSCALE) for text in texts]


def locate_lesion(picture):
    return np.mean(np.nonzero(picture > 150), axis=1)[::-1]


@pytest.fixture
def photo_results(working_directory):
    """Write photos of March, April (blurred) and May, out of order, and their results."""
    for name in ("photos", "results"):
        Path(name).mkdir()
    photos = [
        ("a", 5, ROTATED_TRANSFORM, {"centres": [LASTING_LESION, -0.5j, -0.7j], "wrinkle_length": 9.0}),
        (NAME_WITH_MARKUP, 3, FACE_TRANSFORM, {"centres": [-0.5 + 0.5j, LASTING_LESION]}),
        ("c", 4, FACE_TRANSFORM, {"flags": ("blur",), "wrinkle_length": 0.0}),
    ]
    records = [(Skin("no_face", "no_face"), {"image": f"{NAME_WITH_MARKUP}.png", "face_id": None})]
    for name, month, transform, options in photos:
        save_photo(f"photos/{name}.jpg", draw_lesion(transform), DateTimeOriginal=f"2026:0{month}:01 00:00:00")
        keys = {"image": f"photos/{name}.jpg", "taken_at": datetime(2026, month, 1)}
        records.append((create_skin(transform=transform, **options), keys))
    write_records("results/skin.jsonl", records)
    return working_directory / "results/skin.jsonl"


@pytest.fixture
def open_report(run_command, working_directory, browser):
    def open_page(json_path):
        completed = run_command("report", json_path, "-o", "page.html")
        assert completed.exit_code == 0, completed.stderr
        browser.goto((working_directory / "page.html").as_uri())
        return browser

    return open_page


def test_page_compares_aligned_photos_in_order_of_date(photo_results, open_report):
    page = open_report(photo_results)
    assert page.locator("#before option").all_text_contents() == [
        f"2026-03-01 00:00 · {NAME_WITH_MARKUP}.jpg",
        "2026-04-01 00:00 · c.jpg",
        "2026-05-01 00:00 · a.jpg",
    ]
    assert f"{NAME_WITH_MARKUP}.png" in page.inner_text("#unanalysed")
    assert "2 new, 1 healed, 1 in both" in page.inner_text("#lesion-changes")
    assert (page.locator("#before rect.healed").count(), page.locator("#after rect.new").count()) == (1, 2)
    assert page.locator("#changes .exceeds").all_inner_texts() == ["1.50 → 9.50", "1.00 → 9.00"]
    points = page.locator("#charts [aria-label=forehead] circle").all()
    assert [point.get_attribute("class").split()[0] for point in points] == ["baseline", "incomparable", "exceeds"]
    mark = page.locator("#after circle").first
    expected_position = [float(mark.get_attribute(name)) for name in ("cx", "cy")]
    assert list(map(locate_lesion, read_pictures("page.html"))) == [pytest.approx(expected_position, abs=1.5)] * 3

    points[1].click()
    assert ("cannot be compared" in page.inner_text("#verdict"), page.inner_text("#after figcaption")) == (
        True,
        "blurred",
    )
    assert page.locator("#changes .exceeds, rect.healed, rect.new").count() == 0


def test_change_of_method_is_not_a_change_of_skin(open_report):
    changed_skin = create_skin([0.5j], wrinkle_length=9.0, method=replace(METHOD, sensitivity=0.9))
    write_records("skin.jsonl", [(create_skin(), {"image": "a.jpg"}), (changed_skin, {"image": "b.jpg"})])
    page = open_report("skin.jsonl")
    assert "different methods" in page.inner_text("#verdict")
    assert page.locator("#changes .exceeds, #charts .exceeds, rect.new").count() == 0
    chart = page.locator("#charts [aria-label=forehead]")
    assert chart.locator(".method-change").count() == 1
    assert [curve.evaluate("curve => curve.points.length") for curve in chart.locator("polyline").all()] == [1, 1]


def test_file_of_release_0_1_0_has_totals_alone(open_report):
    page = open_report(REPOSITORY_ROOT / "tests/formats/releases/0.1.0/portrait.jsonl")
    assert page.locator("#samples td:first-child").all_inner_texts() == ["0.0 s", "1.8 s", "3.9 s"]
    assert page.locator("#charts [aria-label=forehead] circle.unmeasured").count() == 3
    assert not page.is_visible("#before svg")


def test_long_file_gives_a_bounded_page_with_each_face_apart(open_report):
    skins = create_skin([0.5j]), create_skin(wrinkle_length=4.0)
    keyframes = [{"frame": 50 * n, "time_s": 2.0 * n, "face_id": face_id} for n in range(700) for face_id in (0, 1)]
    write_records("skin.jsonl", [(skins[keys["face_id"]], keys) for keys in keyframes])
    page = open_report("skin.jsonl")
    assert Path("page.html").stat().st_size < 400_000
    assert page.locator("#series option").all_text_contents() == ["Face 0: 700 keyframes", "Face 1: 700 keyframes"]
    assert page.locator("#before option").count() == MAX_DETAILED_COUNT // 2
    page.select_option("#series", index=1)
    assert set(page.locator("#samples td:nth-child(3)").all_text_contents()) == {"4.50"}


def test_photos_are_found_from_any_directory_unless_gone_or_replaced(photo_results, run_command, monkeypatch):
    def count_pictures(*options):
        assert run_command("report", photo_results, "--overwrite", *options).exit_code == 0
        return len(read_pictures("skin.html"))

    save_photo("photos/c.jpg", draw_lesion(FACE_TRANSFORM), DateTimeOriginal="2027:01:01 00:00:00")
    monkeypatch.chdir("results")
    assert count_pictures() == 2
    shutil.move("../photos", "../archive")
    assert (count_pictures(), count_pictures("--source", "../archive")) == (0, 2)


def test_page_does_not_depend_on_key_order_or_line_endings(photo_results, run_command):
    run_command("report", photo_results, "-o", "original.html")
    lines = [json.dumps(json.loads(line), sort_keys=True) for line in photo_results.read_text().splitlines()]
    photo_results.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    run_command("report", photo_results, "-o", "rewritten.html")
    assert Path("rewritten.html").read_bytes() == Path("original.html").read_bytes()


def test_keyframes_come_from_the_video_in_source(run_command, working_directory):
    transforms = FACE_TRANSFORM, ROTATED_TRANSFORM
    clips.write_clip(working_directory / "clip.mp4", list(map(draw_lesion, transforms)))
    clips.write_clip(working_directory / "other.mp4")
    records = [(create_skin(transform=transforms[n]), {"frame": n, "time_s": n / 25}) for n in (0, 1)]
    write_records("clip.json", records)
    assert "frame size differs" in run_command("report", "clip.json", "--source", "other.mp4").stderr
    assert run_command("report", "clip.json", "--source", "clip.mp4").exit_code == 0
    first_position, second_position = map(locate_lesion, read_pictures("clip.html"))
    assert first_position == pytest.approx(second_position, abs=1.5)


@pytest.mark.parametrize(
    ("edit_text", "options", "expected_message"),
    [
        (lambda _: "", [], "has no skin results"),
        (lambda text: text[:-40], [], "line 4: is not a skin result"),
        (lambda text: text.replace('"wrinkle_count": 3', f'"wrinkle_count": {10**400}'), [], "out of range"),
        (str, ["--stats", "times.csv"], "--stats requires a track CSV"),
        (str, ["--source", "absent"], "absent: is not a directory"),
        (str, ["-o", "photos/a.jpg", "--overwrite"], "is never overwritten"),
    ],
)
def test_invalid_input_gets_one_line(photo_results, run_command, edit_text, options, expected_message):
    photo_results.write_text(edit_text(photo_results.read_text()))
    completed = run_command("report", photo_results, *options)
    assert (completed.exit_code, completed.stderr.count("\n")) == (1, 1)
    assert expected_message in completed.stderr
    assert not list(Path().glob("skin.html*"))
