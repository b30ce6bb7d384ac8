"""CPU time of the skin analyses on one core."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np

import facestream
from tools.benchmark.inputs import Workload
from tools.benchmark.measurement import pin_to_one_core
from tools.datasets import read_labels
from tools.tables import print_table

MAX_PHOTO_COUNT = 20


def measure_latency(name: str, function: Callable, inputs: Sequence) -> list:
    """Return [name, median ms, maximum ms] over `inputs`, taking the faster of two runs for each."""
    milliseconds = []
    for argument in [item for item in inputs for _ in range(2)]:
        start_time = time.process_time()
        function(argument)
        milliseconds.append(1000 * (time.process_time() - start_time))
    min_milliseconds = np.reshape(milliseconds, (-1, 2)).min(axis=1)
    return [name, float(np.median(min_milliseconds)), float(min_milliseconds.max())]


@pin_to_one_core()
def run_benchmark(workload: Workload) -> None:
    def read_images(subdirectory: str) -> list[np.ndarray]:
        labels = read_labels(workload.data, subdirectory)[: workload.scale_count(MAX_PHOTO_COUNT)]
        return [cv2.imread(str(workload.data / label["path"])) for label in labels]

    cases = {
        "Wrinkles, 300x140 forehead": ({"acne": False}, read_images("wrinkles")),
        "Acne, 640x480 close-up": ({"wrinkles": False}, [image[80:560] for image in read_images("acne/close-ups")]),
    }
    rows = [
        measure_latency(label, partial(facestream.analyse_skin, close_up=True, method=method, **options), images)
        for name, (options, images) in cases.items()
        for label, method in ((name, "default"), ("The same, `paper`", "paper"))
    ]
    print_table(["analysis", "median ms", "longest ms"], rows, decimals=0)
