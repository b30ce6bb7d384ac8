import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import facestream
from facestream.formats import track_csv
from facestream.formats.csv_table import CsvTable
from facestream.formats.track_columns import iterate_column_blocks
from tests import clips
from tests.scenes import create_background


@pytest.fixture(scope="module")
def results_and_text(tmp_path_factory):
    results = list(
        facestream.track(
            clips.write_clip(tmp_path_factory.mktemp("csv") / "a.mp4", [*clips.render_frames(), create_background()])
        )
    )
    return results, "".join(track_csv.RowFormatter().format_results(results))


def rewrite_csv(text, transform_rows=lambda rows: rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(transform_rows(list(csv.reader(io.StringIO(text)))))
    return buffer.getvalue()


def read_data_frame(text):
    return pd.read_csv(io.StringIO(text))


def use_decimal_commas(rows):
    return [[cell.replace(".", ",") for cell in row] for row in rows]


DIALECTS = {
    "as written": lambda text: text,
    "BOM and CRLF": lambda text: "\ufeff" + rewrite_csv(text),
    "semicolons and decimal commas": lambda text: "sep=;\n" + rewrite_csv(text, use_decimal_commas, delimiter=";"),
    "quoted decimal commas": lambda text: rewrite_csv(text, use_decimal_commas),
    "tabs and blank rows": lambda text: rewrite_csv(text, lambda rows: [*rows, [""] * 35, []], delimiter="\t"),
    "a title and a note": lambda text: rewrite_csv(
        text, lambda rows: [["Akiyo"], *([*row[::-1], "é; x"] for row in rows)]
    ),
    "pandas": lambda text: pd.read_csv(io.StringIO(text)).to_csv(),
    "pandas with float_format": lambda text: read_data_frame(text).astype({"frame": float}).to_csv(float_format="%.3f"),
    "scientific notation": lambda text: read_data_frame(text).astype({"frame": float}).to_csv(float_format="%.9e"),
    "commented header": lambda text: "# " + read_data_frame(text).to_csv(sep=" ", na_rep="nan", index=False),
    "R write.csv": lambda text: read_data_frame(text).to_csv(na_rep="NA"),
    "R write.table": lambda text: "".join(
        f'"{number}"\t' * bool(number) + line.replace(",", "\t") for number, line in enumerate(text.splitlines(True))
    ),
    "unsorted rows": lambda text: rewrite_csv(text, lambda rows: [rows[0], *rows[1::2], *rows[2::2]]),
}


@pytest.mark.parametrize("convert_text", DIALECTS.values(), ids=DIALECTS)
def test_results_round_trip_through_each_csv_dialect(tmp_path, results_and_text, convert_text):
    results, text = results_and_text
    (tmp_path / "a.csv").write_bytes(convert_text(text).encode())
    for read_result, result in zip(facestream.read_csv(tmp_path / "a.csv"), results, strict=True):
        assert (read_result.frame, read_result.time) == (result.frame, pytest.approx(result.time))
        for stored, face in zip(read_result.faces, result.faces, strict=True):
            assert abs(stored.contour.points() - face.contour.points()).max() < 0.01
            assert (stored.id, stored.status) == (face.id, face.status)
            for name in ("confidence", "yaw", "pitch", "roll", "eye_r", "eye_l", "mouth", "nose", "eye_distance"):
                assert getattr(stored, name) == pytest.approx(getattr(face, name), abs=0.006)
    assert not read_result.faces


def read_columns_by_row(path, names):
    rows = track_csv.read_rows(path)
    return [[*row[:3], row.status == "detected", *(row.values.get(name, np.nan) for name in names)] for row in rows]


def read_columns_by_block(path, names):
    return np.concatenate([np.column_stack(list(block.values())) for block in iterate_column_blocks(path, names)])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_column_blocks_equal_the_rows_in_each_dialect(tmp_path, monkeypatch, results_and_text, dialect):
    monkeypatch.setattr("facestream.formats.csv_table._BLOCK_LENGTH", 1000)
    if dialect in ("as written", "BOM and CRLF", "semicolons and decimal commas", "pandas", "R write.csv"):
        monkeypatch.delattr("facestream.formats.track_columns.read_rows")  # the slow path
    (path := tmp_path / "a.csv").write_bytes(DIALECTS[dialect](results_and_text[1]).encode())
    names = ["a_v", "jaw_open", "x_0"]
    np.testing.assert_array_equal(read_columns_by_block(path, names), read_columns_by_row(path, names))


def test_column_blocks_warn_of_an_ignored_end_point(tmp_path, monkeypatch, results_and_text):
    monkeypatch.setattr("facestream.formats.csv_table._BLOCK_LENGTH", 1000)
    monkeypatch.delattr("facestream.formats.track_columns.read_rows")
    table = read_data_frame(results_and_text[1])
    table.loc[[7, 9], "b_x"] += 3
    table.to_csv(tmp_path / "a.csv")
    with pytest.warns(UserWarning, match="line 9: b_x and b_y lie 3.0 px") as records:
        read_columns_by_block(tmp_path / "a.csv", [])
    assert len(records) == 1


def test_excel_unicode_text_is_read(tmp_path, results_and_text):
    results, text = results_and_text
    (tmp_path / "a.txt").write_bytes(rewrite_csv(text, delimiter="\t").encode("utf-16"))
    stored = list(facestream.read_csv(tmp_path / "a.txt"))
    assert [result.frame for result in stored] == list(range(13))
    assert stored[5].faces[0].mouth == pytest.approx(results[5].faces[0].mouth, abs=0.001)


@pytest.mark.parametrize(
    ("row", "expected"),
    [("1.000;150.25", 1), ("1.000;150,25", 1000), ("1,000;150.25", 1000), ("1,000;150,25", 1), ("1 000;150", 1000)],
)
def test_other_cells_resolve_an_ambiguous_integer(row, expected):
    assert CsvTable(None, ["frame", "x"]).parse_index(row.split(";"), 0) == expected


def test_an_unresolved_ambiguous_integer_is_refused():
    with pytest.raises(facestream.InputError, match="ambiguous"):
        CsvTable(None, ["frame", "x"]).parse_index(["1,000", "150"], 0)


def test_pandas_needs_no_options(results_and_text):
    table = pd.read_csv(io.StringIO(results_and_text[1]))
    assert list(table.select_dtypes(exclude="number")) == ["status"]
    assert np.isnan(table["a_v"].iloc[-1])


@pytest.mark.parametrize(
    ("corrupt_text", "cause"),
    [
        (lambda text: text.replace("a_v", "av"), "no column a_v"),
        (lambda text: text + text.splitlines()[2], "line 15: frame 1 has two rows with face_id='0'"),
        (lambda text: text.replace("\n1,", "\n1.5,"), "line 3: frame must be a non-negative integer"),
        (lambda text: text[:700], "is empty"),
        (lambda text: text.replace(",tracked,0.", ",tracked,x.", 1), "line 3: confidence is 'x"),
        (lambda text: text.replace(".", ""), "decimal point"),
        (lambda text: text.splitlines()[0], "no rows"),
        (lambda text: "PK\3\4\0\0" + text, "not a text file"),
    ],
)
def test_invalid_csv_error_names_the_cause(tmp_path, results_and_text, corrupt_text, cause):
    (tmp_path / "a.csv").write_text(corrupt_text(results_and_text[1]), "latin-1")
    with pytest.raises(facestream.InputError, match=cause):
        list(facestream.read_csv(tmp_path / "a.csv"))
    with pytest.raises(facestream.InputError, match=cause):
        read_columns_by_block(tmp_path / "a.csv", [])


def test_newer_format_version_is_rejected(tmp_path, results_and_text):
    (tmp_path / "a.csv").write_text(results_and_text[1])
    (tmp_path / "a.csv.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(facestream.InputError, match="format version 2"):
        list(facestream.read_csv(tmp_path / "a.csv"))


@given(st.floats(-99999, 99999), st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), ("\u00a0", ",")]))
def test_numbers_are_parsed_in_any_locale(value, separators):
    text = f"{value:,.3f}".translate({ord(","): separators[0], ord("."): separators[1]})
    assert CsvTable(None, ["x"]).parse_floats([text], 0, 1) == [round(value, 3)]
