"""`parameters` and `synthesize`, on projections of the head model."""

import re
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

from tests import clips
from tests.heads import create_face, write_track


def read_fap_file(path):
    header, *lines = Path(path).read_text().splitlines()
    frames = [
        dict(zip(np.flatnonzero(np.array(mask.split(), int)) + 1, map(int, values.split()[1:]), strict=True))
        for mask, values in zip(lines[::2], lines[1::2], strict=True)
    ]
    return header, pd.DataFrame(frames)


def render_dot(face, index=33):
    """Return a grey image with a bright dot on a landmark, by default the base of the nose."""
    y, x = np.indices((288, 352, 1))[:2] - np.reshape(face.landmarks[index, ::-1], (2, 1, 1, 1))
    return np.uint8(60 + 180 * np.exp(-(x**2 + y**2) / 18)).repeat(3, axis=2)


@pytest.mark.parametrize("landmarks", [False, True])
@pytest.mark.parametrize("roll", [0, 180])
def test_open_jaw_follows_the_jaw_and_not_the_pose(run_command, landmarks, roll):
    poses = [(0, 0)] * 6 + [(0, -20), (25, 0), (0, 15)]
    frames = [[create_face(*pose, roll)] for pose in poses] + [[create_face(0, 0, roll, jaw_open=0.7)]]
    write_track("a.csv", frames, landmarks)
    assert run_command("parameters", "a.csv", "--mpeg4", "b.csv").exit_code == 0
    rows = pd.read_csv("b.csv")
    assert rows.fap_3_open_jaw[:-1].max() < (150 if landmarks else 300) < 600 < rows.fap_3_open_jaw[9] < 1200
    assert rows.neutral_frame[0] < 6
    run_command("parameters", "a.csv", "--mpeg4", "c.csv", "--neutral", 9)
    assert pd.read_csv("c.csv").iloc[9, -3:].tolist() == [0, 0, 0]


def test_fap_file_and_costs_keep_people_apart(run_command):
    still, turned = create_face(shift=-60), create_face(30, face_id=1)
    write_track("a.csv", [[still, turned], [still], [still, turned]])
    assert "wrote face 0, and --face-id" in run_command("parameters", "a.csv", "--fap", "a.fap").stderr
    run_command("parameters", "a.csv", "--fap", "b.fap", "--face-id", 1)
    header, values = read_fap_file("b.fap")
    assert (header, values.shape) == ("2.1 a 25 3", (3, 37))
    np.testing.assert_allclose(np.degrees(values[49] * 1e-5), 30, atol=4)
    write_track("long.csv", [[still, turned]] * 400, landmarks=False)
    table = run_command("parameters", "long.csv").stdout
    for face_id in (0, 1):
        bits, rate = map(float, re.search(rf"\n {face_id} +1 +(\S+) +(\S+)", table).groups())
        assert (bits, rate) == pytest.approx((14, bits * 25 / 1000), rel=0.04)


def test_mesh_is_textured_from_the_reference(run_command):
    face = create_face(10, 0, 90)
    write_track("a.csv", [[face]])
    cv2.imwrite("first.png", render_dot(face))
    assert run_command("parameters", "a.csv", "--mesh", "my head.obj", "--reference", "first.png").exit_code == 0
    lines = Path("my head.obj").read_text().splitlines()
    texture = cv2.imread(Path(lines[0].removeprefix("mtllib ")).read_text().split()[-1])
    u, v = map(float, [line for line in lines if line.startswith("vt ")][33].split()[1:])
    assert texture[int(288 * (1 - v)), int(352 * u), 0] > 150


@pytest.mark.parametrize(
    "command", ["parameters --fap b", "parameters --mesh b", "synthesize --reference first.png -o b.mp4"]
)
def test_csv_without_landmarks_asks_for_them(run_command, command):
    write_track("a.csv", [[create_face()]], landmarks=False)
    completed = run_command(*command.split(), "a.csv")
    assert (completed.exit_code, [path.name for path in Path().iterdir()]) == (1, ["a.csv"])
    assert "--landmarks" in completed.stderr


@pytest.mark.parametrize(
    ("roll", "reference", "options"), [(0, "first.png", []), (180, "clip.mp4", ["--step", 1]), (90, "clip.mp4", [])]
)
def test_synthesis_moves_the_reference_with_the_face(run_command, working_directory, roll, reference, options):
    faces = [create_face(0, 0, roll, shift=(2 + 1j) * index) for index in range(5)]
    write_track("a.csv", [[], *([face] for face in faces)])
    cv2.imwrite("first.png", image := render_dot(faces[0]))
    clips.write_clip(working_directory / "clip.mp4", [0 * image, image, 0 * image])
    completed = run_command("synthesize", "a.csv", "--reference", reference, "-o", "b.mp4", *options)
    times, frames = clips.read_video(working_directory / "b.mp4")
    assert times == pytest.approx(np.arange(6) / 25)
    for frame, face in zip(frames[1:], faces, strict=True):
        assert np.argwhere(frame[..., 1] > 170).mean(axis=0)[::-1] == pytest.approx(face.nose, abs=0.7)
    assert ("kbit/s" in completed.stdout) == bool(options)


def test_comparison_scores_a_rigid_motion_as_nearly_exact(run_command, working_directory):
    faces = [create_face(shift=index) for index in range(6)]
    write_track("a.csv", [[face] for face in faces])
    clips.write_clip(working_directory / "clip.mp4", list(map(render_dot, faces)))
    run_command("synthesize", "a.csv", "--reference", "clip.mp4", "--compare-csv", "points.csv")
    points = pd.read_csv("points.csv")
    synthesis = points[points.codec == "synthesis"]
    assert synthesis.kbit_s.is_monotonic_decreasing
    assert synthesis.face_psnr_db[0] > 40
    assert points.codec.value_counts().to_dict() == {"synthesis": 5, "x264": 4}
    assert "Face SSIM" in Path("a.compare.svg").read_text()


def test_reference_of_another_video_is_refused(run_command, working_directory):
    clips.write_clip(working_directory / "clip.mp4", clips.render_frames()[:2])
    run_command("track", "clip.mp4", "--csv", "a.csv", "--landmarks")
    for name, image in (("same", clips.render_frames()[0]), ("other", render_dot(create_face()))):
        cv2.imwrite(f"{name}.png", image)
        completed = run_command("synthesize", "a.csv", "--reference", f"{name}.png", "-o", f"{name}.y4m")
        assert ("does not belong" in completed.stderr) == (name == "other") != Path(f"{name}.y4m").exists()


@pytest.mark.parametrize("roll", [0, 180])
def test_turn_to_profile_keeps_the_jaw_closed_and_the_yaw_growing(run_command, working_directory, roll):
    faces = [create_face(yaw, 0, roll) for yaw in range(85, -1, -5)]
    write_track("a.csv", [[face] for face in faces])
    cv2.imwrite("first.png", render_dot(faces[0], 3))  # on the near side of the jaw
    run_command("parameters", "a.csv", "--fap", "a.fap")
    values = read_fap_file("a.fap")[1]
    np.testing.assert_allclose(np.degrees(values[49] * 1e-5), range(85, -1, -5), atol=5)
    assert values[3].max() < 150
    run_command("synthesize", "a.csv", "--reference", "first.png", "-o", "b.y4m", "--step", 1)
    dot = np.argwhere(clips.read_video(working_directory / "b.y4m")[1][2, ..., 1] > 170).mean(axis=0)[::-1]
    assert dot == pytest.approx(faces[2].landmarks[3], abs=2)
