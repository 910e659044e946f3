import json
import pickle
import sqlite3
from datetime import date, datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from oddsmith.tables.design import (
    Request,
    RowScorer,
    design_from_data,
    design_to_data,
    encode,
    freeze,
    make_plan,
    matrix,
    slopes,
    sql_name,
    sql_scores,
    summarize,
)
from oddsmith.tables.reading import read_table

ODD = 'it\'s "odd"; --'
FORMULAS = [
    "y ~ . + offset(x / 10)",
    "y ~ ns(x, 4)*home + poly(n, 3) + ns(seen, 2)",
    f"y ~ 0 + home*gene*`{ODD}` + C(n)",
    "y ~ log(x) + I(n / (n - 20)) + sqrt(x):owns + I(x**-2) + I(n**x) + I(abs(x - 2) > 1)",
    "y ~ scale(log10(x)) + poly(x, 2, raw=True) + exp(-x) + I((n > 2) / (n > 0)) + at",
]


def rows(count, seed):
    rng = np.random.default_rng(seed)

    def choice(*options):
        return [options[index] for index in rng.integers(len(options), size=count)]

    return pl.DataFrame(
        {
            "y": choice(0, 1),
            "x": rng.uniform(0.5, 4, count),
            "n": choice(1, 2, 3, 4, 10, None),
            "home": choice("rent", "RENT", " Él ", "Éire", "éire", "o'k", "NA", None),
            "gene": choice("Aa", "aa"),
            ODD: choice("No", "yes", "no"),
            "owns": choice(True, False),
            "seen": [date(1999, 1, 1) + timedelta(int(d)) for d in rng.integers(999, size=count)],
            "at": choice(datetime(1970, 1, 2, 3, 4, 5, 500_000), datetime(1969, 12, 30), None),
        }
    )


def learned(formula, **request):
    table = read_table(rows(400, 0))
    plan = make_plan([table], Request(formula, **request))
    return freeze(plan, summarize(plan, table))


def troubled():
    new = rows(60, 1)
    new[0, "x"], new[1, "x"], new[2, "x"], new[3, "x"] = -1.0, 0.0, float("nan"), float("inf")
    new[4, "home"], new[5, "gene"], new[6, "n"], new[7, "seen"] = "boat", "AA", 20, None
    return new


def in_databases(frame, scores):
    query = f"SELECT {', '.join(scores)} FROM new"
    with duckdb.connect() as duck:
        duck.register("new", frame.to_arrow())
        yield duck.execute(query).fetchall()
    lite = sqlite3.connect(":memory:")
    lite.execute(f"CREATE TABLE new ({', '.join(map(sql_name, frame.columns))})")
    stored = frame.with_columns(pl.col(pl.Date, pl.Datetime).cast(pl.String)).rows()
    lite.executemany(f"INSERT INTO new VALUES ({', '.join('?' * frame.width)})", stored)
    yield lite.execute(query).fetchall()
    lite.close()


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize(("missing", "unseen"), [("drop", "empty"), ("indicator", "commonest")])
def test_tables_dicts_sql_and_saved_designs_agree(formula, missing, unseen):
    design, new = learned(formula, missing=missing), troubled()
    loaded = design_from_data(json.loads(json.dumps(design_to_data(design))))
    assert loaded == design
    coefficients = np.random.default_rng(2).normal(size=(2, len(design.columns)))
    intercepts = np.array([0.5, -1.0])
    encoded = encode(design, read_table(new), unseen=unseen)
    expected = np.full((len(new), 2), np.nan)
    offset = 0 if encoded.offset is None else encoded.offset
    expected[encoded.rows] = (encoded.block.matmul(coefficients) + offset).T + intercepts
    assert len(encoded.rows) > 20 and encoded.problems
    scorer = pickle.loads(pickle.dumps(RowScorer(loaded, intercepts, coefficients, unseen)))
    assert_allclose([scorer(row)[0] for row in new.to_dicts()], expected, rtol=1e-11)
    typed = new.cast(pl.String).head(12)
    assert_allclose([scorer(row)[0] for row in typed.to_dicts()], expected[:12], rtol=1e-11)
    for found in in_databases(new, sql_scores(loaded, intercepts, coefficients, "new", unseen)):
        assert_allclose(np.array(found, float), expected, rtol=1e-11)


def test_sql_reads_text_cells_and_yes_as_true():
    design = learned(f"y ~ x + `{ODD}`")
    new = pl.DataFrame({"x": ["2.5", "", "NA", "many", " 1 "], ODD: [True] * 4 + [False]})
    for found in in_databases(new, sql_scores(design, 0.0, np.array([1.0, 10.0]))):
        assert found == [(12.5,), (None,), (None,), (None,), (1,)]


def test_each_unusable_row_has_its_cause():
    new = {"X": ["1", "", "-1", "many", "400", "1"], "home": ["rent"] * 5 + ["boat"]}
    encoded = encode(learned("y ~ log(x) + home"), read_table(new))
    found = {problem.cause: rows.tolist() for problem, rows in encoded.problems.items()}
    assert encoded.rows.tolist() == [0, 4]
    assert found == {"empty": [1], "undefined": [2], "unreadable": [3], "far": [4], "unseen": [5]}
    assert "1 row has an unseen level ('boat') in 'home', first at row 5." in map(
        str, encoded.problems
    )


def test_a_table_without_rows_encodes():
    design = learned(FORMULAS[0])
    for empty in (rows(5, 0).head(0), rows(5, 0).head(0).cast(pl.String)):
        assert encode(design, read_table(empty), True).block.shape == (0, len(design.columns))


@pytest.mark.parametrize("formula", FORMULAS[1:])
def test_slopes_match_finite_differences(formula):
    design = learned(formula)
    inputs, step = encode(design, read_table(rows(50, 3))).inputs, 1e-6
    x = inputs.values.get("x", 0.0)
    low, high = (matrix(design, inputs.with_values("x", x + s)).to_dense() for s in (-step, step))
    found = slopes(design, inputs, "x").to_dense()
    assert_allclose(found, (high - low) / (2 * step), rtol=1e-6, atol=1e-8)


@given(st.data())
def test_a_damaged_design_is_refused_or_still_whole(data):
    holder = saved = design_to_data(learned("y ~ log(x)*home + n", missing="indicator"))
    while True:
        keys = list(holder) if isinstance(holder, dict) else range(len(holder))
        key = data.draw(st.sampled_from(keys))
        if not (holder[key] and isinstance(holder[key], dict | list)):
            break
        holder = holder[key]
    holder[key] = data.draw(st.sampled_from([None, "eval", -1, float("nan"), {}, [[]]]))
    try:
        design = design_from_data(saved)
    except ValueError as error:
        assert "saved" in str(error)
    else:
        assert encode(design, read_table(rows(5, 0))).block.shape[1] == len(design.columns)
