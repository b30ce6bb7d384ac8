"""Builds the v4l2 driver that mock_camera.c simulates."""

import shutil
import subprocess
import sys
from pathlib import Path

import av
import cv2
import pytest

from tests.scenes import load_portrait

requires_mock_camera = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and cc"
)


def create_mock_camera(directory):
    """Return the environment variables with which a process sees one camera, whose files are in `directory`."""
    library_path, source_path = directory / "mock_camera.so", Path(__file__).with_name("mock_camera.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library_path, source_path, "-ldl"], check=True)
    for width, height in (1280, 720), (640, 480):
        image = cv2.resize(load_portrait(), (width, height))
        cv2.imwrite(directory / f"{width}.jpg", image)
        av.VideoFrame.from_ndarray(image, "bgr24").to_ndarray(format="yuyv422").tofile(directory / f"{width}.yuyv")
    (directory / "dev").mkdir()
    for name in "video0", "video1":
        (directory / "dev" / name).touch()
    # MALLOC_PERTURB_ overwrites freed memory, so that a use after free crashes.
    return {"LD_PRELOAD": str(library_path), "MOCK_CAMERA_DIRECTORY": str(directory), "MALLOC_PERTURB_": "85"}
