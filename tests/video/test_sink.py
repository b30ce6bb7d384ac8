"""Timestamps, colours and passthrough streams of written videos."""

from fractions import Fraction

import av
import numpy as np
import pytest
from av.stream import Disposition

from facestream.video.frame import Frame
from facestream.video.sink import VIDEO_FORMATS, VideoSink
from facestream.video.source import VideoSource
from tests import clips


@pytest.mark.parametrize(
    "video_format", [VIDEO_FORMATS[".mp4"], VIDEO_FORMATS[".mp4"].adapt_to_live()], ids=["file", "live"]
)
def test_long_pause_in_directshow_time_base(tmp_path, video_format):
    expected_times = [index / 25 + (220 if index > 5 else 0) for index in range(clips.FRAME_COUNT)]
    with VideoSource(clips.write_clip(tmp_path / "in.mp4")) as source:
        source.time_base = Fraction(1, 10**7)
        sink = VideoSink(f"file:{tmp_path / 'out.mp4'}", video_format, source)
        for frame, time in zip(source, expected_times, strict=True):
            sink.converter.convert_frame(frame, output_frame := sink.converter.allocate_frame())
            sink.write(
                output_frame, Frame(frame.decoded, frame.geometry, frame.index, round(time * 1e7), source.time_base)
            )
        sink.close()
    assert clips.read_video(tmp_path / "out.mp4")[0] == pytest.approx(expected_times)


@pytest.mark.parametrize("name", ["in.mov", "in.mkv"])
def test_variable_rate_y4m_has_the_duration_of_its_selection(run_track, working_directory, name):
    timestamps = [*range(20), *range(20, 140, 6)]
    clips.write_clip(working_directory / name, [np.zeros((32, 32, 3), np.uint8)] * 40, timestamps=timestamps)
    for options, expected_rate in ([], 39 / (134 / 25)), (["--end", 0.8], 25), (["--start", 2], 25 / 6):
        run_track(name, "-o", "out.y4m", "--overwrite", *options)
        with av.open("out.y4m") as container:
            assert float(container.streams.video[0].average_rate) == pytest.approx(expected_rate, rel=1e-3)


def test_variable_rate_source_reports_its_mean_rate(data_directory):
    with VideoSource(data_directory / "clips/noface_face.mov") as source:
        assert (source.nominal_rate, float(source.rate)) == (120, pytest.approx(26.5, abs=0.05))


@pytest.mark.parametrize(("matrix", "tag"), [("itu709", 1), ("itu601", 6), ("bt2020", 9)])
@pytest.mark.parametrize("output_name", ["out.y4m", "out.mp4"])
def test_colours_are_preserved_for_every_matrix(run_track, working_directory, matrix, tag, output_name):
    red = np.full((32, 32, 3), (40, 49, 199), np.uint8)
    frame = av.VideoFrame.from_ndarray(red, format="bgr24").reformat(format="yuv420p", dst_colorspace=matrix)
    with av.open("in.mkv", "w") as container:
        stream = container.add_stream("ffv1", rate=25, width=32, height=32)
        stream.codec_context.colorspace = tag
        container.mux(stream.encode(frame) + stream.encode())
    run_track("in.mkv", "-o", output_name)
    assert (
        abs(clips.read_video(working_directory / output_name)[1] - red).max() <= 5
    )  # swscale decodes this red up to 4 too dark


def read_audio(path):
    with av.open(path) as container:
        return np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])


@pytest.mark.parametrize("output_name", ["out.mkv", "out.mp4", "out.webm"])
def test_audio_trimmed_by_an_edit_list_keeps_its_length(run_track, working_directory, output_name):
    clips.write_clip(working_directory / "full.mp4", [np.zeros((32, 32, 3), np.uint8)] * 50, audio_codec="aac")
    with av.open("full.mp4") as full, av.open("trimmed.mp4", "w") as trimmed:
        streams = [trimmed.add_stream_from_template(stream) for stream in full.streams]
        for packet in full.demux():
            if packet.size:
                offset = round(0.8 / float(packet.time_base))
                packet.pts, packet.dts = packet.pts - offset, packet.dts - offset
                packet.stream = streams[packet.stream_index]
                trimmed.mux(packet)
    run_track("trimmed.mp4", "-o", output_name)
    assert len(read_audio(output_name)) / 48000 == pytest.approx(1.2, abs=0.05)


def write_subtitled_clip(path):
    """Write 2 s of video with German audio, three French cues and two chapters."""
    clips.write_clip(path.with_name("plain.mkv"), [np.zeros((32, 32, 3), np.uint8)] * 50, audio_codec="aac")
    cues = ("0,100", "0,300", "Un"), ("0,500", "1,200", "Café"), ("1,500", "1,900", "Trois")
    text = "".join(f"1\n00:00:0{start} --> 00:00:0{end}\n{cue_text}\n\n" for start, end, cue_text in cues)
    path.with_suffix(".srt").write_text(text, encoding="utf-8")
    with (
        av.open(path.with_name("plain.mkv")) as plain,
        av.open(path.with_suffix(".srt")) as srt,
        av.open(path, "w") as output,
    ):
        streams = {stream.type: output.add_stream_from_template(stream) for stream in (*plain.streams, *srt.streams)}
        streams["audio"].metadata["language"], streams["subtitle"].metadata["language"] = "deu", "fra"
        streams["subtitle"].disposition = Disposition.default
        output.set_chapters(
            [
                {
                    "id": index + 1,
                    "start": index,
                    "end": index + 1,
                    "time_base": Fraction(1),
                    "metadata": {"title": title},
                }
                for index, title in enumerate(["Intro", "Outro"])
            ]
        )
        for packet in (*srt.demux(), *plain.demux()):
            if packet.size:
                packet.stream = streams[packet.stream.type]
                output.mux(packet)


def read_cues(path):
    with av.open(path) as container:
        return [
            (
                round(float(packet.pts * packet.time_base), 1),
                round(float(packet.duration * packet.time_base), 1),
                cue.dialogue.decode(),
            )
            for packet in container.demux(subtitles=0)
            if packet.size
            for cue in packet.decode()
        ]


@pytest.mark.parametrize("suffixes", [[".mkv"], [".webm"], [".mov"], [".mp4", ".mp4"], [".mp4", ".mkv"]], ids=str)
def test_subtitles_chapters_and_languages_are_kept(run_track, working_directory, suffixes):
    write_subtitled_clip(path := working_directory / "talk.mkv")
    for index, suffix in enumerate(suffixes):
        source, path = path, working_directory / f"out{index}{suffix}"
        assert run_track(source, "-o", path).exit_code == 0
    assert read_cues(path) == [(0.1, 0.2, "Un"), (0.5, 0.7, "Café"), (1.5, 0.4, "Trois")]
    with av.open(path) as container:
        assert container.streams.audio[0].language in ("deu", "ger")
        assert container.streams.subtitles[0].language in ("fra", "fre")
        assert [chapter["metadata"]["title"] for chapter in container.chapters()] == ["Intro", "Outro"]


def test_a_selection_trims_subtitles_and_chapters(run_track, working_directory):
    write_subtitled_clip(working_directory / "talk.mkv")
    run_track("talk.mkv", "--start", 0.8, "--end", 1.6, "-o", "out.mkv")
    assert read_cues("out.mkv") == [(0, 0.4, "Café"), (0.7, 0.1, "Trois")]
    with av.open("out.mkv") as container:
        spans = [
            float(chapter[key] * chapter["time_base"]) for chapter in container.chapters() for key in ("start", "end")
        ]
    assert spans == pytest.approx([0, 0.2, 0.2, 0.8], abs=0.03)
