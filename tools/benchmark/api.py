"""CPU time of each Python entry point on a small and a large input."""

import time
from collections.abc import Callable
from pathlib import Path

import facestream
from tools.benchmark.inputs import Workload
from tools.benchmark.measurement import pin_to_one_core
from tools.tables import print_table

FRAME_COUNTS = {"CIF": 240, "1080p": 60}
PHOTO_SIZES = ("720p", "12 MP")


def measure_milliseconds(function: Callable[[], object]) -> float:
    """Return the CPU time of the second call, since the first may load or compile kernels."""
    function()
    start_time = time.process_time()
    function()
    return 1000 * (time.process_time() - start_time)


def measure_video_functions(clip: Path) -> dict[str, float]:
    """Return the milliseconds per frame of each entry point, by name."""
    results = list(facestream.track(clip))
    images = [result.image for result in results]

    def track_images(**options: bool) -> None:
        tracker = facestream.Tracker(**options)
        for image in images:
            tracker.update(image)

    def draw_overlays() -> None:
        for result in results:
            facestream.draw(result.image, result.faces)

    functions = {
        "`track`": lambda: sum(1 for _ in facestream.track(clip)),
        "`Tracker.update`": track_images,
        "The same, with `expressions`": lambda: track_images(expressions=True),
        "`draw`": draw_overlays,
        "`FrameResult.to_dict`": lambda: [result.to_dict() for result in results],
        "`write_csv`": lambda: facestream.write_csv(results, "a.csv", overwrite=True),
        "`read_csv`": lambda: list(facestream.read_csv("a.csv")),
        "`write_video`": lambda: facestream.write_video(results, "a.mp4", overwrite=True),
        "`probe_video`": lambda: facestream.probe_video(clip),
    }
    return {name: measure_milliseconds(function) / len(results) for name, function in functions.items()}


def measure_photo_functions(path: Path) -> dict[str, float]:
    """Return the milliseconds of each entry point, by name."""
    image = facestream.read_image(path)
    face = facestream.Tracker().update(image)[0]
    skin = facestream.analyse_skin(image, face)
    functions = {
        "`read_image`": lambda: facestream.read_image(path),
        "`analyse_photo`": lambda: facestream.analyse_photo(path),
        "`analyse_skin`": lambda: facestream.analyse_skin(image, face),
        "`draw_skin`": lambda: facestream.draw_skin(image, skin),
    }
    return {name: measure_milliseconds(function) for name, function in functions.items()}


def print_columns(headings: list[str], columns: list[dict[str, float]], decimals: int) -> None:
    print_table(headings, [[name, *(column[name] for column in columns)] for name in columns[0]], decimals)


def run_benchmark(workload: Workload) -> None:
    clips = [workload.get_clip(size_name, workload.scale_count(count)) for size_name, count in FRAME_COUNTS.items()]
    photos = list(map(workload.get_photo, PHOTO_SIZES))
    with pin_to_one_core():
        print_columns(["ms a frame", *FRAME_COUNTS], list(map(measure_video_functions, clips)), decimals=3)
        print_columns(["ms a JPEG", "720p", "12 megapixels"], list(map(measure_photo_functions, photos)), decimals=1)
