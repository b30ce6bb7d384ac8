"""Tracks faces and analyses skin inside your own OpenCV loop. Press Q in the window to quit.

python camera_loop.py [CAMERA_INDEX_OR_VIDEO] [--no-show]

The window needs opencv-python, since the headless build has no `imshow`.
"""

import argparse
import time

import cv2

import facestream

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("camera", nargs="?", default="0")
parser.add_argument("--no-show", action="store_true")
arguments = parser.parse_args()

is_camera = arguments.camera.isdecimal()
tracker = facestream.Tracker(wrinkles=True, acne=True, live=is_camera)
tracker.warm_up()
capture = cv2.VideoCapture(int(arguments.camera) if is_camera else arguments.camera)
if not capture.isOpened():
    parser.error(f"{arguments.camera} cannot be opened")

while (image := capture.read()[1]) is not None:
    faces = tracker.update(image, time.monotonic() if is_camera else capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
    for keyframe in tracker.keyframes:
        skin = keyframe.skin
        counts = "too small" if skin.is_too_small else f"{len(skin.wrinkles)} wrinkles, {len(skin.lesions)} lesions"
        print(f"frame {keyframe.frame}, face {keyframe.face_id}: {counts}")
    if not arguments.no_show:
        cv2.imshow("facestream", facestream.draw(image, faces))
        if cv2.waitKey(1) == ord("q"):
            break
capture.release()
