"""What is written is whole, reads back, and is safe in a spreadsheet."""

import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from psysim.io.writing import ROWS_AT_ONCE, write_csv
from psysim.support.errors import InputError
from psysim.support.output import check_outputs, replacing


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    ids = ["=1+1", "+SUM(A1)", "-2+3", "@x", "\t=1", "-5", "007", 'a,"b"\nc']
    write_csv(pd.DataFrame({"=id": ids, "theta": -0.5}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        cells, thetas = zip(*csv.reader(file), strict=True)
    assert cells == ("'=id", *(f"'{name}" for name in ids[:5]), *ids[5:])
    assert set(thetas[1:]) == {"-0.5"}


@pytest.mark.parametrize(("name", "marked"), [("张三", True), ("Ann", False)])
def test_excel_is_told_of_utf8_only_where_it_matters(tmp_path, name, marked):
    frame = pd.DataFrame({"id": [name, None], "n": [-30, 0], "x": [1 / 3, np.nan], "ok": True})
    write_csv(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf") == marked
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), frame)


@given(st.lists(st.floats(-1e6, 1e6) | st.floats(-1e20, 1e20) | st.just(np.inf), min_size=1))
def test_decimals(tmp_path_factory, values):
    frame = pd.DataFrame({"x": [*values, np.nan], "n": -(2**62)})
    write_csv(frame, path := tmp_path_factory.getbasetemp() / "decimals.csv", 4)
    *rows, last = path.read_text().split()[1:]
    assert [float(row.split(",")[0]) for row in rows] == pytest.approx(values, abs=5.1e-5)
    assert last == f",{-(2**62)}"


def test_every_kind_of_column_keeps_its_usual_spelling(tmp_path):
    columns = [
        [0.5, -1e-9, np.nan],
        [np.inf, -np.inf, 0.12345],
        [True, False, True],
        pd.array([1, None, 3], "Int64"),
        pd.Categorical(["", None, "=a"]),
        np.array([1, 1.0, True], object),
    ]
    frame = pd.DataFrame(dict(enumerate(columns))).set_axis([*"xxbnc", 7], axis=1)
    write_csv(frame, tmp_path / "out.csv", decimals=2)
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "x,x,b,n,c,7",
        "0.50,inf,True,1,,1",
        "0.00,-inf,False,,,1.0",
        ",0.12,True,3,'=a,True",
    ]


@pytest.mark.parametrize("rows", [0, ROWS_AT_ONCE + 1])
def test_a_file_in_pieces_has_one_header_and_a_mark_for_its_last_row(tmp_path, rows):
    frame = pd.DataFrame({"n": range(rows), "id": (["Ann"] * (rows - 1) + ["张三"])[:rows]})
    write_csv(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf") == bool(rows)
    assert pd.read_csv(tmp_path / "out.csv").to_dict("list") == frame.to_dict("list")


@pytest.mark.parametrize("levels", [126, 127, 128, 300])
def test_a_missing_category_is_empty_however_narrow_the_codes(tmp_path, levels):
    ids = pd.Categorical.from_codes([levels - 1, -1], [f"={n}x" for n in range(levels)])
    write_csv(pd.DataFrame({"id": ids, "n": 1}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ["id,n", f"'={levels - 1}x,1", ",1"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "out.csv") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["in.csv", "link.csv", "new/../in.csv", ".", "in.csv/out.csv"])
def test_outputs_that_must_not_be_written(tmp_path, name):
    (tmp_path / "in.csv").write_text("data")
    (tmp_path / "link.csv").symlink_to(tmp_path / "in.csv")
    with pytest.raises(InputError):
        check_outputs([tmp_path / name], [tmp_path / "in.csv"])
