"""Resolves the argument of `live` to a camera, a stream or a file that simulates a camera."""

import os
import re
import shlex
import stat
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from facestream.config import DecodeOptions
from facestream.errors import InputError
from facestream.video.camera import CameraDevice, find_camera, list_cameras, open_camera
from facestream.video.capture import LiveSource
from facestream.video.demuxing import get_display_name

OPEN_TIMEOUT = 20.0  # seconds; long enough to answer the system's permission prompt
_URL_PATTERN = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)


@dataclass(frozen=True)
class LiveInput:
    """A source that has not been opened. `device` is None for a file or a pipe, whose path is `name`."""

    name: str
    decode_options: DecodeOptions
    device: CameraDevice | None = None
    is_paced: bool = False  # a regular file, which is played in real time

    @property
    def display_name(self) -> str:
        return get_display_name(self.name)

    def open_source(self) -> LiveSource:
        """Open the source, or raise `InputError`. It must be read and closed on the same thread."""
        if self.device:
            return open_camera(self.device, self.decode_options.size, self.decode_options.fps)
        return LiveSource(self.name, self.decode_options, live=True)

    def create_timeout_error(self) -> InputError:
        advice = "close any program that uses it, or reconnect it" if self.device else "check the program that feeds it"
        return InputError(f"{self.display_name}: no frame in {OPEN_TIMEOUT:g} s; {advice}")

    def find_other_camera(self, predecessor: "LiveInput") -> "LiveInput | None":
        """Return the first camera after `predecessor` in `list_cameras`, cyclically, that is not this one."""
        cameras = list_cameras()
        start = next((index for index, camera in enumerate(cameras, 1) if predecessor._has_address_of(camera)), 0)
        others = [camera for camera in cameras[start:] + cameras[:start] if not self._has_address_of(camera)]
        return replace(self, name=others[0].name, device=others[0]) if others else None

    def find_reconnected_camera(self) -> "LiveInput":
        """Return this camera at its present address, which can change when it is plugged in again."""
        assert self.device
        if self.device.name == self.device.address:  # selected by its device path
            return self
        cameras = [camera for camera in list_cameras() if camera.name == self.device.name]
        if not cameras:
            raise InputError(f"{self.name}: is not connected")
        return self if self.device in cameras else replace(self, device=cameras[0])

    def _has_address_of(self, camera: CameraDevice) -> bool:
        return self.device is not None and os.path.realpath(self.device.address) == os.path.realpath(camera.address)


def resolve_live_input(camera: str | None, decode_options: DecodeOptions) -> LiveInput:
    """Resolve an index, a name, a device, a file, a pipe or "-"; None is the first camera. Raises `InputError`."""
    if camera and _URL_PATTERN.match(camera):
        url = subprocess.list2cmdline([camera]) if sys.platform == "win32" else shlex.quote(camera)
        raise InputError(f"URLs are not opened; run: ffmpeg -i {url} -an -c:v copy -f nut - | facestream live -")
    if camera == "-":
        if os.isatty(0):
            raise InputError("standard input: is a terminal; pipe a video stream into it")
        return LiveInput(camera, decode_options, is_paced=stat.S_ISREG(os.fstat(0).st_mode))
    if camera and not camera.isdecimal() and (Path(camera).is_file() or Path(camera).is_fifo()):
        return LiveInput(camera, decode_options, is_paced=Path(camera).is_file())
    device = find_camera(camera)
    return LiveInput(device.name, decode_options, device)
