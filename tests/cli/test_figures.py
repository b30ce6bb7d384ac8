from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

from tests import clips
from tests.heads import create_face, write_track

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def draw_figure(run_track, working_directory):
    """Frame n has the brightness 20 n."""
    write_track("in.csv", [[create_face(shift=5 * index)] for index in range(5)])
    clips.write_clip(working_directory / "clip.mp4", [np.full((288, 352, 3), 20 * n, np.uint8) for n in range(5)])
    return lambda *options: run_track("clip.mp4", "--replay", "in.csv", "--layers", "contour", *options)


def test_numbered_images_have_the_frames_colour_and_width(draw_figure):
    draw_figure("-o", "frame%04d.png", "--frames", "0,3-4", "--color", "red", "--line-width", 6, "--scale", 2)
    paths = sorted(Path().glob("frame*"))
    assert [path.name for path in paths] == ["frame0000.png", "frame0003.png", "frame0004.png"]
    images = np.array([cv2.imread(str(path)) for path in paths])
    np.testing.assert_allclose(images[:, 0, 0, 0], [0, 60, 80], atol=6)
    assert images.shape == (3, 576, 704, 3)
    assert images[0, :, 352].sum(axis=0) / 255 == pytest.approx([0, 0, 6], abs=0.3)


def test_existing_image_of_a_sequence_needs_overwrite(draw_figure):
    Path("f3.png").write_text("existing content")
    assert "f3.png: exists" in draw_figure("-o", "f%d.png").stderr
    assert draw_figure("-o", "f%d.png", "--frames", 1).exit_code == 0
    assert Path("f3.png").read_text() == "existing content"
    assert draw_figure("-o", "f%d.png", "--overwrite").exit_code == 0
    assert sorted(path.name for path in Path().glob("f*")) == [f"f{index}.png" for index in range(5)]


def test_svg_has_a_panel_for_each_frame_with_the_contour_as_a_path(draw_figure):
    draw_figure("-o", "figure.svg", "--frames", "1,4", "--color", "#ff8000", "--line-width", 1.5)
    for panel, index in zip(ElementTree.parse("figure.svg").getroot(), (1, 4), strict=True):
        path = panel.find(f"{SVG}path[@stroke='#ff8000']")
        points = np.array([pair.split(",") for pair in path.get("d")[1:].split()], float)
        np.testing.assert_allclose(points - 0.5, create_face(shift=5 * index).contour.points(), atol=0.02)
        assert float(path.get("stroke-width")) == 1.5
        assert panel.find(f"{SVG}image") is not None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o a.svg --frames 1,9", "frame 9 of --frames is not among"),
        ("-o a.png --frames 1-2", "holds at most 1"),
        ("-o a.mp4 --frames 1", "--frames requires"),
        ("-o a.png --frames 3-1", "not a list of frame numbers"),
        ("-o a.png --color bright", "not a colour"),
    ],
)
def test_invalid_figure_options_write_nothing(draw_figure, options, message):
    assert message in draw_figure(*options.split()).stderr
    assert not list(Path().glob("a.*"))


def test_run_that_ends_before_the_frame_leaves_no_figure(run_track, working_directory):
    source = clips.write_clip(working_directory / "clip.y4m", clips.render_frames()[:3], codec="rawvideo")
    source.write_bytes(source.read_bytes()[:-1000])
    assert run_track(source, "-o", "a.png", "--frames", 2).exit_code == 1
    assert list(working_directory.iterdir()) == [source]
