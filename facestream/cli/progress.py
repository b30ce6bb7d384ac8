"""The progress bar."""

from collections.abc import Iterable
from typing import Any

from rich.console import Console, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn


class PolledProgress(Progress):
    """A transient bar on standard error. It reads the counts at each refresh, since `update` is slow."""

    _counts: tuple[float, int | None] = 0, None

    def __init__(self, label: str) -> None:
        columns: list[Any] = [BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()]
        # rich prints the messages that occur meanwhile; these options keep file names literal, and on one line.
        console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        label_column = TextColumn("{task.description}", markup=False)
        super().__init__(label_column, *columns, console=console, transient=True, redirect_stdout=False)
        self.add_task(label, total=None)

    def set_counts(self, done_count: float, total: int | None) -> None:
        self._counts = done_count, total

    def get_renderables(self) -> Iterable[RenderableType]:
        for task in self.task_ids:
            self.update(task, completed=self._counts[0], total=self._counts[1])
        return super().get_renderables()
