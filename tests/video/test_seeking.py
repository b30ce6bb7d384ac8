"""`start` gives exactly the frames, indices and times that decoding the whole file gives, without decoding it."""

from fractions import Fraction

import av
import numpy as np
import pytest

from facestream import InputError
from facestream.config import DecodeOptions
from facestream.video.decoder import StreamDecoder
from facestream.video.source import VideoSource
from tests import clips

FRAME_COUNT = 150
TEXTURE = np.random.default_rng(0).integers(0, 255, (12, 60, 3), np.uint8).repeat(4, axis=0).repeat(4, axis=1)
IMAGES = [TEXTURE[:, index : index + 64] for index in range(FRAME_COUNT)]
VARIABLE_PTS = np.cumsum(np.random.default_rng(1).integers(1, 4, FRAME_COUNT)).tolist()
X264_PARAMS = "keyint=12:scenecut=0:bframes=3:b-adapt=0"


def write_scrolling_clip(path, options=None, **clip_options):
    def set_options(stream):
        stream.codec_context.options = {"g": "12"} | (options or {})

    return clips.write_clip(path, IMAGES, configure_stream=set_options, **clip_options)


def read_frames(path, **decode_options):
    with VideoSource(path, DecodeOptions(**decode_options)) as source:
        return [(frame.index, frame.time, frame.convert_to_array().tobytes()) for frame in source]


@pytest.fixture
def decoded_packets(monkeypatch):
    timestamps, decode_packet = [], StreamDecoder._decode_packet

    def record_packet(decoder, stream, packet):
        timestamps.append(packet and packet.pts)
        return decode_packet(decoder, stream, packet)

    monkeypatch.setattr(StreamDecoder, "_decode_packet", record_packet)
    return timestamps


def assert_seeks_exactly(path, decoded_packets=None, **decode_options):
    all_frames = read_frames(path, **decode_options)
    for first_index in (1, 13, 47, 48, 49, 95, len(all_frames) - 1):
        if decoded_packets is not None:
            decoded_packets.clear()
        assert read_frames(path, start=all_frames[first_index][1], **decode_options) == all_frames[first_index:]
    if decoded_packets is not None:
        assert len(decoded_packets) < FRAME_COUNT / 2


@pytest.mark.parametrize(
    ("name", "clip_options"),
    [
        ("b_frames.mp4", {"options": {"x264-params": X264_PARAMS}, "audio_codec": "aac"}),
        ("open_gop.mkv", {"options": {"x264-params": f"{X264_PARAMS}:open-gop=1"}}),
        ("intra_refresh.ts", {"options": {"x264-params": "keyint=12:intra-refresh=1"}}),
        ("variable_rate.mp4", {"options": {"x264-params": X264_PARAMS}, "timestamps": VARIABLE_PTS}),
        ("variable_rate.webm", {"codec": "libvpx", "timestamps": VARIABLE_PTS}),
        ("edit_list.mp4", {"options": {"x264-params": X264_PARAMS}, "timestamps": range(-17, FRAME_COUNT - 17)}),
        ("hevc.mp4", {"codec": "libx265", "options": {"x265-params": "log-level=none:open-gop=1"}}),
        ("interlaced.ts", {"codec": "mpeg2video", "options": {"bf": "2", "flags": "+ildct"}}),
        ("intra.avi", {"codec": "mjpeg", "pixel_format": "yuvj420p"}),
        ("raw_64x48.yuv", {"codec": "rawvideo"}),
        ("raw.y4m", {"codec": "rawvideo"}),
    ],
)
@pytest.mark.parametrize("fps", [None, Fraction(10)])
def test_start_skips_decoding(tmp_path, decoded_packets, name, clip_options, fps):
    path = write_scrolling_clip(tmp_path / name, **clip_options)
    assert_seeks_exactly(path, decoded_packets, fps=fps)
    with pytest.raises(InputError, match="has no frame from `start` 100"):
        read_frames(path, start=100, fps=fps)


@pytest.mark.parametrize(
    ("name", "clip_options"),
    [("no_pts.h264", {}), ("no_pts.avi", {}), ("program.mpg", {"codec": "mpeg2video", "options": {"bf": "2"}})],
)
def test_start_with_missing_timestamps(tmp_path, name, clip_options):
    assert_seeks_exactly(write_scrolling_clip(tmp_path / name, **clip_options))


def test_start_in_concatenated_recordings_that_begin_in_mid_gop(tmp_path):
    content = write_scrolling_clip(tmp_path / "part.ts").read_bytes()
    (tmp_path / "joined.ts").write_bytes(content[188 * 12 :] + content)
    assert_seeks_exactly(tmp_path / "joined.ts")


def test_audio_is_complete_after_a_seek(run_track, working_directory):
    run_track(write_scrolling_clip(working_directory / "in.mp4", audio_codec="aac"), "--start", 4, "-o", "out.mkv")
    with av.open("out.mkv") as container:
        assert sum(frame.samples for frame in container.decode(audio=0)) / 48000 == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("name", ["skipped.mp4", "decoded.h264"])
def test_caller_can_stop_during_a_seek(tmp_path, decoded_packets, name):
    with VideoSource(write_scrolling_clip(tmp_path / name), DecodeOptions(start=5.9, threads=1)) as source:
        next(source.seek_to_start())
    assert len(decoded_packets) < 12
