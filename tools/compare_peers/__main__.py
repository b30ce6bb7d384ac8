"""Compare facestream with MediaPipe and dlib: python -m tools.compare_peers DATA --peer-python PYTHON.

Prints the contour errors, the jitter and the time per frame that the README quotes. Each tracker runs as a separate
process on the same videos. Needs Linux, and an idle machine for the timings.
"""

import argparse
import contextlib
import tempfile

from tools.benchmark.measurement import parse_absolute_path
from tools.compare_peers import accuracy, speed
from tools.compare_peers.trackers import TrackerRunner

SECTIONS = ("stills", "motion", "speed")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=parse_absolute_path, help="the directory of clips and photos")
parser.add_argument(
    "--peer-python",
    type=parse_absolute_path,
    required=True,
    help="a Python that has av, mediapipe, dlib and face_recognition_models",
)
parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS, help="default: all")
parser.add_argument("--sets", nargs="+", default=["wild"], help="for stills: directories in DATA/faces; default: wild")
parser.add_argument(
    "--clips", nargs="+", type=parse_absolute_path, help="for speed: MP4 files; default: DATA/clips/akiyo_cif.mp4"
)
parser.add_argument("--quick", action="store_true", help="check the set-up on a small subset; the figures will differ")
arguments = parser.parse_args()
runner, is_quick = TrackerRunner(arguments.peer_python), arguments.quick
with tempfile.TemporaryDirectory() as working_directory, contextlib.chdir(working_directory):
    if "stills" in arguments.sections:
        for set_name in arguments.sets:
            accuracy.print_still_errors(runner, arguments.data, set_name, max_photo_count=12 if is_quick else None)
    if "motion" in arguments.sections:
        accuracy.print_motion_errors(runner, arguments.data, shot_count=2 if is_quick else 16)
    if "speed" in arguments.sections:
        clips = arguments.clips or [arguments.data / "clips/akiyo_cif.mp4"]
        trackers, counts = list(speed.LENGTH_FACTORS), (300, 1) if is_quick else (2000, 5)
        speed.print_frame_times({clip.name: speed.measure_trackers(runner, trackers, clip, *counts) for clip in clips})
