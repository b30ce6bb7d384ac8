"""The writer of each output type."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2

from facestream.config import OutputType
from facestream.errors import OutputError
from facestream.formats import stats_csv, track_csv
from facestream.geometry import Pixels
from facestream.output.atomic import AtomicOutput, FileState, format_mask_name
from facestream.output.paths import OutputOptions, is_directory_name
from facestream.output.writer import Writer
from facestream.results import FrameResult
from facestream.results.skin import Keyframe
from facestream.timing import Stopwatch
from facestream.video.source import VideoSource


def open_writer(
    output_type: OutputType, output: AtomicOutput, source: VideoSource, options: OutputOptions, live: bool
) -> Writer:
    """Open `output` for the results of `source`. The caller commits `output` after it closes the writer."""
    if output_type == OutputType.CSV:
        return _open_csv_writer(output, options, live, is_real_time=live or (source.is_stream and output.is_stream))
    if output_type == OutputType.STATS:
        return _open_file_writer(output, stats_csv.format_header(live), stats_csv.format_row)
    if output_type == OutputType.SKIN:
        return _open_skin_writer(output)

    # Deferred, so that a run to a CSV starts sooner.
    from facestream.coding.maps import MapEncoder
    from facestream.output import figures, video_writers

    map_encoder = MapEncoder(source, options.encode_options)
    match output_type:
        case OutputType.VIDEO:
            return video_writers.open_overlay_video_writer(output, source, options, live)
        case OutputType.FIGURE:
            figure_writer = figures.FigureWriter(output, options)
            return Writer(figure_writer.write_result, figure_writer.close)
        case OutputType.CODED:
            return video_writers.open_coded_video_writer(output, source, options, map_encoder)
        case OutputType.MASK if is_directory_name(output.path):
            return _open_mask_directory_writer(output, map_encoder.encode_mask_png)
        case OutputType.MASK:
            return _open_file_writer(output, map_encoder.format_mask_header(), map_encoder.encode_mask_frame)
        case OutputType.QP_MAP:
            return _open_file_writer(output, "", map_encoder.format_x264_line)
        case OutputType.SVT_MAP:
            return _open_file_writer(output, "", map_encoder.format_svt_line)


def validate_live_video_path(path: Path) -> None:
    from facestream.video.sink import select_video_format  # deferred, as in `open_writer`

    if select_video_format(path).is_constant_rate:
        raise OutputError(f"{path}: Y4M has no timestamps, so it would not play at true speed; use .mp4")


def write_image(path: Path, image: Pixels, initial_states: Mapping[Path, FileState]) -> None:
    """Write a BGR image atomically, in the format of the suffix of `path`, or as PNG if it has none."""
    is_encoded, data = cv2.imencode(path.suffix or ".png", image)
    if not is_encoded:
        raise OutputError(f"{path}: this format cannot hold an image of {image.shape[1]}x{image.shape[0]}")
    AtomicOutput(path, initial_states).write_atomically(data.tobytes())


def _open_file_writer(
    output: AtomicOutput, header: str | bytes, serialise_result: Callable[[FrameResult], Any]
) -> Writer:
    """Write `header`, and then each serialised result. The file is text or binary according to `header`."""
    file = output.open_text()
    write_data: Callable[[Any], int] = file.write if isinstance(header, str) else file.buffer.write
    write_data(header)

    def write_result(result: FrameResult, stopwatch: Stopwatch) -> None:
        write_data(serialise_result(result))
        stopwatch.record_lap("export")

    return Writer(write_result, file.close)


def _open_csv_writer(output: AtomicOutput, options: OutputOptions, live: bool, is_real_time: bool) -> Writer:
    """Write the track CSV. If `is_real_time`, no row waits for a batch to fill."""
    formatter, file = track_csv.RowFormatter(live, options.landmarks, options.expressions), output.open_text()
    if is_real_time:
        formatter.batch_size = 1
    file.write(formatter.header)

    def write_result(result: FrameResult, stopwatch: Stopwatch) -> None:
        if lines := formatter.add_result(result):
            file.write(lines)
        stopwatch.record_lap("export")

    def close_file() -> None:
        with file:
            file.write(formatter.flush_rows())

    return Writer(write_result, close_file)


def _open_skin_writer(output: AtomicOutput) -> Writer:
    from facestream.formats import skin_json  # deferred, as in `open_writer`

    file = output.open_text()

    def write_keyframes(keyframes: Sequence[Keyframe]) -> None:
        file.write(skin_json.format_keyframe_records(keyframes))

    def write_result(result: FrameResult, stopwatch: Stopwatch) -> None:
        write_keyframes(result.keyframes)
        stopwatch.record_lap("export")

    return Writer(write_result, file.close, write_keyframes=write_keyframes)


def _open_mask_directory_writer(output: AtomicOutput, encode_png: Callable[[FrameResult], bytes]) -> Writer:
    output.temporary_path.mkdir()

    def write_result(result: FrameResult, stopwatch: Stopwatch) -> None:
        (output.temporary_path / format_mask_name(result.frame)).write_bytes(encode_png(result))
        stopwatch.record_lap("export")

    return Writer(write_result, lambda: None)
