import re
import shlex
import shutil
import subprocess
from xml.etree import ElementTree

import av
import cv2
import numpy as np
import pytest

import facestream
from tests import clips
from tests.scenes import DEMO_CLIP, GROUND_TRUTH, REPOSITORY_ROOT, create_background

FACE, CORNER = np.s_[:, 125:165, 150:200], np.s_[:, :64, :64]


@pytest.fixture
def noisy_clip(working_directory):
    """A clip with Gaussian noise, which costs bits wherever the encoder preserves it."""
    rng = np.random.default_rng(0)
    frames = [np.uint8(np.clip(image + rng.normal(0, 6, (288, 352, 1)), 0, 255)) for image in clips.render_frames()]
    return clips.write_clip(working_directory / "clip.y4m", frames, codec="rawvideo")


def compute_region_errors(source, coded):
    difference = (clips.read_video(source)[1] - clips.read_video(coded)[1])[..., 1] ** 2
    return np.array([difference[region].mean() for region in (FACE, CORNER)])


def test_masks_are_lossless_and_equal_as_y4m_and_png(run_track, working_directory):
    source = clips.write_clip(working_directory / "clip.mp4", [*clips.render_frames(), create_background()])
    run_track(source, "--mask", "mask.y4m")
    for _ in range(2):
        assert run_track(source, "--mask", "masks", "--overwrite").exit_code == 0
    masks = clips.read_video(working_directory / "mask.y4m")[1][..., 0]
    np.testing.assert_array_equal(masks, [cv2.imread(f"masks/mask{frame:06}.png", 0) for frame in range(13)])
    assert set(np.unique(masks)) == {0, 255}
    assert not masks[-1].any()
    for mask, transform in zip(masks, clips.FRAME_TRANSFORMS, strict=False):
        centre = transform.transform_points(GROUND_TRUTH.anchors.mean())
        jaw = transform.transform_points(GROUND_TRUTH.jaw)
        for radius_ratio, level in ((0.9, 255), (1.1, 0)):
            points = np.rint(centre + radius_ratio * (jaw - centre))
            assert (mask[points.imag.astype(int), points.real.astype(int)] == level).all()
    (working_directory / "masks/thesis.tex").write_text("existing content")
    assert "not a directory of masks" in run_track(source, "--mask", "masks", "--overwrite").stderr


def test_mask_header_has_the_mean_rate_of_the_selection(run_track, working_directory):
    source = clips.write_clip(working_directory / "clip.mp4", timestamps=[*range(6), *range(10, 40, 5)])
    run_track(source, "--start", 0.4, "--end", 1.3, "--every", 2, "--mask", "mask.y4m")
    with av.open("mask.y4m") as container:
        assert container.streams.video[0].average_rate == pytest.approx(5 / 2)


def test_preset_selects_the_x264_settings(run_command, working_directory):
    source = clips.write_clip(working_directory / "clip.mp4", clips.render_frames()[:2])
    for preset, expected_setting in (("superfast", b" subme=1 "), ("slow", b" subme=8 ")):
        run_command("encode", source, "-o", f"{preset}.mp4", "--preset", preset)
        assert expected_setting in (working_directory / f"{preset}.mp4").read_bytes()  # in x264's SEI message


def test_plot_names_the_comparison_svg(run_command, working_directory):
    source = clips.write_clip(working_directory / "clip.mp4", clips.render_frames()[:2])
    run_command("encode", source, "--compare", "--preset", "superfast", "--plot", "curves.svg")
    (plot_path,) = working_directory.glob("*.svg")
    assert plot_path.name == "curves.svg"
    assert "Face: BD-rate" in "".join(ElementTree.parse(plot_path).getroot().itertext())


def test_quantiser_maps_offset_only_the_background(run_track, working_directory, noisy_clip):
    run_track(noisy_clip, "--qp-map", "x264.txt", "--svt-map", "svt.txt", "--strength", 20, "--every", 2)
    x264, svt = np.loadtxt("x264.txt", int), np.loadtxt("svt.txt", int)
    assert (x264[:, 0].tolist(), svt[:, 0].tolist()) == ([0, 2, 4, 6, 8, 10], [0, 1, 2, 3, 4, 5])
    assert x264[0, 1:].reshape(18, 22)[[0, 8], [0, 11]].tolist() == [20, 0]
    assert svt[0, 1:].reshape(5, 6)[[4, 2], [5, 2]].tolist() == [140, 0]
    assert len(np.unique(svt[:, 1:])) <= 8


def test_svt_offsets_scale_the_av1_step_as_qp_offsets_scale_the_h264_step(run_track, noisy_clip):
    base_indices = np.arange(40, 181)
    ac_steps = {40: 47, 95: 102, 120: 152, 140: 215, 160: 305, 180: 440, 200: 639, 220: 933, 255: 1828}  # 8-bit table

    def convert_to_qp(indices):
        return 6 * np.log2(np.interp(indices, list(ac_steps), list(ac_steps.values())))

    run_track(noisy_clip, "--svt-map", "default.txt")
    qp_offsets = convert_to_qp(base_indices + np.loadtxt("default.txt")[:, 1:].max()) - convert_to_qp(base_indices)
    assert qp_offsets.mean() == pytest.approx(8, abs=0.3)
    assert qp_offsets == pytest.approx(8, abs=2)
    run_track(noisy_clip, "--svt-map", "strongest.txt", "--strength", 40)
    assert np.loadtxt("strongest.txt")[:, 1:].max() == 255


def test_svt_av1_applies_the_map_to_the_background(run_track, working_directory, noisy_clip):
    encoder = shutil.which("SvtAv1EncApp")
    if not encoder or b"--roi-map-file" not in subprocess.run([encoder, "--help"], capture_output=True).stdout:
        pytest.skip("needs SvtAv1EncApp 1.6 or later")
    for name, strength in (("plain", 1), ("face", 16)):
        run_track(noisy_clip, "--svt-map", name, "--strength", strength)
        options = ["-b", f"{name}.ivf", "--crf", "12", "--roi-map-file", name]
        subprocess.run([encoder, "-i", noisy_clip, *options], check=True, capture_output=True)
    face, corner = compute_region_errors(noisy_clip, working_directory / "face.ivf") / compute_region_errors(
        noisy_clip, working_directory / "plain.ivf"
    )
    assert 2 * face < 3.2 < corner
    assert (working_directory / "face.ivf").stat().st_size < 0.8 * (working_directory / "plain.ivf").stat().st_size


def test_encoding_keeps_face_quality_and_reduces_file_size(run_command, working_directory, noisy_clip):
    run_command("encode", noisy_clip, "-o", "plain.mp4", "--crf", 18, "--strength", 0)
    run_command("encode", noisy_clip, "-o", "face.mp4", "--crf", 18)
    face, corner = compute_region_errors(noisy_clip, working_directory / "face.mp4") / compute_region_errors(
        noisy_clip, working_directory / "plain.mp4"
    )
    assert face < 1.1 < 1.5 < corner
    assert (working_directory / "face.mp4").stat().st_size < 0.6 * (working_directory / "plain.mp4").stat().st_size


def test_bitrate_and_low_delay_configure_the_rate_control(run_command, working_directory, noisy_clip):
    for bitrate in (200, 800):
        run_command("encode", noisy_clip, "-o", f"{bitrate}.mp4", "--bitrate", bitrate, "--low-delay")
        data = (working_directory / f"{bitrate}.mp4").read_bytes()
        assert all(setting in data for setting in (b" bframes=0 ", b" rc_lookahead=0 ", b" bitrate=%d " % bitrate))
        assert len(data) / 125 / (12 / 25) == pytest.approx(bitrate, rel=0.5)
    assert run_command("encode", noisy_clip, "-o", "a.mp4", "--bitrate", 200, "--crf", 20).exit_code == 2


def test_encoded_file_keeps_frame_order_and_audio(run_command, working_directory):
    assert (
        run_command(
            "encode", clips.write_clip(working_directory / "clip.mkv", audio_codec="aac"), "-o", "a.mp4"
        ).exit_code
        == 0
    )
    times, frames = clips.read_video(working_directory / "a.mp4")
    assert times == pytest.approx(np.arange(12) / 25)
    assert abs(frames - clips.render_frames())[FACE].mean(axis=(1, 2, 3)).max() < 5
    with av.open(working_directory / "a.mp4") as container:
        assert [stream.codec_context.name for stream in container.streams] == ["h264", "aac"]


def test_comparison_matches_the_rate_and_psnr_of_the_encoded_file(run_command, working_directory, noisy_clip):
    table = run_command("encode", noisy_clip, "-o", "a.mp4", "--crf", 24, "--compare-csv", "points.csv").stdout
    rate, _, _, frame_psnr = map(float, re.search(r"face-aware +24 (.*)", table)[1].split())
    point = clips.read_rows(working_directory / "points.csv")[6]
    assert (float(point["kbit_s"]), float(point["frame_psnr_db"])) == pytest.approx((rate, frame_psnr), abs=0.06)
    with av.open(working_directory / "a.mp4") as coded, av.open(noisy_clip) as source:
        planes = [
            np.array([frame.to_ndarray()[:288] for frame in file.decode(video=0)], float) for file in (coded, source)
        ]
        assert rate == pytest.approx(coded.streams.video[0].codec_context.bit_rate / 1000, rel=0.04)
    assert frame_psnr == pytest.approx(10 * np.log10(255**2 / np.mean(np.subtract(*planes) ** 2)), abs=0.05)


def test_comparison_without_a_face_prints_not_available(run_command, working_directory):
    completed = run_command(
        "encode", clips.write_clip(working_directory / "wall.mp4", [create_background()] * 3), "--compare"
    )
    assert re.search(r"face +n/a +n/a", completed.stdout)
    assert (working_directory / "wall.compare.svg").exists()


def test_documented_experiment_runs(run_command, working_directory):
    images = [result.image for result in facestream.track(DEMO_CLIP, end=1.5)]
    (working_directory / "videos").mkdir()
    clips.write_clip(working_directory / "videos" / DEMO_CLIP.name, images)
    text = (REPOSITORY_ROOT / "docs/experiment.md").read_text()
    lines = re.findall(r"^facestream (.*)", text, re.MULTILINE)
    stdout_text = ""
    for line in lines:
        completed = run_command(*shlex.split(line, comments=True))
        assert completed.exit_code == 0, (line, completed.stderr)
        stdout_text += completed.stdout
    face, background = (
        float(re.search(rf"\n {region} +([-+][\d.]+)", stdout_text)[1]) for region in ("face", "background")
    )
    assert face < -10 < 0 < background
    assert "bits a frame" in stdout_text
    for name in re.findall(r"`(\w+\.(?:compare\.svg|svg|html|csv))`", text):
        assert (working_directory / name).stat().st_size
