import gc
import json

import av
import cv2
import numpy as np
import pillow_heif
import pytest
from click.testing import CliRunner
from PIL import ExifTags, Image

import facestream
from facestream.app import images
from facestream.cancellation import CancellationToken
from facestream.cli.main import app
from facestream.config import SkinOptions
from facestream.geometry import SimilarityTransform
from facestream.skin.marks import AnchoredMarks
from tests import clips, synthetic_skin
from tests.scenes import create_background
from tests.synthetic_skin import FACE_TRANSFORM, IMAGE_SIZE, create_marked_face
from tools.synthetic_video import warp_image


def read_json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def get_inflammatory_positions(result):
    return [complex(entry["x"], entry["y"]) for entry in result["lesions"] if entry["kind"] == "inflammatory"]


def save_with_orientation(path, image, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(image[..., ::-1]).save(path, exif=exif, quality=95)


def test_lesion_is_found_in_every_image_format_and_orientation(run_command, working_directory):
    face = create_marked_face()
    for suffix in ("jpg", "png", "webp", "tiff"):
        cv2.imwrite(f"plain.{suffix}", face)
        save_with_orientation(f"turned.{suffix}", np.rot90(face), 6)
    save_with_orientation("mirrored.jpg", face.swapaxes(0, 1), 5)
    Image.fromarray(face[..., ::-1]).convert("CMYK").save("print.jpg", quality=95)
    cv2.imwrite("alpha.png", cv2.cvtColor(face, cv2.COLOR_BGR2BGRA))
    for suffix in ("png", "tiff"):
        cv2.imwrite(f"deep.{suffix}", face.astype(np.uint16) * 257)
    (working_directory / "100%d: [b]名.jpg").write_bytes((working_directory / "plain.png").read_bytes())
    names = sorted(path.name for path in working_directory.iterdir())
    completed = run_command("skin", *names, "--json", "out.jsonl")
    assert completed.exit_code == 0, completed.stderr
    results = read_json_lines(working_directory / "out.jsonl")
    assert [result["image"] for result in results] == names
    assert "[b]" in completed.stdout
    for result in results:
        assert get_inflammatory_positions(result) == [
            pytest.approx(FACE_TRANSFORM.transform_points(synthetic_skin.CHEEK_R), abs=3)
        ], result["image"]


@pytest.mark.parametrize(("alpha", "expected_lesions"), [(255, [60 + 70j]), (0, [])])
def test_transparent_pixels_are_not_analysed(run_command, working_directory, alpha, expected_lesions):
    skin = synthetic_skin.add_lesions(synthetic_skin.create_plain_skin(), {60 + 70j: "inflammatory"})
    image = cv2.cvtColor(synthetic_skin.convert_to_uint8(skin), cv2.COLOR_BGR2BGRA)
    image[:, :120, 3] = alpha
    cv2.imwrite("close_up.png", image)
    run_command("skin", "close_up.png", "--crop", "--json", "a.jsonl")
    (record,) = read_json_lines(working_directory / "a.jsonl")
    assert [complex(lesion["x"], lesion["y"]) for lesion in record["lesions"]] == pytest.approx(expected_lesions, abs=3)


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_concurrent_runs_do_not_replace_each_others_images(run_command, working_directory, monkeypatch, flags):
    cv2.imwrite("wall.png", create_background())
    read_photo = images.read_photo

    def write_output_and_read_photo(path):
        (working_directory / "marked.png").write_text("from another run")
        return read_photo(path)

    monkeypatch.setattr(images, "read_photo", write_output_and_read_photo)
    completed = run_command("skin", "wall.png", "-o", "marked.png", *flags)
    assert (completed.exit_code, "marked.recovered.png" in completed.stderr) == (1, True)
    assert (working_directory / "marked.png").read_text() == "from another run"
    assert cv2.imread("marked.recovered.png").shape == create_background().shape


def test_unreadable_photos_are_reported_and_the_others_analysed(run_command, working_directory):
    cv2.imwrite("face.jpg", create_marked_face())
    cv2.imwrite("face.png", cv2.cvtColor(create_marked_face(), cv2.COLOR_BGR2GRAY))
    cv2.imwrite("wall.png", create_background())
    (working_directory / "text.jpg").write_text("not a photo")
    (working_directory / "half.jpg").write_bytes((working_directory / "face.jpg").read_bytes()[:20000])
    unreadable_names = ["text.jpg", "half.jpg", clips.write_clip(working_directory / "clip.mp4").name]
    completed = run_command("skin", *unreadable_names, "face.jpg", "face.png", "wall.png", "--out-dir", "out", "--maps")
    assert completed.exit_code == 1
    assert [line.split(": ")[1] for line in completed.stderr.splitlines()[:-1]] == unreadable_names
    statuses = [
        (entry["wrinkle_status"], entry["acne_status"])
        for entry in read_json_lines(working_directory / "out/skin.jsonl")
    ]
    assert statuses == [("ok", "ok"), ("ok", "no_colour"), ("no_face", "no_face")]
    expected_names = {
        "face.jpg.skin.jpg",
        "face.png.skin.jpg",
        "wall.skin.jpg",
        "face.jpg.melanin.png",
        "face.jpg.haemoglobin.png",
    }
    assert {path.name for path in (working_directory / "out").iterdir()} == expected_names | {"skin.jsonl"}


def test_failed_run_does_not_replace_existing_results(run_command, working_directory):
    cv2.imwrite("face.jpg", create_marked_face())
    (working_directory / "a.jsonl").write_text("existing content")
    assert "a.partial.jsonl" in run_command("skin", "face.jpg", "absent.jpg", "--json", "a.jsonl", "--overwrite").stderr
    assert (working_directory / "a.jsonl").read_text() == "existing content"
    assert len(read_json_lines(working_directory / "a.partial.jsonl")) == 1


def test_overlay_marks_the_lesions_and_never_replaces_the_input(run_command, working_directory):
    cv2.imwrite("face.png", create_marked_face())
    assert "is an input" in run_command("skin", "face.png", "-o", "face.png", "--overwrite").stderr
    run_command("skin", "face.png", "--acne", "-o", "marked.png")
    changes = cv2.imread("marked.png").astype(int) - create_marked_face()
    y, x = np.nonzero(changes[:500, :, 2] < -10)  # above the legend; the white outline only brightens
    distances = abs(
        (x + 1j * y)[:, None]
        - FACE_TRANSFORM.transform_points(np.array([synthetic_skin.CHEEK_R, synthetic_skin.CHEEK_L]))
    )
    assert distances.min(axis=1).max() < 14
    assert (distances < 14).sum(axis=0).min() > 20


SHARP_FRAME_INDICES = {3, 17, 31}


def compute_frame_transform(frame):
    return SimilarityTransform(complex(frame, -frame / 2), np.exp(0.002j * frame))


@pytest.fixture
def clip(working_directory):
    frames = [warp_image(create_marked_face(), compute_frame_transform(frame), IMAGE_SIZE) for frame in range(40)]
    blurred = [
        image if frame in SHARP_FRAME_INDICES else cv2.GaussianBlur(image, (0, 0), 2)
        for frame, image in enumerate(frames)
    ]
    return clips.write_clip(working_directory / "clip.mp4", blurred)


def test_sharpest_frame_of_each_interval_is_analysed_deterministically(run_track, working_directory, clip):
    for name in ("a", "b"):
        run_track(clip, "--skin-json", f"{name}.jsonl", "--keyframe-every", 1, "--stats", f"{name}.csv")
    assert (working_directory / "a.jsonl").read_bytes() == (working_directory / "b.jsonl").read_bytes()
    results = read_json_lines(working_directory / "a.jsonl")
    assert [(entry["frame"], entry["time_s"], entry["face_id"]) for entry in results] == [
        (n, n / 25, 0) for n in sorted(SHARP_FRAME_INDICES)
    ]
    for result in results:
        assert get_inflammatory_positions(result) == [
            pytest.approx(
                compute_frame_transform(result["frame"])
                .compose_with(FACE_TRANSFORM)
                .transform_points(synthetic_skin.CHEEK_R),
                abs=3,
            )
        ]
    assert float(clips.read_rows(working_directory / "a.csv")[25]["skin_ms"]) > 0


def test_marks_move_with_the_face(clip):
    results = list(facestream.track(clip, acne=True, keyframe_every=1))
    assert [keyframe.frame for result in results for keyframe in result.keyframes] == sorted(SHARP_FRAME_INDICES)
    for result in results[8:]:
        (outline,) = [mark.points for mark in result.faces[0].marks if mark.kind == "inflammatory"]
        assert (
            abs(
                complex(*outline.mean(axis=0))
                - compute_frame_transform(result.frame)
                .compose_with(FACE_TRANSFORM)
                .transform_points(synthetic_skin.CHEEK_R)
            )
            < 4
        )
    skin_overlay = facestream.draw(result.image, result.faces, layers=["skin"])
    assert (skin_overlay != result.image).any()


def test_marks_are_hidden_when_the_head_turns_away():
    (face,) = facestream.Tracker().update(create_marked_face())
    anchored_marks = AnchoredMarks(facestream.analyse_skin(create_marked_face(), face), face)
    assert anchored_marks.project_to_face(face)
    face.yaw += 25
    assert not anchored_marks.project_to_face(face)


def test_live_keyframes_have_the_times_of_the_recording(run_live_command, working_directory, clip):
    assert run_live_command(clip, "--no-show", "--acne", "--skin-json", "a.jsonl", "--csv", "a.csv").exit_code == 0
    times = {row["frame"]: float(row["time_s"]) for row in clips.read_rows(working_directory / "a.csv")}
    results = read_json_lines(working_directory / "a.jsonl")
    assert [(entry["wrinkle_status"], entry["acne_status"]) for entry in results] == [("not_run", "ok")] * 2
    assert all(times[str(entry["frame"])] == pytest.approx(entry["time_s"]) for entry in results)


def test_summary_reports_the_minimum_eye_distance(run_track, working_directory):
    completed = run_track(clips.write_clip(working_directory / "cif.mp4"), "--wrinkles")
    assert "too small" in completed.stderr
    assert "80 needed" in completed.stderr
    assert {entry["wrinkle_status"] for entry in read_json_lines(working_directory / "cif.tracked.jsonl")} == {
        "too_small"
    }


@pytest.mark.parametrize("name", ["tiled.heic", "jpeg.tif"])
def test_tiled_heic_and_jpeg_compressed_tiff_are_analysed(run_command, working_directory, name):
    pillow_heif.register_heif_opener()
    Image.fromarray(create_marked_face()[..., ::-1]).save(name, tile_size=256, compression="jpeg", quality=90)
    run_command("skin", name, "--json", "file.jsonl")
    CliRunner().invoke(app, ["skin", "-", "--json", "pipe.jsonl"], input=(working_directory / name).read_bytes())
    for json_name in "file.jsonl", "pipe.jsonl":
        (result,) = read_json_lines(working_directory / json_name)
        assert get_inflammatory_positions(result) == [
            pytest.approx(FACE_TRANSFORM.transform_points(synthetic_skin.CHEEK_R), abs=3)
        ]


def test_video_input_prints_a_one_line_hint(run_command, working_directory):
    path = clips.write_clip(working_directory / "clip.mp4")
    for result in run_command("skin", path), CliRunner().invoke(app, ["skin", "-"], input=path.read_bytes()):
        assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
        assert "use `facestream track --wrinkles --acne`" in result.stderr


@pytest.mark.parametrize("name", ["a.jpg", "a.jp2", "no_suffix"])
def test_decoded_photos_are_released_without_automatic_garbage_collection(working_directory, name):
    Image.fromarray(create_background()).save(name, None if "." in name else "JPEG")

    def count_decoded_images():
        job = images.PhotoJob([name], SkinOptions(), 1, images.PhotoOutputOptions())
        job.analyse_photos(CancellationToken(), lambda *_: None)
        assert not job.has_input_error
        return sum(type(item) is av.VideoFrame or issubclass(type(item), Image.Image) for item in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        assert len({count_decoded_images() for _ in range(3)}) == 1
    finally:
        gc.enable()
