"""Camera selection and mode negotiation, against mocks of FFmpeg's capture devices."""

import errno
from fractions import Fraction
from types import SimpleNamespace

import av
import pytest

from facestream.errors import DamagedInputError, InputError
from facestream.video import camera
from facestream.video.camera import PLATFORMS, CameraDevice, find_camera, open_camera

WEBCAM = CameraDevice("address", "Webcam")


def mock_device_list(monkeypatch, platform, *devices):
    device_infos = [
        SimpleNamespace(name=name, description=description, media_types=media_types)
        for name, description, media_types in devices
    ]
    monkeypatch.setattr(camera, "PLATFORM", PLATFORMS[platform])
    monkeypatch.setattr(av, "enumerate_input_devices", lambda _: device_infos)
    monkeypatch.setattr(camera, "_is_metadata_node", lambda _: False)


class MockDriver:
    """Replaces `av.open`. `select_rate` takes the requested options, and returns a frame rate or raises."""

    def __init__(self, monkeypatch, platform, select_rate, wrap_container=lambda container: container):
        self.requests, real_open = [], av.open

        def open_mock_device(url, mode, format, container_options):
            self.requests.append((format, url, container_options))
            size = container_options.get("video_size", "320x240")
            return wrap_container(
                real_open(f"testsrc=size={size}:rate={select_rate(container_options)}:duration=0.2", format="lavfi")
            )

        monkeypatch.setattr(camera, "PLATFORM", PLATFORMS[platform])
        monkeypatch.setattr(av, "open", open_mock_device)


def raise_ffmpeg_error(number):
    raise av.FFmpegError(number, "refused")


def test_find_camera_by_index_name_or_address(monkeypatch):
    mock_device_list(monkeypatch, "linux", ("/dev/video10", "USB Cam", []), ("/dev/video2", "USB Cam HD", []))
    assert find_camera(None).address == "/dev/video2"
    for query, number in ("1", 10), ("USB Cam", 10), ("hd", 2), ("/dev/video10", 10):
        assert find_camera(query).address == f"/dev/video{number}"
    for name, cause in ("usb", "several cameras"), ("2", "neither a camera nor a file"):
        with pytest.raises(InputError, match=cause):
            find_camera(name)


def test_screens_and_microphones_are_not_listed(monkeypatch):
    mock_device_list(monkeypatch, "darwin", ("0", "Capture screen 0", ["video"]), ("0", "Microphone", ["audio"]))
    with pytest.raises(InputError, match="no camera was found"):
        find_camera(None)


def test_macos_names_omit_uid_and_serial(monkeypatch):
    descriptions = "FaceTime HD Camera  [uid:3F45E80A]", "Cam [4K]  [uid:0x1100] [serial:FACE01]"
    mock_device_list(
        monkeypatch, "darwin", *((str(index), description, ["video"]) for index, description in enumerate(descriptions))
    )
    assert camera.list_cameras() == [("0", "FaceTime HD Camera"), ("1", "Cam [4K]")]
    assert find_camera("face").address == "0"


@pytest.mark.parametrize(
    ("max_rates", "size", "rate", "expected_mode"),
    [
        ({"1280x720": 29.97, "640x480": 30}, None, None, "1280x720 at 29.97 "),
        ({"1280x720": 60}, None, None, "1280x720 at 60 "),
        ({"1280x720": 10, "640x480": 25}, None, None, "640x480 at 25 "),
        ({"320x240": 30}, None, None, "320x240 at 30 "),
        ({"1920x1080": 15, "1280x720": 30}, (1920, 1080), None, "1920x1080 at 15 "),
        ({"1280x720": 59.94}, None, Fraction(60), "1280x720 at 59.94 "),
    ],
)
def test_macos_requests_the_maximum_rate_of_a_mode(monkeypatch, max_rates, size, rate, expected_mode):
    def select_rate(options):
        requested_rate = Fraction(options.get("framerate", "30000/1001"))
        max_rate = max_rates.get(options.get("video_size", "320x240"), 0)
        return requested_rate if abs(requested_rate - max_rate) < 0.01 else raise_ffmpeg_error(errno.EIO)

    MockDriver(monkeypatch, "darwin", select_rate)
    assert open_camera(WEBCAM, size, rate).format_description.startswith(expected_mode)


@pytest.mark.parametrize(
    ("platform", "demuxer", "url", "format_option"),
    [
        ("linux", "v4l2", "address", {"input_format": "mjpeg"}),
        ("darwin", "avfoundation", "address:none", {"pixel_format": "nv12"}),
        ("win32", "dshow", "video=address", {}),
    ],
)
def test_demuxer_url_and_options_per_platform(monkeypatch, platform, demuxer, url, format_option):
    driver = MockDriver(monkeypatch, platform, lambda _: 30)
    assert open_camera(WEBCAM, None, None).format_description.startswith("1280x720 at 30 frames a second")
    assert driver.requests == [(demuxer, url, {"video_size": "1280x720", "framerate": "30"} | format_option)]


def test_full_rate_is_preferred_to_a_larger_size(monkeypatch):
    def select_uncompressed_rate(options):
        return (
            raise_ffmpeg_error(errno.EINVAL)
            if "input_format" in options
            else 10
            if options["video_size"] == "1280x720"
            else 30
        )

    MockDriver(monkeypatch, "linux", select_uncompressed_rate)
    assert open_camera(WEBCAM, None, None).format_description.startswith("640x480 at 30 ")
    assert open_camera(WEBCAM, (1280, 720), None).format_description.startswith("1280x720 at 10 ")


@pytest.mark.parametrize(
    ("error_number", "expected_advice"),
    [(errno.EBUSY, "is busy"), (errno.EACCES, "group 'video'"), (errno.ENOENT, "--list"), (errno.EIO, "`size`")],
)
def test_open_errors_include_advice(monkeypatch, error_number, expected_advice):
    MockDriver(monkeypatch, "linux", lambda _: raise_ffmpeg_error(error_number))
    with pytest.raises(InputError, match=f"Webcam: .*{expected_advice}"):
        open_camera(WEBCAM, None, None)


def test_demuxing_retries_on_eagain_until_disconnection(monkeypatch):
    class NonBlockingContainer:
        def __init__(self, container):
            self.streams, self.close, self._packets = container.streams, container.close, container.demux()
            self.format, self.start_time = container.format, 0

        def demux(self, *_):
            if not (packet := next(self._packets)).size:
                raise_ffmpeg_error(errno.ENODEV)
            yield packet
            raise av.error.BlockingIOError(errno.EAGAIN, "not yet")

    MockDriver(monkeypatch, "darwin", lambda _: 30, NonBlockingContainer)
    with pytest.raises(DamagedInputError, match=r"unplugged.*; 6 frames"):
        list(open_camera(WEBCAM, None, None))
