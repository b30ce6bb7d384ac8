"""The interface between the recorder and each output."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from facestream.results import FrameResult
from facestream.results.skin import Keyframe
from facestream.timing import Stopwatch


class Writer(NamedTuple):
    write_result: Callable[[FrameResult, Stopwatch], None]
    close: Callable[[], None]
    prepare_result: Callable[[FrameResult, Stopwatch], None] | None = None  # runs on a batch before it is written
    write_keyframes: Callable[[Sequence[Keyframe]], object] | None = None  # for those that no result carries
