"""Finds the most frontal face of each clip, with one process for each core, and saves that frame annotated.

python process_pool.py OUTPUT_DIRECTORY CLIP...
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2

import facestream


def find_most_frontal_frame(clip: str) -> facestream.FrameResult | None:
    results = (result for result in facestream.track(clip, max_faces=1) if result.faces)
    return min(results, key=lambda result: abs(result.faces[0].yaw) + abs(result.faces[0].pitch), default=None)


if __name__ == "__main__":
    output_directory, clips = Path(sys.argv[1]), sys.argv[2:]
    output_directory.mkdir(exist_ok=True)
    with ProcessPoolExecutor() as pool:
        for clip, result in zip(clips, pool.map(find_most_frontal_frame, clips), strict=True):
            print(f"{clip}: frame {result.frame}" if result else f"{clip}: no face")
            if result:
                cv2.imwrite(output_directory / f"{Path(clip).name}.png", facestream.draw(result.image, result.faces))
