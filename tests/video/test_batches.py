import threading

import av
import numpy as np
import pytest

from facestream.config import DecodeOptions
from facestream.errors import DamagedInputError
from facestream.video.decoder import StreamDecoder
from facestream.video.h264 import RestartPointDetector
from facestream.video.source import VideoSource
from tests import clips
from tests.scenes import DEMO_CLIP


def read_frames(path, batch_size, **decode_options):
    """Return each frame's index, time and pixels, followed by the error's message if there is one."""
    frames = []
    with VideoSource(path, DecodeOptions(**decode_options)) as source:
        if batch_size:
            source.set_batch_size(batch_size)
        try:
            frames.extend((frame.index, frame.time, frame.decoded.to_ndarray().tobytes()) for frame in source)
        except DamagedInputError as error:
            frames.append(str(error))
    return frames


@pytest.fixture
def truncated_clip(tmp_path):
    path = clips.write_clip(tmp_path / "a.mkv", clips.render_frames() * 4)
    path.write_bytes(path.read_bytes()[:-2000])
    return path


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("max_pixels", [352 * 288 * 3, 10**9])
def test_batches_give_the_same_frames(monkeypatch, threads, max_pixels):
    monkeypatch.setattr("facestream.video.decoder.MAX_BATCH_PIXELS", max_pixels)
    assert read_frames(DEMO_CLIP, 7, threads=threads) == read_frames(DEMO_CLIP, None, threads=1)


@pytest.mark.parametrize("threads", [1, 2])
def test_batches_report_damage_after_the_same_frames(truncated_clip, threads):
    expected = read_frames(truncated_clip, None, threads=threads)
    assert "is damaged" in expected[-1]
    assert read_frames(truncated_clip, 7, threads=threads) == expected


def test_damage_after_the_selection_is_not_reported(truncated_clip):
    assert [frame[0] for frame in read_frames(truncated_clip, 128, threads=2, end=0.07)] == [0, 1]


def test_closing_ends_the_decoding_thread():
    threads_before = set(threading.enumerate())
    with VideoSource(DEMO_CLIP, DecodeOptions(threads=2)) as source:
        source.set_batch_size(50)
        frames = iter(source)
        assert [next(frames).index for _ in range(3)] == [0, 1, 2]
        assert set(threading.enumerate()) > threads_before
    assert set(threading.enumerate()) <= threads_before


def write_segmented_clip(path, x264_parameters):
    texture = np.random.default_rng(0).integers(0, 256, (12, 80, 3), np.uint8).repeat(4, 0).repeat(4, 1)

    def configure_stream(stream):
        stream.codec_context.options = {"x264-params": f"scenecut=0:b-adapt=0:{x264_parameters}"}

    return clips.write_clip(path, [texture[:, x : x + 64] for x in range(200)], configure_stream=configure_stream)


@pytest.fixture
def decoding_streams(monkeypatch):
    """Allow a second decoder on small frames, and collect the ids of the streams that decode."""
    stream_ids, decode_packet = set(), StreamDecoder._decode_packet

    def record_stream(decoder, stream, packet):
        stream_ids.add(id(stream))
        return decode_packet(decoder, stream, packet)

    monkeypatch.setattr("facestream.video.source._SECOND_DECODER_PIXELS", range(10**6))
    monkeypatch.setattr(StreamDecoder, "_decode_packet", record_stream)
    return stream_ids


@pytest.mark.parametrize("max_queued_packets", [1, 512])
@pytest.mark.parametrize(
    ("x264_parameters", "decoder_count"),
    [
        ("keyint=1", 2),
        ("keyint=25", 2),
        ("keyint=130", 2),
        ("keyint=25:repeat-headers=1", 2),
        ("keyint=25:interlaced=1", 2),
        ("keyint=26:open-gop=1", 1),
        ("keyint=25:intra-refresh=1", 1),
    ],
)
def test_second_decoder_gives_the_same_frames(
    tmp_path, monkeypatch, decoding_streams, x264_parameters, decoder_count, max_queued_packets
):
    monkeypatch.setattr("facestream.video.decoder_threads._MAX_QUEUED_PACKETS", max_queued_packets)
    path = write_segmented_clip(tmp_path / "a.mp4", x264_parameters)
    frames = read_frames(path, 7, threads=2)
    assert len(decoding_streams) == decoder_count
    assert len(frames) == 200
    assert frames == read_frames(path, None, threads=1)


def test_second_decoder_reports_damage_in_its_segment(tmp_path, decoding_streams):
    path = write_segmented_clip(tmp_path / "a.mp4", "keyint=50")
    with av.open(path) as container:
        offset = list(container.demux(video=0))[70].pos
    data = bytearray(path.read_bytes())
    data[offset : offset + 4] = b"\xff" * 4
    path.write_bytes(data)
    *frames, message = read_frames(path, 7, threads=2)
    assert len(decoding_streams) == 2
    *expected_frames, expected_message = read_frames(path, None, threads=2)
    assert message == expected_message
    assert frames[-100:] == expected_frames[-100:]


def test_no_restart_point_follows_a_replaced_parameter_set(tmp_path):
    with av.open(write_segmented_clip(tmp_path / "a.mp4", "keyint=50")) as container:
        detector, idr_packet = RestartPointDetector(container.streams.video[0]), next(container.demux(video=0))
        assert detector.is_restart_point(idr_packet)
        assert not detector.is_restart_point(av.Packet(bytes([0, 0, 0, 4, 0x68, 1, 2, 3])))
        assert not detector.is_restart_point(idr_packet)
