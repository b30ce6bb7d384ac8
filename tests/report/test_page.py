"""Tests of the HTML report in Chromium."""

import numpy as np
import pytest

import facestream
from tests import clips
from tests.scenes import compute_curve_distance, create_background, create_face_transform, paste_head

CSV_NAME_WITH_MARKUP = "<img src=x onerror=alert(1)>{script}<!--<script>.csv"


@pytest.mark.parametrize("video", ["clip.mp4", "clip.h264"], ids=["seeking", "decoding all"])
def test_report_shows_track_and_values_at_cursor(run_command, working_directory, browser, video):
    other_shot = paste_head(create_background(seed=2), create_face_transform(270 + 190j, 26))
    clips.write_clip(
        working_directory / video,
        [*clips.render_frames(), *[other_shot] * 4, *[create_background()] * 3, *clips.render_frames()[:6]],
    )
    run_command("track", video, "--csv", CSV_NAME_WITH_MARKUP, "--stats", "stats.csv")
    assert (
        run_command(
            "report", CSV_NAME_WITH_MARKUP, "-o", "page.html", "--stats", "stats.csv", "--source", video
        ).exit_code
        == 0
    )
    browser.goto((working_directory / "page.html").as_uri())
    assert browser.inner_text("h1") == browser.title() == CSV_NAME_WITH_MARKUP
    assert all(text in browser.inner_text("#summary") for text in ("25 frames", "88.0% with a face", "1 gap", "1 cut"))
    assert f"{video} · 352x288 at " in browser.inner_text("#summary")
    assert "contour" in browser.inner_text("#timing")

    results = list(facestream.read_csv(working_directory / CSV_NAME_WITH_MARKUP))
    box = browser.locator("#plots").bounding_box()
    captions = browser.locator("#low-confidence button").all_inner_texts()
    assert float(captions[0].split()[-1]) == pytest.approx(
        min(f.confidence for r in results for f in r.faces), abs=0.006
    )
    assert browser.evaluate("[...document.images].every(image => image.naturalWidth == 200)")

    def hover_over_frame(frame):
        browser.mouse.move(box["x"] + 120 + (box["width"] - 120) * frame / 24, box["y"] + 30)
        return browser.inner_text("#values").split(), browser.locator("#contour").screenshot()

    (values, first), (_, second), (empty, _) = hover_over_frame(6), hover_over_frame(13), hover_over_frame(17)
    assert (values[1], empty[1], empty[6]) == ("6", "17", "none")
    assert float(values[values.index("a_v") + 1]) == pytest.approx(results[6].faces[0].contour.parameters[1], abs=0.01)
    assert first != second
    assert (
        compute_curve_distance(results[6].faces[0].contour.points(), np.array(browser.evaluate("computeContour(6)")))
        < 0.05
    )

    hover_over_frame(4)
    browser.mouse.down()
    hover_over_frame(8)
    browser.mouse.up()
    assert hover_over_frame(18)[0][1] == "7"


def test_report_renders_track_without_faces(run_command, working_directory, browser):
    run_command("track", clips.write_clip(working_directory / "wall.mp4", [create_background()]), "--csv", "a.csv")
    run_command("report", "a.csv", "--source", "wall.mp4")
    browser.goto((working_directory / "a.html").as_uri())
    assert "0.0% with a face" in browser.inner_text("#summary")


def test_odd_sized_annotated_video_plays_in_browser(run_command, working_directory, browser):
    source = clips.write_clip(
        working_directory / "odd.mkv",
        [image[:287, :351] for image in clips.render_frames()],
        codec="ffv1",
        pixel_format="yuv444p10le",
    )
    run_command("track", source, "-o", "out.mp4")
    (working_directory / "player.html").write_text('<video src="out.mp4" muted autoplay></video>')
    browser.goto((working_directory / "player.html").as_uri())
    browser.wait_for_function("document.querySelector('video').ended")
    assert browser.eval_on_selector("video", "video => [video.videoWidth, video.videoHeight]") == [352, 288]
