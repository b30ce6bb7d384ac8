import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from facestream.formats.decimal_text import format_decimal_rows


def format_each_cell(values, decimals):
    return [",".join(f"{value:.{count}f}" for value, count in zip(row, decimals, strict=True)) for row in values]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(-1e9, 1e9), st.integers(0, 6)), min_size=1, max_size=8))
def test_cells_match_python_formatting(cells):
    row, decimals = zip(*cells, strict=True)
    values = np.array([row, row[::-1]])
    assert format_decimal_rows(values, decimals) == format_each_cell(values, decimals)


def test_ties_and_carries_match_python_formatting():
    values = np.arange(-10_200, 10_200).reshape(-1, 4) / 1000
    for decimals in [2, 2, 2, 2], [0, 1, 2, 3]:
        assert format_decimal_rows(values, decimals) == format_each_cell(values, decimals)


def test_values_that_are_not_finite_give_empty_cells():
    assert format_decimal_rows(np.array([[np.nan, -1, -np.inf], [2, np.nan, 0]]), [1, 0, 2]) == [",-1,", "2.0,,0.00"]


def test_no_rows_give_no_lines():
    assert format_decimal_rows(np.empty((0, 2)), [1, 1]) == []
