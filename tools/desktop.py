"""A virtual X display, with real key presses and screenshots. Needs the programs Xvfb and xdotool."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np


class Desktop:
    def __init__(self, display: str, framebuffer_path: Path, size: tuple[int, int]) -> None:
        self.environment = os.environ | {"DISPLAY": display, "SDL_VIDEODRIVER": "x11"}
        self._framebuffer_path, self._size = framebuffer_path, size

    def run_xdotool(self, *arguments: object) -> str:
        return subprocess.check_output(["xdotool", *map(str, arguments)], env=self.environment, text=True, timeout=120)

    def take_screenshot(self) -> np.ndarray:
        """Return the screen as a BGR image."""
        width, height = self._size
        return (
            np.fromfile(self._framebuffer_path, np.uint8)[-4 * width * height :]
            .reshape(height, width, 4)[..., :3]
            .copy()
        )


@contextmanager
def start_virtual_desktop(size: tuple[int, int] = (1600, 900)) -> Iterator[Desktop]:
    with tempfile.TemporaryDirectory() as framebuffer_directory:
        command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-fbdir", framebuffer_directory]
        command += ["-screen", "0", f"{size[0]}x{size[1]}x24"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            try:
                yield Desktop(f":{server.stdout.readline().strip()}", Path(framebuffer_directory, "Xvfb_screen0"), size)
            finally:
                server.terminate()
