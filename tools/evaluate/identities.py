"""Whether one id means one person, on scenes that are composed from clips of different people."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice, permutations
from pathlib import Path

import cv2
import numpy as np

import facestream
from facestream.geometry import SimilarityTransform
from tools.synthetic_video import warp_image
from tools.tables import print_table

CLIP_NAMES = (
    *("akiyo_cif.mp4", "carphone_qcif.mp4", "claire_qcif.mp4", "miss_am_qcif.mp4", "suzie_qcif.mp4", "silent_cif.mp4"),
    *(
        "talking_face.mp4",
        "head_turns.mp4",
        "portrait_720p.mp4",
        "phone_glasses.mp4",
        "low_light.mp4",
        "hand_on_face.mp4",
    ),
)
FRAME_RATE, FRAME_COUNT, TILE_SIZE, EYE_DISTANCE = 25, 100, 192, 34
Scene = Iterable[np.ndarray]


def load_person(path: Path) -> list[np.ndarray]:
    """Return grey tiles of a clip's first frames. Every person starts at the same position and size."""
    tiles, transform = [], None
    for result in islice(facestream.track(path, max_faces=1), FRAME_COUNT):
        if transform is None:
            frame = result.faces[0].contour.frame
            scale = EYE_DISTANCE * 1.1 / frame.eye_mouth_distance
            transform = SimilarityTransform(TILE_SIZE * (0.5 + 0.42j) - scale * frame.axes.origin, scale + 0j)
        grey = cv2.GaussianBlur(cv2.cvtColor(result.image, cv2.COLOR_BGR2GRAY), (0, 0), 0.35 / scale)
        tiles.append(warp_image(grey, transform, (TILE_SIZE, TILE_SIZE)))
    return tiles


def place_tile(tile: np.ndarray | None, column: int = 0) -> np.ndarray:
    """Return a frame of three tiles' width, so that a change of one tile is no scene cut."""
    frame = np.full((TILE_SIZE, 3 * TILE_SIZE), 30, np.uint8)
    if tile is not None:
        frame[:, column * TILE_SIZE : (column + 1) * TILE_SIZE] = tile
    return frame


def track_ids(frames: Scene, frame_rate: float = FRAME_RATE) -> list[list[int]]:
    tracker = facestream.Tracker()
    return [[face.id for face in tracker.update(frame, index / frame_rate)] for index, frame in enumerate(frames)]


def count_ids(frames: Scene, frame_rate: float = FRAME_RATE) -> int:
    return len({face_id for ids in track_ids(frames, frame_rate) for face_id in ids})


def dissolve_people(first: list[np.ndarray], second: list[np.ndarray], frame_count: int) -> Iterator[np.ndarray]:
    for index, weight in enumerate(np.r_[np.zeros(10), np.linspace(0, 1, frame_count), np.ones(15)]):
        yield place_tile(cv2.addWeighted(first[index], 1 - weight, second[index], weight, 0))


def is_new_id(ids_per_frame: list[list[int]]) -> bool:
    return bool(ids_per_frame[0] and ids_per_frame[-1]) and ids_per_frame[0] != ids_per_frame[-1]


def vary_gain(tiles: list[np.ndarray], compute_gain: Callable[[int], object]) -> Iterator[np.ndarray]:
    return (np.uint8(np.clip(tile * np.float32(compute_gain(index)), 0, 255)) for index, tile in enumerate(tiles))


ROWS = np.linspace(0, 1, TILE_SIZE)[:, None]
ABSENCE = [place_tile(None)] * 4 * FRAME_RATE

# Whether a scene of one person has one id, and whether the second of two people gets a new one.
ONE_PERSON_SCENES: dict[str, Callable[[list[np.ndarray]], bool]] = {
    "unchanged": lambda tiles: count_ids(tiles) == 1,
    "2 frames a second": lambda tiles: count_ids(tiles[::12], 2) == 1,
    "rolling bands of 20%": lambda tiles: (
        count_ids(vary_gain(tiles, lambda i: 1 + 0.2 * np.sin(14 * ROWS + 1.3 * i))) == 1
    ),
    "every second frame at 3% of the light": lambda tiles: (
        count_ids(vary_gain(tiles, lambda i: 0.03 if i % 2 else 1)) == 1
    ),
    "exposure steps": lambda tiles: count_ids(vary_gain(tiles, lambda i: (1, 0.4, 1.5)[i // 15 % 3])) == 1,
    "returns elsewhere after 4 s": lambda tiles: (
        count_ids([*map(place_tile, tiles[:25]), *ABSENCE, *(place_tile(tile, 2) for tile in tiles[-25:])]) == 1
    ),
    "the picture's size halves": lambda tiles: (
        count_ids(
            [
                *tiles[:50],
                *(cv2.resize(tile, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for tile in tiles[50:]),
            ]
        )
        == 1
    ),
}
TWO_PERSON_SCENES: dict[str, Callable[[list[np.ndarray], list[np.ndarray]], bool]] = {
    "another person, by a cut in one tile": lambda first, second: is_new_id(
        track_ids(dissolve_people(first, second, 0))
    ),
    "another person, by a dissolve of 1 s": lambda first, second: is_new_id(
        track_ids(dissolve_people(first, second, FRAME_RATE))
    ),
    "another person, after 4 s": lambda first, second: is_new_id(
        track_ids(map(place_tile, [*first[:2], *[None] * 7, *second[:2]]), frame_rate=2)
    ),
}


def print_report(data_directory: Path) -> None:
    people = [load_person(data_directory / "clips" / name) for name in CLIP_NAMES]
    outcomes = {name: list(map(is_correct, people)) for name, is_correct in ONE_PERSON_SCENES.items()}
    for name, is_correct in TWO_PERSON_SCENES.items():
        outcomes[name] = [is_correct(first, second) for first, second in permutations(people, 2)]
    print_table(["scene", "cases", "correct"], [[name, len(values), sum(values)] for name, values in outcomes.items()])
