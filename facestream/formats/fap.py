"""Writes the ASCII FAP file that MPEG-4 face players read."""

import re
from collections.abc import Iterable, Iterator, Mapping

_VERSION, _FAP_COUNT = "2.1", 68


def format_fap_lines(
    frames: Iterable[Mapping[int, int]], *, name: str, frame_rate: float, frame_count: int
) -> Iterator[str]:
    """Yield the header, then a mask line and a value line for each frame. Lines end with a newline.

    `frames` maps FAP numbers, from 3 to 68, to values. An empty mapping, for a frame without a face, repeats the
    previous values, since players reset a masked FAP to 0. Frames are numbered from 0, as players use them as indices.

    Raises
    ------
    ValueError
        If `frames` does not have `frame_count` items.
    """
    token = re.sub(r"[^A-Za-z0-9_.-]", "_", name)[:64] or "face"  # players read the name as one short word
    yield f"{_VERSION} {token} {frame_rate:g} {frame_count}\n"
    values: Mapping[int, int] = {}
    for index, frame in zip(range(frame_count), frames, strict=True):
        values = frame or values
        yield " ".join("1" if number in values else "0" for number in range(1, _FAP_COUNT + 1)) + "\n"
        yield " ".join(map(str, [index, *(values[number] for number in sorted(values))])) + "\n"
