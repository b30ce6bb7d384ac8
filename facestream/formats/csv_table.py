"""Reads columns of numbers from a CSV, also as a spreadsheet, R, pandas or NumPy has saved it."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from facestream.errors import InputError
from facestream.geometry import Floats

Cells = list[str]
_MAX_HEADER_LINE = 20  # a title may precede the header
_MAX_LINE_LENGTH = 1 << 16
_MAX_MAGNITUDE = 1e9
_BLOCK_LENGTH = 1 << 21  # characters
_QUOTED_WORD = re.compile(r'"(\w*)"')
_GROUPED_DECIMAL = re.compile(
    r"-?\d{1,3}([,.' \u00a0\u202f])\d{3}(\1\d{3})*(?!\1)[.,]\d+"
)  # thousands, and then decimals
_AMBIGUOUS_INTEGER = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")  # the mark is a decimal or a thousands separator
_SPACED_INTEGER = re.compile(r"\d{1,3}([ '\u00a0\u202f]\d{3})+")
_MISSING_VALUES = {"NA", "<NA>", "N/A", "#N/A", "NaN", "nan", "NULL"}


class CsvTable:
    """Iterates over selected columns of a CSV.

    `required` columns must exist, in any order and among any others. Missing `optional` columns read as empty,
    or, with `omit_missing`, are removed from `columns` once the header is read.
    """

    def __init__(
        self, path: Path, required: Sequence[str], optional: Sequence[str] = (), omit_missing: bool = False
    ) -> None:
        self._omit_missing = omit_missing
        self.path, self.columns, self._required = path, [*required, *optional], required
        self.line_number, self._delimiter = 0, ","

    def __iter__(self) -> Iterator[Cells]:
        """Yield the cells of each non-blank row, in the order of `columns`."""
        with self._open_file() as file:
            yield from self._read_rows(file)

    def iterate_matrices(self, converters: Mapping[str, Callable[[str], float]] | None = None) -> Iterator[Floats]:
        """Yield consecutive blocks of rows as numbers, about ten times faster than iteration. An empty cell is NaN.

        `converters` parse the columns that hold text. `line_number` is that of the block's first row.
        Raise `ValueError` at anything irregular; iteration then either reads it, or names the fault.
        """
        with self._open_file() as file:
            delimiter, names, header_line_number = self._select_columns(_iterate_lines(file))
            self.line_number = header_line_number + 1
            parse_lines = partial(
                np.loadtxt,
                delimiter=delimiter,
                comments=None,
                usecols=[names.index(name) for name in self.columns],
                converters={names.index(name): convert for name, convert in (converters or {}).items()},
                ndmin=2,
            )
            while text := file.read(_BLOCK_LENGTH) + file.readline(_MAX_LINE_LENGTH):
                lines = _normalise_block(text, delimiter, len(names))
                try:
                    matrix = parse_lines(lines)
                except ValueError:
                    matrix = parse_lines([_fill_missing_cells(line, delimiter) for line in lines])
                if len(matrix) != len(lines) or (abs(matrix) >= _MAX_MAGNITUDE).any():
                    raise ValueError("a line is blank, or a number is out of range")
                yield matrix
                self.line_number += len(lines)

    @contextmanager
    def _open_file(self) -> Iterator[TextIO]:
        try:
            with self.path.open("rb") as file:
                # The byte-order mark selects UTF-16. Legacy encodings spell names and numbers as UTF-8 does.
                encoding = json.detect_encoding(file.peek(4)[:4])
                yield io.TextIOWrapper(file, encoding, errors="replace")
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from error
        except csv.Error as error:
            raise self.create_error(f"not a CSV: {error}") from error

    def _select_columns(self, lines: Iterator[str]) -> tuple[str, list[str], int]:
        """Read the header as `_read_header` does, validate it, and apply `omit_missing`."""
        delimiter, names, header_line_number = self._read_header(lines)
        if missing := [name for name in self._required if name not in names]:
            raise InputError(f"{self.path}: has no column {missing[0]}")
        if duplicates := [name for name in self.columns if names.count(name) > 1]:
            raise InputError(f"{self.path}: has two columns named {duplicates[0]}")
        if self._omit_missing:
            self.columns = [name for name in self.columns if name in names]
        return delimiter, names, header_line_number

    def _read_rows(self, file: TextIO) -> Iterator[Cells]:
        lines = _iterate_lines(file)
        delimiter, names, header_line_number = self._select_columns(lines)
        first_line, self._delimiter = next(lines, ""), delimiter
        if _has_row_name(first_line, delimiter, len(names)):
            names = ["", *names]
        column_indices = [names.index(name) if name in names else -1 for name in self.columns]
        lines = chain([first_line], lines)
        reader, padding = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [""] * (len(names) + 1)
        for row in reader:
            self.line_number = header_line_number + reader.line_num
            if any(map(str.strip, row[len(names) :])):
                raise self.create_error(f"has {len(row)} cells, but the header has {len(names)}")
            row = row[: len(names)] + padding
            cells = [row[index].strip() for index in column_indices]
            if not _MISSING_VALUES.isdisjoint(cells):
                cells = ["" if cell in _MISSING_VALUES else cell for cell in cells]
            if any(cells):
                yield cells

    def _read_header(self, lines: Iterator[str]) -> tuple[str, list[str], int]:
        """Return the delimiter, the lower-case column names and the header's line number."""
        for line_number, line in enumerate(islice(lines, _MAX_HEADER_LINE), 1):
            if "\0" in line:
                raise InputError(f"{self.path}: is not a text file; save it as CSV")
            header = line.removeprefix("#").lstrip(" ")  # numpy.savetxt writes the header as a comment
            for delimiter in ",;\t ":
                cells = chain.from_iterable(csv.reader([header], delimiter=delimiter, skipinitialspace=True))
                names = [cell.strip().lower() for cell in cells]
                # Spaces also separate the words of a title, so they need every column as evidence.
                if set(self._required if delimiter == " " else self._required[:1]) <= set(names):
                    return delimiter, names, line_number
        raise InputError(f"{self.path}: has no column {self._required[0]}, so it is not a facestream CSV")

    def create_error(self, cause: str) -> InputError:
        return InputError(f"{self.path}: line {self.line_number}: {cause}")

    def parse_floats(self, cells: Cells, first: int, end: int) -> list[float]:
        """Parse `cells[first:end]`, which may use a decimal point or a decimal comma."""
        try:
            numbers = list(map(float, cells[first:end]))
            if sum(map(abs, numbers)) < _MAX_MAGNITUDE:
                return numbers
        except ValueError:
            pass
        return [self._parse_float(cells[column], column) for column in range(first, end)]

    def _parse_float(self, cell: str, column: int) -> float:
        grouped = _GROUPED_DECIMAL.fullmatch(cell)
        try:
            number = float((cell.replace(grouped[1], "") if grouped else cell).replace(",", ".").replace("\u2212", "-"))
        except ValueError:
            number = math.nan
        if not abs(number) < _MAX_MAGNITUDE:
            raise self.create_error(
                f"{self.columns[column]} is {cell[:20]!r}, not a number" if cell else f"{self.columns[column]} is empty"
            )
        return number

    def parse_index(self, cells: Cells, column: int) -> int:
        """Parse a non-negative integer, which may be written as `7`, `7.000` or `7.0e+00`."""
        cell = cells[column]
        if cell.isdecimal() and len(cell) <= 9:
            return int(cell)
        if _SPACED_INTEGER.fullmatch(cell) or self._has_thousands_separator(cells, column):
            cell = re.sub(r"\D", "", cell)
        number = self._parse_float(cell, column)
        if number < 0 or not number.is_integer():
            raise self.create_error(
                f"{self.columns[column]} must be a non-negative integer, got {cells[column][:20]!r}"
            )
        return int(number)

    def _has_thousands_separator(self, cells: Cells, column: int) -> bool:
        """Whether a cell such as `1.000` means 1000, judging by the decimal separator of the row's other cells."""
        if not (match := _AMBIGUOUS_INTEGER.fullmatch(cells[column])):
            return False
        others = cells[:column] + cells[column + 1 :]
        separators = {found[1] for cell in others if (found := re.search(r"([.,])\d+$", cell))}
        if not separators and (match[1], self._delimiter) == (".", ","):
            return False
        if len(separators) != 1:
            raise self.create_error(f"{self.columns[column]}={match[0]!r} is ambiguous; write it without a separator")
        return match[1] not in separators


def _iterate_lines(file: TextIO) -> Iterator[str]:
    return iter(lambda: file.readline(_MAX_LINE_LENGTH), "")


def _normalise_block(text: str, delimiter: str, column_count: int) -> list[str]:
    """Return the lines of `text` with decimal points and without quotes. Raise `ValueError` if that is ambiguous."""
    if '"' in text:
        text = _QUOTED_WORD.sub(r"\1", text)
    has_decimal_commas = delimiter != "," and "," in text
    lines = (text.replace(",", ".") if has_decimal_commas else text).removesuffix("\n").split("\n")
    if '"' in text or (has_decimal_commas and "." in text) or text.count(delimiter) != (column_count - 1) * len(lines):
        raise ValueError("the quotes, the decimal separators or the numbers of cells are irregular")
    return lines


def _fill_missing_cells(line: str, delimiter: str) -> str:
    if not (2 * delimiter in line or line.endswith(delimiter) or "NA" in line):
        return line
    return delimiter.join(["nan" if cell in ("", "NA") else cell for cell in line.split(delimiter)])


def _has_row_name(line: str, delimiter: str, column_count: int) -> bool:
    """Whether `line` starts with the quoted row name for which R's `write.table` writes no header cell."""
    if not re.match(rf'"\d+"{delimiter}[^"]', line):
        return False
    return len(next(csv.reader([line], delimiter=delimiter))) == column_count + 1
