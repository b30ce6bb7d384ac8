"""Tests of `facestream skin` on directories and on several cores."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.skin_records import save_photo
from tests.synthetic_skin import create_marked_face

BLANK_IMAGE = np.zeros((32, 32, 3), np.uint8)


def read_image_paths(path):
    return [Path(name).as_posix() for name in read_key(path, "image")]


def read_key(path, key):
    return [json.loads(line).get(key) for line in Path(path).read_text().splitlines()]


@pytest.fixture
def photo_directory(working_directory):
    Path("photos/older").mkdir(parents=True)
    return Path("photos")


def test_directory_gives_its_photos_in_natural_order_with_their_dates(run_command, photo_directory):
    save_photo("photos/week10.JPG", BLANK_IMAGE, DateTimeOriginal="2026:03:14 08:30:05")
    for name in ("Week9.png", "older/week1.png", "week9.skin.jpg", "week9.melanin.png"):
        save_photo(photo_directory / name, BLANK_IMAGE)
    for name in ("._week10.JPG", "notes.txt", "clip.mp4"):
        (photo_directory / name).write_text("not a photo")
    assert run_command("skin", "photos", "photos/older/week1.png", "--json", "a.jsonl").exit_code == 0
    assert read_image_paths("a.jsonl") == ["photos/Week9.png", "photos/week10.JPG", "photos/older/week1.png"]
    assert read_key("a.jsonl", "taken_at") == [None, "2026-03-14T08:30:05", None]


def test_outputs_of_any_name_are_not_inputs(run_command, photo_directory):
    cv2.imwrite("photos/me.png", create_marked_face()[250:400, 200:350])
    run_command("skin", "photos/me.png", "--crop", "-o", "photos/result.webp")
    for _ in range(2):
        options = "--crop", "--maps", "-o", "marked.png", "--json", "a.jsonl", "--out-dir", "photos", "--overwrite"
        assert run_command("skin", "photos", *options).exit_code == 0
        assert read_image_paths("photos/a.jsonl") == ["photos/me.png"]
    assert all((photo_directory / name).is_file() for name in ("result.webp", "me.marked.png", "me.melanin.png"))


def test_directory_without_photos_is_an_error(run_command, photo_directory):
    completed = run_command("skin", "photos", "--out-dir", "out")
    assert (completed.exit_code, "photos: has no photos" in completed.stderr) == (1, True)
    assert not Path("out").exists()


def test_outputs_and_messages_are_the_same_for_any_number_of_processes(run_command, photo_directory):
    for index in range(3):
        cv2.imwrite(f"photos/{2 * index}.jpg", create_marked_face()[10 * index :])
    cv2.imwrite("photos/3.png", BLANK_IMAGE)
    Path("photos/1.jpg").write_text("damaged")
    outcomes = []
    for process_count in (1, 3):
        completed = run_command("skin", "photos", "--out-dir", "out", "--maps", "--jobs", process_count)
        files = {path.name: path.read_bytes() for path in Path("out").rename(f"out{process_count}").iterdir()}
        outcomes.append((completed.exit_code, completed.stdout, completed.stderr, files))
    assert outcomes[0] == outcomes[1]
    assert (outcomes[0][0], len(outcomes[0][3])) == (1, 11)
    assert read_image_paths("out3/skin.jsonl") == ["photos/0.jpg", "photos/2.jpg", "photos/3.png", "photos/4.jpg"]
