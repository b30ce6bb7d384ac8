import json

import cv2
import numpy as np
import pytest
from PIL import Image

import facestream
from tests.scenes import DEMO_CLIP, load_portrait


@pytest.mark.parametrize(("flags", "options"), [("--max-faces 2", {"max_faces": 2}), ("--crop", {"close_up": True})])
def test_results_equal_those_of_the_command(run_command, working_directory, flags, options):
    portrait = cv2.resize(load_portrait(), None, fx=1.6, fy=1.6)
    cv2.imwrite("a.jpg", np.hstack([portrait, portrait[:, ::-1]]))
    assert run_command("skin", "a.jpg", "--json", "a.jsonl", *flags.split()).exit_code == 0
    records = list(map(json.loads, (working_directory / "a.jsonl").read_text().splitlines()))
    documents = [skin.to_dict() for skin in facestream.analyse_photo(working_directory / "a.jpg", **options)]
    assert len(documents) == options.get("max_faces", 1)
    assert documents == [{key: record[key] for key in documents[0]} for record in records]


@pytest.mark.parametrize("name", ["a.png", "a.tga"])  # the second needs FFmpeg
def test_images_are_read_as_bgr(tmp_path, name):
    Image.fromarray(load_portrait()[..., ::-1]).save(tmp_path / name)
    assert np.array_equal(facestream.read_image(tmp_path / name), load_portrait())


def test_a_video_is_refused():
    with pytest.raises(facestream.InputError, match="is a video"):
        facestream.analyse_photo(DEMO_CLIP)
