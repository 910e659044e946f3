import json
import subprocess
import sys
from functools import reduce
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline

from oddsmith.matrices import Codes
from oddsmith.tables.design import Request, Summary, encode, freeze, make_plan, summarize
from oddsmith.tables.design.histogram import Histogram
from oddsmith.tables.reading import read_table

ROOT = Path(__file__).parents[2]
REFERENCE = ROOT / "tests/data/reference"
BIRTHS = read_table(REFERENCE / "birthwt.csv")
CASES = [
    path
    for path in sorted(REFERENCE.glob("*.json"))
    if path.name[0] in "cfg" or "multi" in path.name
]


def learned(data, formula=None, full_levels=False, **request):
    table = read_table(data)
    plan = make_plan([table], Request(formula, **request))
    return encode(freeze(plan, summarize(plan, table), full_levels), table, labelled=True)


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_terms_and_fitted_values_are_those_of_r(path):
    case = json.loads(path.read_text())
    roles = {role: case.get(role) for role in ("offset", "trials", "cluster")}
    encoded = learned(REFERENCE / case["data"], case["formula"], **roles)
    design = encoded.design
    assert ["Intercept", *design.columns] == case["terms"]
    assert list(design.outcome.classes) == case.get("classes", list(design.outcome.classes))
    if "fitted" in case:
        scores = case["coef"][0] + encoded.block.matmul(np.array(case["coef"][1:]))
        scores += 0 if encoded.offset is None else encoded.offset
        assert_allclose(1 / (1 + np.exp(-scores)), case["fitted"], rtol=1e-10)
        assert [term.name for term in design.droppable] == case["drop1"]["terms"]


def test_credit_table_loads_no_heavy_library():
    program = """
import sys
from oddsmith.tables.design import *
from oddsmith.tables.reading import read_table
table = read_table(sys.argv[1])
plan = make_plan([table], Request(target="status", event="bad"))
summary = summarize(plan, table)
assert (summary.rows_dropped, summary.empty_cells["income"]) == (415, 381)
assert encode(freeze(plan, summary), table, True).block.shape == (4039, 22)
assert not {"scipy", "pandas", "formulaic", "pyarrow"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program, ROOT / "examples/credit.csv"], check=True)


@pytest.mark.parametrize(
    ("terms", "columns"),
    [
        (". - RACE - off - ht - ui - ftv - ptl", "age lwt smoke[T.yes]"),
        ("smoke*age + lwt", "smoke[T.yes] age smoke[T.yes]:age lwt"),
        ("0 + smoke + ui", "smoke[no] smoke[yes] ui[T.yes]"),
        ("smoke - 1", "smoke[no] smoke[yes]"),
        ("smoke/age", "smoke[T.yes] smoke[no]:age smoke[yes]:age"),
        ("(age + lwt + ptl)^2 - age:ptl", "age lwt ptl age:lwt lwt:ptl"),
        ("C(race, ref='White')", "race[T.black] race[T.other]"),
        ("C(race, contr.treatment(base='other'))", "race[T.black] race[T.white]"),
        ("C(ptl, Treatment(1))", "ptl[T.0] ptl[T.2] ptl[T.3]"),
        ("np.log(age) + offset(off)", "np.log(age)"),
        ("1", ""),
    ],
)
def test_formulas(terms, columns):
    assert learned(BIRTHS, f"low ~ {terms}").design.columns == columns.split()


@pytest.mark.parametrize("terms", ["race:smoke", "0 + race:smoke", "race + race:smoke"])
def test_interactions_span_their_cells_once(terms):
    encoded = learned(BIRTHS, f"low ~ {terms}")
    matrix = np.column_stack(
        [np.ones((189, int(encoded.design.intercept))), encoded.block.to_dense()]
    )
    assert matrix.shape[1] == np.linalg.matrix_rank(matrix) == 6


def test_quoted_names_and_arithmetic():
    data = {"y?": [0, 1], "a b": [2, 3], "class": [1, 5], "p.q": [4, 8]}
    encoded = learned(data, "`y?` ~ `a b` + I(-`a b`^2 + class / p.q) + I(class >= 5)")
    assert encoded.design.columns[0] == "a b"
    assert_array_equal(encoded.block.to_dense(), [[2, -3.75, 0], [3, -8.375, 1]])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("low ~ agee", "Did you mean 'age'"),
        ("low ~ print('x')", "never runs code"),
        ("low ~ I(age.real())", "never runs code"),
        ("low ~ age +", "cannot read the formula"),
        ("age + lwt", "one outcome"),
        ("low ~ age^2", r"write I\(age\*\*2\)"),
        ("low ~ age | race", "cannot use"),
        ("low ~ age:1", "has no term"),
        ("low ~ low", "gives the outcome away"),
        ("low ~ log(ptl)", r"line 2 of .* 'ptl' holds '0', where log\(ptl\)"),
        ("low ~ log(race)", "line 2 of .* 'race' holds 'black'"),
        ("low ~ poly(age, 99)", "limit"),
        ("low ~ ns(ptl, 3)", "knots"),
        ("low ~ age*lwt*ptl*ftv*ui*ht*smoke", "limit"),
        ("low ~ " + "(" * 50 + "age" + ")" * 50, "limit"),
        ("low ~ I(" + "+".join(["age"] * 5000) + ")", "nests too deeply"),
        ("low ~ C(race, ref='whyte')", "Did you mean 'white'"),
        ("lwt ~ age", "'lwt' is continuous"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_formulas(formula, message):
    with pytest.raises(ValueError, match=message):
        learned(BIRTHS, formula)


def test_polynomials_are_those_of_r():
    found = learned({"y": [0, 1, 0, 1, 1], "x": range(5)}, "y ~ poly(x, 2)").block.to_dense()
    expected = [np.array([-2, -1, 0, 1, 2]) / 10**0.5, np.array([2, -1, -2, -1, 2]) / 14**0.5]
    assert_allclose(found.T, expected, atol=1e-14)


def test_splines_span_the_natural_splines_on_quantile_knots():
    found = learned(BIRTHS, "low ~ ns(lwt, df=4)")
    x = found.inputs.values["lwt"]
    cardinal = CubicSpline(np.quantile(x, np.linspace(0, 1, 5)), np.eye(5), bc_type="natural")(x)
    matrix = np.column_stack([np.ones(189), found.block.to_dense()])
    assert matrix.shape[1] == 5
    assert_allclose(matrix @ np.linalg.lstsq(matrix, cardinal)[0], cardinal, atol=1e-10)


@pytest.mark.parametrize(
    ("cells", "event", "classes", "codes"),
    [
        (["Yes", "no", "YES", "Yes"], None, ("no", "Yes"), [1, 0, 1, 1]),
        ([True, False], None, ("false", "true"), [1, 0]),
        ([True, False], False, ("true", "false"), [0, 1]),
        (["1.0", "-1"], None, ("-1", "1"), [1, 0]),
        (["good", "bad"], None, ("bad", "good"), [1, 0]),
        ([1, 2], 1.0, ("2", "1"), [1, 0]),
        (["a", "b", "c"], "b", ("not b", "b"), [0, 1, 0]),
        ([10, 2, 3, 2], None, ("2", "3", "10"), [2, 0, 1, 0]),
    ],
)
def test_events(cells, event, classes, codes):
    encoded = learned({"y": cells}, target="y", event=event)
    assert (encoded.design.outcome.classes, encoded.labels.tolist()) == (classes, codes)


@pytest.mark.parametrize(
    ("data", "roles", "message"),
    [
        ({"y": [1, 2]}, {}, "name it"),
        ({"y": ["Y", "N", "y"]}, {"event": "Y"}, "differ only by case"),
        ({"y": ["yes", "no", "Y", "N"]}, {}, "case or spelling"),
        ({"y": [1, 1]}, {}, "two classes$"),
        ({"y": [0, 1], "w": [None, 1]}, {"weights": "w"}, r"two classes.*empty cells in w \(1\)"),
        ({"y": [0.1, 0.5, 0.7]}, {}, "continuous"),
        ({"y": [0, 1], "w": [1, -2]}, {"weights": "w"}, "row 1, column 'w' holds -2"),
        ({"y": [0, 3], "n": [1, 2]}, {"trials": "n"}, "row 1, column 'y' holds 3"),
        ({"y": [0, 1, 1], "x": ["1", "2", "many"]}, {}, "row 2, column 'x' holds 'many'"),
        ({"y": [0, 1], "a": [None, 1], "b": [1, None]}, {}, r"no row .*a \(1\), b \(1\)"),
    ],
)
def test_bad_tables(data, roles, message):
    with pytest.raises(ValueError, match=message):
        learned(data, target="y", **roles)


def test_levels_come_from_used_rows_and_are_reported():
    data = {
        "y": [0, 1, 0, 1, None] * 4,
        "id": range(20),
        "home": ["rent", "Rent", "own", "rent", "boat"] * 4,
        "gene": ["Aa", "aa", "aa", "aa", "AA"] * 4,
        "grade": pl.Series(
            ["low", "high", "low", "low", "mid"] * 4, dtype=pl.Enum(["mid", "low", "high"])
        ),
    }
    design = learned(data, target="y").design
    assert design.columns == ["home[T.rent]", "gene[T.aa]", "grade[T.high]"]
    for said in ("'id' was left out", "merged: 'rent/Rent'", "meaning: 'Aa/aa'"):
        assert said in " ".join(design.notes)


def test_missing_indicators_and_full_levels():
    data = {"y": [0, 1, 0, 1], "x": [1, None, 2, 6], "g": ["a", "b", None, "b"]}
    encoded = learned(data, target="y", missing="indicator", full_levels=True)
    design = encoded.design
    assert design.columns == ["x", "g[a]", "g[b]", "missing(x)", "missing(g)"]
    expected = [[1, 1, 0, 0, 0], [3, 0, 1, 1, 0], [2, 0, 1, 0, 1], [6, 0, 1, 0, 0]]
    assert_array_equal(encoded.block.to_dense(), expected)
    assert design.numeric.tolist() == [True, False, False, False, False]
    assert design.by_column({"g[b]": 3, "G": 2}, 1).tolist() == [1, 2, 3, 1, 1]


def test_many_levels_are_held_as_codes():
    rows = np.arange(400)
    data = {"y": rows % 2, "x": rows / 7, "g": [f"g{n % 100:02}" for n in rows]}
    block = learned(data, "y ~ x*g").block
    indicators = np.eye(100)[rows % 100, 1:]
    x = data["x"][:, None]
    assert [type(part) for part in block.parts[1:]] == [Codes, Codes]
    assert_array_equal(block.to_dense(), np.hstack([x, indicators, x * indicators]))


@given(st.lists(st.integers(0, 189), max_size=4))
def test_batches_learn_what_the_whole_table_does(cuts):
    plan = make_plan([BIRTHS], Request("low ~ ns(lwt, 3) + poly(age, 2)*race + scale(off)"))
    parts = [summarize(plan, BIRTHS.take(rows)) for rows in np.split(np.arange(189), sorted(cuts))]
    merged, whole = reduce(Summary.merge, parts), summarize(plan, BIRTHS)
    found, expected = (encode(freeze(plan, s), BIRTHS).block.to_dense() for s in (merged, whole))
    assert_array_equal(found, expected)


def test_coarse_histograms_do_not_depend_on_the_split():
    values = np.sort(np.random.default_rng(0).lognormal(size=200_000))
    whole = Histogram.of(values, np.ones(len(values)))
    parts = [Histogram.of(part, np.ones(len(part))) for part in np.split(values, [10, 150_000])]
    assert_array_equal(reduce(Histogram.merge, parts).values, whole.values)
    assert_allclose(whole.quantiles(np.array([0.5])), np.median(values), rtol=1e-4)


def test_whole_weights_act_as_repeated_rows():
    formula, rows = "low ~ ns(lwt, 3) + poly(age, 2) + scale(off)", np.arange(189)
    counts = BIRTHS.cells["ftv"].cast(int).to_numpy()
    weighted = learned(BIRTHS, formula, weights="ftv").design
    repeated = learned(BIRTHS.take(rows.repeat(counts)), formula).design
    found, expected = (encode(design, BIRTHS).block.to_dense() for design in (weighted, repeated))
    assert_allclose(found, expected, atol=1e-12)
