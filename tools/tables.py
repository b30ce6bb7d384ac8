"""Prints results as Markdown tables for the docs."""

from collections.abc import Iterable, Sequence


def print_table(headings: Sequence[str], rows: Iterable[Sequence], decimals: int = 2) -> None:
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for row in rows:
        print(f"| {' | '.join(f'{cell:.{decimals}f}' if isinstance(cell, float) else str(cell) for cell in row)} |")
    print(flush=True)
