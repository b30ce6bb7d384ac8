"""Runs `facestream skin`, and prints its table."""

from collections.abc import Sequence

from facestream.app.images import PhotoJob, PhotoOutputOptions, PhotoTask
from facestream.cli.console import (
    announce_compilation,
    print_error,
    print_output_paths,
    print_small_face_notice,
    print_table,
    show_progress_bar,
)
from facestream.cli.exit_status import SignalCancellationToken, handle_cli_errors
from facestream.config import SkinOptions
from facestream.errors import InputError
from facestream.output.atomic import STANDARD_OUTPUT
from facestream.results.skin import Skin

_MAX_LISTED_IMAGES = 3


@handle_cli_errors
def analyse_photos(
    paths: Sequence[str],
    skin_options: SkinOptions,
    max_faces: int | None,
    output_options: PhotoOutputOptions,
    max_processes: int | None,
) -> int:
    """Analyse the photos and directories at `paths`, print a row for each face, and return the exit status."""
    cancellation = SignalCancellationToken()
    job = PhotoJob(paths, skin_options, max_faces, output_options)
    rows, small_eye_distances = list[list[str]](), list[float]()

    def report_outcome(task: PhotoTask, outcome: list[Skin] | InputError) -> None:
        if isinstance(outcome, InputError):
            print_error(outcome)
        else:
            rows.extend([task.path, *_format_cells(skin)] for skin in outcome)
            small_eye_distances.extend(skin.eye_distance for skin in outcome if skin.is_too_small and skin.eye_distance)
        on_progress(job.done_count, len(job.tasks))

    try:
        with announce_compilation(), show_progress_bar("photos") as on_progress:
            job.analyse_photos(cancellation, report_outcome, max_processes)
    finally:
        json_path = job.committed_json_path
        if json_path not in (None, STANDARD_OUTPUT) and job.done_count < len(job.tasks):
            print_error(f"ended after {job.done_count} of {len(job.tasks)} photos, whose results are in {json_path}")
    if rows:
        length_heading = f"length in {'eye distances' if max_faces else 'pixels'}"
        is_stdout_free = STANDARD_OUTPUT not in (job.json_path, output_options.overlay_path)
        print_table(["photo", "wrinkles", length_heading, "inflamed", "pigmented"], rows, on_stdout=is_stdout_free)
        if small_eye_distances:
            print_small_face_notice("A face is", max(small_eye_distances))
        image_paths = [
            path for task in job.tasks[: job.done_count] for path in task.list_output_paths() if path.exists()
        ]
        listed_paths = image_paths if len(image_paths) <= _MAX_LISTED_IMAGES else [image_paths[0].parent]
        print_output_paths([*filter(None, [json_path]), *listed_paths])
    return cancellation.exit_status or int(job.has_input_error)


def _format_cells(skin: Skin) -> list[str]:
    """Return two cells for each analysis: its totals, or its status if that is not "ok"."""
    inflamed_count = sum(lesion.kind == "inflammatory" for lesion in skin.lesions)
    wrinkle_cells = [str(len(skin.wrinkles)), f"{sum(wrinkle.length for wrinkle in skin.wrinkles):.2f}"]
    acne_cells = [str(inflamed_count), str(len(skin.lesions) - inflamed_count)]
    analyses = (skin.wrinkle_status, wrinkle_cells), (skin.acne_status, acne_cells)
    return [
        cell for status, cells in analyses for cell in (cells if status == "ok" else [status.replace("_", " "), ""])
    ]
