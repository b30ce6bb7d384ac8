"""Finds cameras, and opens one in a mode that it can deliver at full rate."""

import errno
import os
import re
import struct
import sys
import time
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from facestream.errors import DamagedInputError, InputError
from facestream.video.capture import LiveSource


class Platform(NamedTuple):
    """How FFmpeg opens a camera on one operating system."""

    demuxer: str
    url_template: str  # formatted with a device's address
    format_options: tuple[dict[str, str], ...]  # demuxer options that select a pixel format, in order of preference
    permission_hint: str  # tells the user how to grant camera access
    needs_exact_rate: bool = False  # the driver accepts only a mode's maximum rate, within 0.01


PLATFORMS = {
    # USB cannot carry 720p at full rate uncompressed, and the driver would silently lower the rate.
    "linux": Platform("v4l2", "{}", ({"input_format": "mjpeg"}, {}), "add yourself to the group 'video'"),
    "darwin": Platform(
        "avfoundation",
        "{}:none",
        ({"pixel_format": "nv12"},),
        "allow your terminal in System Settings > Privacy & Security > Camera",
        needs_exact_rate=True,
    ),
    # DirectShow itself selects a pixel format that supports the size and the rate.
    "win32": Platform("dshow", "video={}", ({},), "allow desktop apps in Settings > Privacy & security > Camera"),
}
PLATFORM = PLATFORMS.get(sys.platform, PLATFORMS["linux"])
NO_CAMERA_MESSAGE = f"no camera was found; connect one, or if there is one, {PLATFORM.permission_hint}"
DEFAULT_SIZES, DEFAULT_RATE = ((1280, 720), (640, 480)), Fraction(30)
_MAX_VALID_RATE = 1000  # a higher rate is AVFoundation's clock, which FFmpeg reports if the rate is unknown
_NTSC_FACTOR = Fraction(1000, 1001)
# The maximum rates that cameras commonly have, in order of preference. Within a group, the larger size wins.
_COMMON_RATE_GROUPS = ((30, 60, 50), (25,), (24,), (20,), (15,), (10,), (5,))
_AVFOUNDATION_NAME_SUFFIX = re.compile(r"\s+\[uid:.*")

# From linux/videodev2.h. Of `struct v4l2_capability`, only `capabilities` and `device_caps` are unpacked.
_VIDIOC_QUERYCAP, _V4L2_CAPABILITY = 0x80685600, struct.Struct("=84xII12x")
_V4L2_CAP_VIDEO_CAPTURE, _V4L2_CAP_VIDEO_CAPTURE_MPLANE, _V4L2_CAP_DEVICE_CAPS = 0x1, 0x1000, 0x80000000


class CameraDevice(NamedTuple):
    address: str
    name: str


def list_cameras() -> list[CameraDevice]:
    """Return the connected video capture devices, without screens."""
    try:
        devices = av.enumerate_input_devices(PLATFORM.demuxer)
    except av.FFmpegError:  # DirectShow raises if there is no device
        return []
    cameras = [
        CameraDevice(device.name, _AVFOUNDATION_NAME_SUFFIX.sub("", device.description) or device.name)
        for device in devices
        # AVFoundation lists screens too, which must never be taken for the default camera.
        if "video" in (device.media_types or ["video"]) and not device.description.startswith("Capture screen")
    ]
    if PLATFORM.demuxer != "v4l2":
        return cameras
    cameras = [camera for camera in cameras if not _is_metadata_node(camera.address)]
    return sorted(cameras, key=lambda camera: (len(camera.address), camera.address))  # FFmpeg lists them unsorted


def _is_metadata_node(path: str) -> bool:
    """Return whether a v4l2 node cannot capture video. FFmpeg tests only the capabilities of the whole camera."""
    import fcntl  # not available on Windows

    try:
        with open(path, "rb", buffering=0, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as node:
            reply = fcntl.ioctl(node, _VIDIOC_QUERYCAP, bytes(_V4L2_CAPABILITY.size))
    except OSError:  # `open_camera` reports the cause
        return False
    capabilities, device_caps = _V4L2_CAPABILITY.unpack(reply)
    can_capture = device_caps & (_V4L2_CAP_VIDEO_CAPTURE | _V4L2_CAP_VIDEO_CAPTURE_MPLANE)
    return bool(capabilities & _V4L2_CAP_DEVICE_CAPS) and not can_capture


def find_camera(query: str | None) -> CameraDevice:
    """Return the camera whose index in `list_cameras`, address, name or name substring is `query`.

    If `query` is None, return the first camera. Raises `InputError` unless exactly one camera matches.
    """
    if query and Path(query).is_char_device():
        return CameraDevice(query, query)
    cameras = list_cameras()
    if query is None:
        if not cameras:
            raise InputError(NO_CAMERA_MESSAGE)
        return cameras[0]
    if query.isdecimal():
        matches = cameras[int(query) :][:1]
    else:
        matches = [camera for camera in cameras if query in camera]
        matches = matches or [camera for camera in cameras if query.casefold() in camera.name.casefold()]
    if len(matches) != 1:
        cause = "matches several cameras" if matches else "is neither a camera nor a file"
        raise InputError(f"{query}: {cause}; see facestream live --list")
    return matches[0]


class Camera(LiveSource):
    """An open camera. The constructor raises `av.FFmpegError`, which `open_camera` translates."""

    def __init__(self, device: CameraDevice, options: dict[str, str]) -> None:
        url = PLATFORM.url_template.format(device.address)
        container: InputContainer = av.open(url, "r", format=PLATFORM.demuxer, container_options=options)
        self._open_stream(device.name, container, live=True)
        if self.rate > _MAX_VALID_RATE:
            self.rate = Fraction(options.get("framerate", DEFAULT_RATE))

    def _demux_packets(self) -> "Iterator[av.Packet[Any]]":
        while True:
            try:
                yield from super()._demux_packets()
                return
            except BlockingIOError:  # AVFoundation, until it has a frame
                time.sleep(0.002)

    def _validate_end_of_stream(self, frame_count: int) -> None:
        raise DamagedInputError(f"{self.name}: was unplugged or switched off; {frame_count} frames were captured")


def open_camera(device: CameraDevice, size: tuple[int, int] | None, rate: Fraction | None) -> Camera:
    """Open `device` in the first mode that reaches `rate`, or else in the fastest mode.

    Parameters
    ----------
    device : CameraDevice
    size : (width, height) or None
        In pixels. None tries `DEFAULT_SIZES`. A driver may select another size.
    rate : Fraction or None
        In frames per second. None requests `DEFAULT_RATE`.

    Raises
    ------
    InputError
        The device is busy, disconnected or not permitted, or supports none of the modes.

    Examples
    --------
    >>> with open_camera(find_camera(None), (640, 480), None) as camera:
    ...     image = next(iter(camera)).convert_to_array()
    """
    slow_modes: list[tuple[Fraction, dict[str, str]]] = []
    last_error = None
    for mode in _list_modes(size, rate):
        try:
            camera = Camera(device, mode)
        except av.FFmpegError as error:
            last_error = error
            if error.errno in (errno.EINVAL, errno.EIO):  # the mode may be unsupported
                continue
            break
        if PLATFORM.needs_exact_rate or camera.rate >= 0.95 * (rate or DEFAULT_RATE):
            return camera
        slow_modes.append((camera.rate, mode))
        camera.close()
    try:
        if slow_modes:
            return Camera(device, max(slow_modes, key=lambda pair: pair[0])[1])
    except av.FFmpegError as error:
        last_error = error
    raise InputError(f"{device.name}: {_describe_open_error(last_error.errno if last_error else None)}") from last_error


def _list_modes(size: tuple[int, int] | None, rate: Fraction | None) -> list[dict[str, str]]:
    """Return the demuxer options to try, in order of preference."""
    sizes = [{"video_size": f"{width}x{height}"} for width, height in ([size] if size else DEFAULT_SIZES)]
    if PLATFORM.needs_exact_rate:
        rate_groups = [(rate,)] if rate else _COMMON_RATE_GROUPS
        return [
            size_option | PLATFORM.format_options[0] | {"framerate": str(exact_rate)}
            for rate_group in rate_groups
            for size_option in (sizes if size else [*sizes, {}])
            for nominal_rate in rate_group
            for exact_rate in (nominal_rate, nominal_rate * _NTSC_FACTOR)
        ]
    rate_option = {"framerate": str(rate or DEFAULT_RATE)}
    modes = [
        size_option | format_option | rate_option for size_option in sizes for format_option in PLATFORM.format_options
    ]
    return modes if rate else [*modes, sizes[0] if size else {}]


def _describe_open_error(error_number: int | None) -> str:
    match error_number:
        case errno.EBUSY:
            return "is busy; close the program that uses it"
        case errno.EACCES | errno.EPERM:
            return f"permission denied; {PLATFORM.permission_hint}"
        case errno.ENOENT | errno.ENODEV | errno.ENOTTY | errno.ENXIO:
            return "is not a connected camera; see facestream live --list"
    # macOS and Windows report the same error code for every cause.
    advice = f"close any program that uses it, try another `size` or `fps`, or {PLATFORM.permission_hint}"
    return f"cannot be opened; {advice}"
