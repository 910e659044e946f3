import subprocess
import sys
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oddsmith.tables.reading import (
    ReadOptions,
    column_kind,
    dates,
    is_identifier,
    labels,
    numbers,
    read_table,
)

JANUARY_31 = (date(2024, 1, 31) - date(1970, 1, 1)).days


def column(cells, **options):
    return read_table({"x": cells}, ReadOptions(**options))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", " 2 ", "NA", "", ".", "1e3"], [1, 2, np.nan, np.nan, np.nan, 1000]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1\u00a0234,5", "\u22123"], [1234.5, -3]),
        (["1.234", "0.123"], [1.234, 0.123]),
        (["1"] * 5000 + ["1,5"], [1] * 5000 + [1.5]),
        (["$1,200.50", "($3)"], [1200.5, -3]),
        (["12%", "0.5 %"], [0.12, 0.005]),
        (["12", "13", "14%"], [12, 13, np.inf]),
        (["$1", "$2", "€3"], [1, 2, np.inf]),
        (["1.5", "2.5", "3,5", "inf"], [1.5, 2.5, np.inf, np.inf]),
    ],
)
def test_numbers(cells, expected):
    assert_array_equal(numbers(column(cells), "x"), expected)


def test_a_doubtful_mark_is_settled_by_an_option_or_the_table():
    with pytest.raises(ValueError, match=r"row 1, column 'x' holds '1,234'.*decimal="):
        numbers(column(["7", "1,234"]), "x")
    assert numbers(column(["1,234"], decimal=","), "x")[0] == 1.234
    assert numbers(column(["1.234"], decimal=","), "x")[0] == 1234
    assert numbers(read_table({"x": ["1.234"], "z": ["0,5"]}), "x")[0] == 1234


@pytest.mark.parametrize(
    ("cell", "fraction"),
    [
        *((text, 0) for text in ["2024-01-31", "2024/1/31", "31.01.2024", "1/31/24"]),
        *((text, 0) for text in ["31 Jan 2024", "January 31, 2024", "31-JAN-24"]),
        *((text, 0) for text in ["31JAN2024", "31jan24", "31st of January 2024"]),
        *((text, 0) for text in ["Wednesday, January 31, 2024", "Wed 31 Jan 2024"]),
        ("31JAN2024:06:00:00", 0.25),
        ("2024-01-31T06:00:00Z", 0.25),
        ("2024-01-31 04:30:00-01:30", 0.25),
        ("1/31/2024 6:00 PM", 0.75),
        (date(2024, 1, 31), 0),
        (datetime(2024, 1, 31, 12), 0.5),
    ],
)
def test_dates(cell, fraction):
    assert column_kind(column([cell]), "x") == "date"
    assert dates(column([cell]), "x")[0] == JANUARY_31 + fraction


def test_day_and_month_are_never_guessed():
    with pytest.raises(ValueError, match=r"row 1, column 'x' holds '01/02/2024'.*day_first"):
        dates(column(["01/01/2024", "01/02/2024"]), "x")
    assert dates(column(["01/02/2024"], day_first=True), "x")[0] == JANUARY_31 + 1
    assert dates(column(["01/02/2024", "01/13/2024"]), "x")[0] == JANUARY_31 - 29


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([*map(str, range(100)), "unknown"], "number"),
        (["0", "1"] * 50 + ["oops"], "number"),
        (["0", "1", "2", "3+"] * 10, "text"),
        (["0-9", "10-19", "30+"], "text"),
        (["1.2.3", "1.2.10"], "text"),
        (["01234", "98765"], "text"),
        ([*map(str, range(70)), *(f"A/{n}" for n in range(30))], "text"),
        ([f"{n} year{'s' * (n > 1)}" for n in range(1, 40)], "number"),
        (["36 months", "60 months"] * 20, "text"),
        ([f"{n} {'Elm' if n % 2 else 'Oak'}" for n in range(40)], "text"),
        (["NA", None, " "], None),
    ],
)
def test_kinds(cells, kind):
    assert column_kind(column(cells), "x") == kind


def test_dates_without_marks_are_reported():
    packed, amounts = column(["20240131", "20231201"]), column(["20240131", "20249901"])
    assert column_kind(packed, "x") == column_kind(amounts, "x") == "number"
    assert "20240131 is a date" in packed.notes[0]
    assert not amounts.notes


def test_identifiers():
    rng = np.random.default_rng(0)
    amounts = rng.choice(10**6, 100, replace=False)
    table = read_table(
        {
            "n": rng.permutation(100),
            "name": [f"p{n}" for n in range(100)],
            "patient_id": amounts,
            "paid": amounts,
            "age": rng.integers(20, 80, 100),
        }
    )
    found = [name for name in table.names if is_identifier(table, name, column_kind(table, name))]
    assert found == ["n", "name", "patient_id"]


FRAME = pd.DataFrame(
    {
        0: [1.5, np.nan, 3.0],
        "count": pd.array([1, None, 3], dtype="Int64"),
        "grade": pd.Categorical(["low", None, "high"], ["low", "high"], ordered=True),
        "seen": pd.to_datetime(["1970-01-02 02:00+02:00", None, "1970-01-03 00:00+02:00"]),
        "flag": pd.array([True, None, False], dtype="boolean"),
    }
).set_axis([7, 8, 9])


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, lambda f: pa.table(f.rename(columns=str)), lambda f: dict(f.items())]
)
def test_frames(convert):
    table = read_table(convert(FRAME))
    assert_array_equal(numbers(table, "0"), [1.5, np.nan, 3])
    assert_array_equal(numbers(table, "count"), [1, np.nan, 3])
    assert_allclose(dates(table, "seen"), [1, np.nan, 22 / 24 + 1])
    grade, flag = labels(table, "grade"), labels(table, "flag")
    assert (grade.ordered, list(grade.texts), list(grade.codes)) == (
        True,
        ["low", "high"],
        [0, -1, 1],
    )
    assert (flag.texts[int(flag.codes[0])], flag.codes[1]) == ("true", -1)


def test_lazy_frames_and_rows():
    for data in (pl.LazyFrame({"x": [2]}), {"x": 2}, [{"x": np.float32(2)}]):
        assert numbers(read_table(data), "X").tolist() == [2]


def test_pandas_needs_no_arrow():
    program = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd
from oddsmith.tables.reading import read_table
frame = pd.DataFrame({"a": ["x", None], "b": pd.Categorical(["u", "v"])})
assert read_table(frame).cells.rows() == [("x", "u"), (None, "v")]
"""
    subprocess.run([sys.executable, "-c", program], check=True)
