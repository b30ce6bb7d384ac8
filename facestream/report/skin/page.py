"""Embeds the time series and the comparisons of a skin JSON Lines file in the HTML template. page.js draws them."""

import os
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from facestream.config import DecodeOptions
from facestream.errors import InputError
from facestream.formats.skin_json import SkinRecord, read_records
from facestream.report.skin.comparison import TOTAL_NAMES, WHOLE_FACE, compare_lesions, compare_totals, find_obstacle
from facestream.report.skin.pictures import (
    VIEW_HEIGHT,
    VIEW_WIDTH,
    compute_view_transform,
    convert_marks,
    render_keyframes,
    render_photos,
)
from facestream.report.skin.series import Sample, SeriesKey, collect_history, compute_fair_limit, select_evenly
from facestream.report.template import render_template
from facestream.results.skin import AnalysisMethod, Skin
from facestream.skin.regions import REGION_LABELS

MAX_DETAILED_COUNT = 40  # over all series: the samples that have a picture, and can be compared in any pair
_MAX_REGION_COUNT = 24
_MAX_NAME_LENGTH = 120
_VERDICT_CODES = {"within": "=", "exceeds": "!", "unmeasured": "?", "other_area": "a", None: "-"}
_AXIS_ORDER = ("date", "order", "video")


def render_skin_page(json_path: Path, source: str | None, decode_options: DecodeOptions) -> str:
    """Return a self-contained HTML page. `source` is the analysed video, or a directory that holds the photos."""
    try:
        with np.errstate(over="raise", invalid="raise"):
            return render_template(Path(__file__).parent, _describe_file(json_path, source, decode_options))
    except ArithmeticError as error:
        raise InputError(f"{json_path}: has a number that is out of range ({error})") from error


def _describe_file(json_path: Path, source: str | None, decode_options: DecodeOptions) -> dict[str, Any]:
    history = collect_history(read_records(json_path))
    if not (history.series or history.unanalysed_count):
        raise InputError(f"{json_path}: has no skin results")
    keys = sorted(
        history.series, key=lambda key: (key.face_id is None, key.video_index, key.face_id, _AXIS_ORDER.index(key.axis))
    )
    limit = compute_fair_limit([len(history.series[key]) for key in keys], MAX_DETAILED_COUNT)
    detailed_indices = {key: select_evenly(history.series[key], limit) for key in keys}
    records = {(key, index): history.series[key][index].record for key in keys for index in detailed_indices[key]}
    if source and not Path(source).is_dir():
        if len({key.video_index for key in keys}) > 1 or any(key.axis != "video" for key in keys):
            raise InputError(f"{source}: is not a directory, and {json_path} does not describe a single video")
        pictures = render_keyframes(list(records.values()), source, decode_options)
    else:
        pictures = render_photos(list(records.values()), json_path, Path(source) if source else None)
    picture_by_sample = dict(zip(records, pictures, strict=True))
    return {
        "name": json_path.name,
        "view": [VIEW_WIDTH, VIEW_HEIGHT],
        "totalNames": TOTAL_NAMES,
        "seriesCount": len(history.sample_counts),
        "unanalysedCount": history.unanalysed_count,
        "unanalysed": [
            [_format_label(record), record.skin.wrinkle_status, record.skin.acne_status]
            for record in history.unanalysed_records
        ],
        "series": [
            _describe_series(
                key, history.series[key], {index: picture_by_sample[key, index] for index in detailed_indices[key]}
            )
            | {"sampleCount": history.sample_counts[key]}
            for key in keys
        ],
    }


def _describe_series(key: SeriesKey, samples: Sequence[Sample], pictures: dict[int, str | None]) -> dict[str, Any]:
    """`pictures` has the indices of the detailed samples as its keys."""
    skins = [sample.record.skin for sample in samples]
    region_names = {name for skin in skins for name in skin.regions}
    regions = sorted(region_names, key=lambda name: (REGION_LABELS.get(name, np.inf), name))[:_MAX_REGION_COUNT]
    methods = list(dict.fromkeys(skin.method for skin in skins))
    directory = os.path.dirname(os.path.commonprefix([sample.record.image or "" for sample in samples]))  # noqa: PTH120, RUF071
    baselines: dict[AnalysisMethod | None, int] = {}
    descriptions = []
    for index, ((time, record), skin) in enumerate(zip(samples, skins, strict=True)):
        if not find_obstacle(skin, skin):
            baselines.setdefault(skin.method, index)
        baseline = baselines.get(skin.method, index)
        description = {
            "time": time,
            "label": _format_label(record, directory),
            "method": methods.index(skin.method),
            "flags": list(dict.fromkeys(skin.quality.flags)) if skin.quality else [],
            "totals": [_list_totals(skin, regions, name) for name in TOTAL_NAMES],
            "isBaseline": baselines.get(skin.method) == index,
            "sinceBaseline": _describe_totals(skins[baseline], skin, regions),
        }
        if index in pictures:
            transform = compute_view_transform(skin)
            description["detail"] = {"picture": pictures[index], "marks": transform and convert_marks(skin, transform)}
        descriptions.append(description)
    comparisons = {}
    for first, second in combinations(pictures, 2):
        comparison = comparisons[f"{first} {second}"] = _describe_totals(skins[first], skins[second], regions)
        if "obstacle" not in comparison:
            comparison["lesions"] = compare_lesions(skins[first], skins[second], has_lasting_ids=key.axis == "video")
    return key._asdict() | {
        "regions": [name[:_MAX_NAME_LENGTH] for name in regions],
        "methods": [method and vars(method) for method in methods],
        "samples": descriptions,
        "comparisons": comparisons,
    }


def _describe_totals(before: Skin, after: Skin, regions: Sequence[str]) -> dict[str, Any]:
    """Return the obstacle, or for each total a verdict code for the whole face and each region, and the two sums."""
    if obstacle := find_obstacle(before, after):
        return {"obstacle": obstacle}
    verdicts, sums = [], []
    for total_name in TOTAL_NAMES:
        changes = compare_totals(before, after, total_name)
        ordered_changes = [changes.get(name) for name in (WHOLE_FACE, *regions)]
        verdicts.append("".join(_VERDICT_CODES[change.verdict if change else None] for change in ordered_changes))
        sums.append([_round_total(value) for value in changes[WHOLE_FACE][:2]] if WHOLE_FACE in changes else None)
    return {"verdicts": verdicts, "sums": sums}


def _list_totals(skin: Skin, regions: Sequence[str], total_name: str) -> list[float | None]:
    """Return the sum over all regions, and then the total of each of `regions`."""
    totals = {
        name: total for name, region in skin.regions.items() if (total := getattr(region, total_name)) is not None
    }
    values = sum(totals.values()) if totals else None, *map(totals.get, regions)
    return [value and _round_total(value) for value in values]


def _round_total(value: float) -> float:
    return int(value) if value == int(value) else round(value, 5)


def _format_label(record: SkinRecord, directory: str = "") -> str:
    """Name a keyframe, or a photo relative to `directory`."""
    if record.image is None:
        return f"frame {record.frame}"
    return (record.image[len(directory) :].lstrip("/\\") if directory else record.image)[-_MAX_NAME_LENGTH:]
