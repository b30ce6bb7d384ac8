"""Sends frames to a virtual camera device, through pyvirtualcam."""

import sys

from facestream.errors import OutputError
from facestream.geometry import Pixels

_DRIVER_HINTS = {"linux": "install v4l2loopback, then run: sudo modprobe v4l2loopback exclusive_caps=1"}
_OBS_HINT = "install OBS Studio, and start and stop its virtual camera once"


class VirtualCamera:
    """An open device. `size` is (width, height), rounded up to even. Raises `OutputError` if there is no driver."""

    def __init__(self, size: tuple[int, int], rate: float) -> None:
        try:
            import pyvirtualcam
        except ImportError as error:
            raise OutputError("the virtual camera needs an optional package: pip install pyvirtualcam") from error
        self.requested_size = size
        self.size = size[0] + size[0] % 2, size[1] + size[1] % 2  # the drivers subsample chroma
        try:
            self._camera = pyvirtualcam.Camera(*self.size, rate, fmt=pyvirtualcam.PixelFormat.BGR)
        except RuntimeError as error:
            raise OutputError(
                f"no virtual camera is available; {_DRIVER_HINTS.get(sys.platform, _OBS_HINT)}"
            ) from error
        self.name = str(self._camera.device)

    def send(self, image: Pixels) -> None:
        """Send a BGR uint8 image of `size`."""
        self._camera.send(image)

    def close(self) -> None:
        self._camera.close()
