"""Unusual containers, pixel formats and stream layouts, and input limits."""

import select
import socket
import struct
import subprocess
import sys
import zlib
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from av.video.reformatter import ColorPrimaries, ColorTrc

import facestream
from facestream.formats.track_metadata import read_metadata
from tests import clips
from tests.scenes import GROUND_TRUTH, compute_face_error


def assert_matches_reference_clip(path, max_pixel_error=4):
    results = list(facestream.track(path))
    assert [result.frame for result in results] == list(range(clips.FRAME_COUNT))
    for result, transform, image in zip(results, clips.FRAME_TRANSFORMS, clips.render_frames(), strict=True):
        assert compute_face_error(result.faces[0], transform) < 4
        assert abs(result.image - image.astype(int)).mean() < max_pixel_error


def encode_frames(path, frames, codec, pixel_format, options=None, **settings):
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream(codec, rate=25, options=options or {})
        settings |= {"width": frames[0].width, "height": frames[0].height, "pix_fmt": pixel_format}
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        for frame in [*frames, None]:
            container.mux(stream.encode(frame))
    return path


def convert_to_frames(images):
    return [av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="bgr24") for image in images]


@pytest.mark.parametrize(
    ("name", "pixel_format"),
    [("a_352x288_444_10bit.yuv", "yuv444p10le"), ("a_cif_422.yuv", "yuv422p"), ("a_cif_nv12.yuv", "nv12")],
)
def test_raw_pixel_format_comes_from_the_file_name(tmp_path, name, pixel_format):
    assert_matches_reference_clip(clips.write_clip(tmp_path / name, codec="rawvideo", pixel_format=pixel_format))


def test_yv12_chroma_planes_are_swapped(tmp_path):
    (tmp_path / "a_cif.yv12").write_bytes(
        b"".join(cv2.cvtColor(image, cv2.COLOR_BGR2YUV_YV12).tobytes() for image in clips.render_frames())
    )
    assert_matches_reference_clip(tmp_path / "a_cif.yv12")


def test_gif_is_decoded(tmp_path):
    assert_matches_reference_clip(
        clips.write_clip(tmp_path / "a.gif", codec="gif", pixel_format="rgb8"), max_pixel_error=25
    )


def test_image_sequence_is_decoded_and_gaps_are_rejected(tmp_path):
    (directory := tmp_path / "100% %d").mkdir()
    for number, image in enumerate(clips.render_frames(), 95):
        cv2.imwrite(str(directory / f"5%_{number:03}.png"), image)
    assert_matches_reference_clip(directory / "5%_%03d.png")
    assert len(list(facestream.track(directory / "5%_095.png"))) == 1
    (directory / "5%_100.png").unlink()
    with pytest.raises(facestream.InputError, match="image 100 is missing"):
        facestream.track(directory / "5%_%03d.png")


def encode_pq(image):
    """Convert BGR to 16-bit BT.2020 RGB under SMPTE 2084, with white at 203 cd/m2."""
    to_2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    light = ((image[..., ::-1] / 255) ** 2.4 @ to_2020.T * 203 / 10000) ** 0.1593017578125
    return np.uint16(65535 * ((0.8359375 + 18.8515625 * light) / (1 + 18.6875 * light)) ** 78.84375)


def test_hdr_is_tone_mapped_to_bt709(run_track, working_directory):
    frames = [av.VideoFrame.from_ndarray(encode_pq(image), format="rgb48le") for image in clips.render_frames()]
    frames = [frame.reformat(format="yuv420p10le", dst_colorspace="bt2020") for frame in frames]
    tags = {"color_trc": ColorTrc.SMPTE2084, "color_primaries": ColorPrimaries.BT2020, "colorspace": 9}
    source = encode_frames(working_directory / "hdr.mp4", frames, "libx264", "yuv420p10le", {"crf": "8"}, **tags)
    assert_matches_reference_clip(source, max_pixel_error=6)
    run_track(source, "-o", "out.mp4", "--layers", "none")
    assert abs(clips.read_video(working_directory / "out.mp4")[1] - clips.render_frames()).mean() < 6
    with av.open(working_directory / "out.mp4") as container:
        assert next(container.decode(video=0)).color_trc == ColorTrc.BT709


def test_unsupported_colour_space_is_rejected(tmp_path):
    frames = [frame.reformat(format="yuv420p") for frame in convert_to_frames(clips.render_frames())]
    source = encode_frames(tmp_path / "a.h264", frames, "libx264", "yuv420p", {"x264-params": "colormatrix=YCgCo"})
    with pytest.raises(facestream.InputError, match="colour space"):
        facestream.track(source)


def test_interlaced_video_is_deinterlaced(tmp_path):
    fields = [np.roll(clips.render_frames()[0], 6 * step, axis=1) for step in range(12)]
    interlaced_images = [
        np.where(np.arange(288)[:, None, None] % 2, first, second)
        for first, second in zip(fields[::2], fields[1::2], strict=True)
    ]
    source = encode_frames(
        tmp_path / "a.mp4",
        convert_to_frames(interlaced_images),
        "libx264",
        "yuv420p",
        {"crf": "8", "x264-params": "bff=1"},
    )
    results = list(facestream.track(source))
    assert [result.time for result in results] == pytest.approx(np.arange(6) / 25)
    for result, first, interlaced_image in zip(results[1:], fields[2::2], interlaced_images[1:], strict=True):
        assert abs(result.image - first.astype(int)).mean() < 0.6 * abs(interlaced_image - first.astype(int)).mean()


def test_concatenated_transport_streams_with_a_size_change(run_track, working_directory):
    enlarged_images = [cv2.resize(image, None, None, 1.5, 1.5) for image in clips.render_frames()]
    parts = [
        clips.write_clip(working_directory / "part.ts", frames, audio_codec="aac").read_bytes()
        for frames in (None, enlarged_images)
    ]
    (working_directory / "both.ts").write_bytes(b"".join(parts))
    assert run_track("both.ts", "--csv", "a.csv", "-o", "a.mp4").exit_code == 0
    times, frames = clips.read_video(working_directory / "a.mp4")
    assert times == pytest.approx(np.arange(24) / 25)
    assert abs(frames[:12] - frames[12:]).mean() < 4
    eye = 1.5 * clips.FRAME_TRANSFORMS[5].transform_points(GROUND_TRUTH.anchors[0])
    assert list(facestream.read_csv(working_directory / "a.csv"))[17].faces[0].eye_r == pytest.approx(
        (eye.real, eye.imag), abs=3
    )
    assert read_metadata(working_directory / "a.csv").size_changes == [[12, 528, 432]]
    with av.open(working_directory / "a.mp4") as container:
        assert [frame.time for frame in container.decode(audio=0)][-1] == pytest.approx(0.96, abs=0.08)


def test_cover_art_stream_is_skipped(tmp_path):
    with av.open(clips.write_clip(tmp_path / "a.mkv")) as clip, av.open(tmp_path / "b.mkv", "w") as output_container:
        cover, video = (
            output_container.add_stream("mjpeg"),
            output_container.add_stream_from_template(clip.streams.video[0]),
        )
        cover.codec_context.pix_fmt = "yuvj420p"
        output_container.mux(cover.encode(av.VideoFrame(64, 64, "yuvj420p")) + cover.encode())
        for packet in list(clip.demux())[:-1]:
            packet.stream = video
            output_container.mux(packet)
    assert_matches_reference_clip(tmp_path / "b.mkv")


def test_avi_with_b_frames_is_timed_by_dts(tmp_path):
    source = clips.write_clip(tmp_path / "a.avi")
    assert [result.time for result in facestream.track(source)] == pytest.approx(np.arange(12) / 25)


def test_ntsc_times_are_exact(run_track, working_directory):
    run_track(
        clips.write_clip(working_directory / "a_cif_29.97.yuv", codec="rawvideo"), "--fps", "30000/1001", "-o", "a.mp4"
    )
    assert clips.read_video(working_directory / "a.mp4")[0] == pytest.approx(
        np.arange(12) * float(Fraction(1001, 30000))
    )


def test_playlists_and_urls_open_no_connection(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        (tmp_path / "a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n#EXT-X-ENDLIST\n")
        (tmp_path / "b.mp4").write_text(f"ffconcat version 1.0\nfile '{address}'\n")
        for source in (tmp_path / "a.m3u8", tmp_path / "b.mp4", address):
            with pytest.raises(facestream.InputError):
                facestream.track(source)
        assert not select.select([server], [], [], 0)[0]


def create_png_with_declared_size(side):
    def create_chunk(chunk_type, data):
        return struct.pack(">I", len(data)) + chunk_type + data + struct.pack(">I", zlib.crc32(chunk_type + data))

    header = create_chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n"
        + header
        + create_chunk(b"IDAT", zlib.compress(bytes(100_000)))
        + create_chunk(b"IEND", b"")
    )


@pytest.mark.skipif(sys.platform != "linux", reason="uses RLIMIT_AS and /proc")
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.png", create_png_with_declared_size(16000)),
        ("b.png", create_png_with_declared_size(60000)),
        ("a.y4m", b"YUV4MPEG2 W16000 H16000 F25:1 C444\nFRAME\n" + bytes(1000)),
        ("a_30000x30000.yuv", bytes(1000)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_oversized_frame_is_rejected_within_memory_and_time_limits(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    script = """if True:
        import resource, sys
        from facestream import InputError, Tracker, track
        Tracker()
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 200 * 2**20,) * 2)
        try:
            track(sys.argv[1])
        except InputError as error:
            print(error)
    """
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / name], text=True, timeout=60)
    assert "limit of 120 megapixels" in output
