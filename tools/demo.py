"""Make the demo clip and the README's animation: python -m tools.demo"""

from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from skimage import data

import facestream
from facestream.config import DEFAULT_LAYERS, LAYERS
from tools.synthetic_video import CIF, compute_sway_transform, warp_image, write_video

ROOT = Path(__file__).parent.parent
CLIP, ANIMATION = ROOT / "videos/astronaut_cif.mp4", ROOT / "docs/demo.webp"
FRAME_RATE, DURATION_SECONDS = 30, 4


def main() -> None:
    photo = np.ascontiguousarray(data.astronaut()[..., ::-1])
    transforms = (
        compute_sway_transform(frame / FRAME_RATE, pivot=225 + 125j, centre=176 + 122j, scale=1.35)
        for frame in range(FRAME_RATE * DURATION_SECONDS)
    )
    write_video(CLIP, (warp_image(photo, transform, CIF) for transform in transforms), FRAME_RATE)

    def draw_side_by_side(result: facestream.FrameResult) -> np.ndarray:
        annotated_images = (
            facestream.draw(result.image, result.faces, layers=layers) for layers in (DEFAULT_LAYERS, LAYERS)
        )
        return np.hstack([image[:, 32:-32] for image in annotated_images])

    animation = cv2.Animation()
    animation.frames = [draw_side_by_side(result) for result in islice(facestream.track(CLIP), 0, None, 2)]
    animation.durations = [2000 // FRAME_RATE] * len(animation.frames)
    cv2.imwriteanimation(str(ANIMATION), animation, [cv2.IMWRITE_WEBP_QUALITY, 60])


if __name__ == "__main__":
    main()
