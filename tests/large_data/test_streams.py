import gc
import io
import json
import tempfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from large_rows import FORMULA, OPTIONS, assert_same, assert_same_table, awkward
from loans import loans
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import oddsmith as od
from oddsmith import progress
from oddsmith.cli import app
from oddsmith.sources.spill import Spill
from oddsmith.tables import budget, partitions, tallies
from oddsmith.tables.reading import delimited

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.DataWarning")

ROWS = awkward()
SMALL = "1.5MB"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(partitions, "_HEAD_ROWS", 300)
    ROWS.to_csv("rows.csv", index=False)
    for number, span in enumerate([slice(0, 1000), slice(0, 0), slice(1000, None)]):
        ROWS[span].to_parquet(f"part-{number}.parquet", index=False)


def run(*arguments, stdin=None):
    return CliRunner().invoke(app, list(map(str, arguments)), stdin, catch_exceptions=False)


@pytest.mark.parametrize("path", ["rows.csv", "part-*.parquet"])
@pytest.mark.parametrize("case", OPTIONS)
def test_a_stream_gives_the_fit_in_memory(path, case):
    fit = od.fit(path, memory=SMALL, **OPTIONS[case])
    assert fit.traffic.passes > 2
    assert_same(fit, od.fit(ROWS, **OPTIONS[case]))


@settings(max_examples=8)
@given(st.lists(st.integers(0, len(ROWS)), max_size=4), st.sampled_from(["csv", "parquet"]))
def test_any_split_into_files_gives_the_same_fit(cuts, suffix):
    with tempfile.TemporaryDirectory() as folder:
        edges = [0, *sorted(cuts), len(ROWS)]
        for number in range(len(edges) - 1):
            part = ROWS[edges[number] : edges[number + 1]]
            getattr(part, f"to_{suffix}")(f"{folder}/{number}.{suffix}", index=False)
        whole, streamed = (od.fit(folder, FORMULA, memory=size) for size in (None, "100KB"))
        assert (whole.traffic, streamed.traffic.passes > 0) == (None, True)
        assert_same(whole, od.fit(ROWS, FORMULA))
        assert_same(streamed, whole)


@pytest.mark.parametrize("path", ["rows.csv", "part-*.parquet"])
def test_inference_on_rows_that_are_read_for_each_pass(path, monkeypatch):
    monkeypatch.setattr(budget, "_LEAST_ROOM", 0)
    found, expected = od.fit(path, FORMULA, memory=SMALL), od.fit(ROWS, FORMULA)
    for asked in ({"cov": "HC3"}, {"cluster": "Branch"}, {"interval": "profile"}):
        assert_same_table(found.coefficients(**asked), expected.coefficients(**asked))
    for name in ("term_tests", "marginal_effects"):
        assert_same_table(getattr(found, name)(), getattr(expected, name)())
    assert str(found.summary()) == str(expected.summary())


def test_few_passes_and_their_progress(monkeypatch):
    loans(200_000).to_parquet("tall.parquet")
    notes = []
    monkeypatch.setattr(progress, "note", lambda _, text, *parts: notes.append(text.format(*parts)))
    fit = od.fit("tall.parquet", FORMULA, memory="20MB")
    fit.summary()
    assert fit.traffic.passes <= 8
    assert "pass 3, 200,000 of 200,000 rows" in notes
    assert_same(fit, od.fit("tall.parquet", FORMULA))


def test_a_wide_category_needs_no_hessian():
    rows = loans(6000).assign(shop=[f"shop {row % 2000}" for row in range(6000)])
    rows.to_parquet("wide.parquet")
    options = {"formula": "status ~ age + shop", "penalty": 0.01}
    found = od.fit("wide.parquet", memory=SMALL, **options)
    assert found.convergence.solver == "newton-cg"
    assert_same(found, od.fit(rows, tol=1e-9, **options))


def test_folds_share_their_passes():
    options = OPTIONS["ridge cv"] | {"memory": SMALL}
    few, many = (od.fit("rows.csv", **options | {"cv": cv}).traffic.passes for cv in (2, 8))
    assert many < 1.3 * few


def test_a_file_streams_by_itself_when_it_would_not_fit(monkeypatch):
    assert od.fit("rows.csv", FORMULA).traffic is None
    assert od.fit("rows.csv", FORMULA, memory="1GB").traffic is None
    monkeypatch.setattr(budget, "available_bytes", lambda: 1e6)
    assert od.fit("rows.csv", FORMULA).traffic.passes > 2


@pytest.mark.parametrize(
    ("given", "size"), [("1GB", 1e9), ("1.5 gb", 1.5e9), ("512MiB", 2**29), ("2G", 2e9), (5e6, 5e6)]
)
def test_sizes(given, size):
    assert budget.in_bytes(given) == size


@pytest.mark.parametrize("given", ["lots", "-1GB", "0", 2, True, float("nan"), "1 GB more"])
def test_bad_sizes(given):
    with pytest.raises(ValueError, match=r'memory is .* such as "2GB"'):
        od.fit("rows.csv", FORMULA, memory=given)


def test_a_csv_is_parsed_once_and_leaves_nothing(tmp_path, monkeypatch):
    (spills := tmp_path / "spills").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(spills))
    sizes, files, parse, start = [], [], delimited._parse, Spill.__init__

    def counted(text, *rest, **options):
        sizes.append(len(text))
        return parse(text, *rest, **options)

    def watched(spill):
        start(spill)
        files.append(spill._file)

    monkeypatch.setattr(delimited, "_parse", counted)
    monkeypatch.setattr(Spill, "__init__", watched)
    size = (tmp_path / "rows.csv").stat().st_size
    fit = od.fit("rows.csv", FORMULA, memory="300KB")
    (tmp_path / "rows.csv").unlink()
    fit.coefficients(cluster="branch")
    assert 0.99 * size < sum(sizes) < size
    assert not list(spills.iterdir())
    del fit
    gc.collect()
    assert files[0].closed
    ROWS.assign(age=[*ROWS.age[:-1], "old"]).to_csv("bad.csv", index=False)
    with pytest.raises(ValueError, match=r"line 3031 of bad\.csv, column 'age' holds 'old'"):
        od.fit("bad.csv", FORMULA, memory="300KB")
    assert files[1].closed


@pytest.mark.parametrize("memory", [[], ["--memory", SMALL]])
@pytest.mark.parametrize("damage", ["cut", "overwritten"])
def test_a_corrupt_file_is_named_and_leaves_no_model(tmp_path, damage, memory):
    ROWS[1000:].to_parquet(path := tmp_path / "part-2.parquet", index=False, row_group_size=200)
    data, middle = path.read_bytes(), path.stat().st_size // 2
    rest = b"" if damage == "cut" else b"\xff" * 5000 + data[middle + 5000 :]
    path.write_bytes(data[:middle] + rest)
    result = run("fit", "part-*.parquet", "--formula", FORMULA, "--out", "model.json", *memory)
    assert result.exit_code == 1
    assert "part-2.parquet is damaged" in result.stderr
    assert not (tmp_path / "model.json").exists()


@pytest.mark.parametrize("memory", [None, SMALL])
def test_files_must_agree_and_cells_keep_their_places(memory):
    ROWS[1000:].iloc[:, ::-1].to_parquet("part-2.parquet", index=False)
    assert_same(od.fit("part-*.parquet", FORMULA, memory=memory), od.fit(ROWS, FORMULA))
    ROWS[:9].assign(age=np.inf).to_parquet("part-3.parquet", index=False)
    with pytest.raises(ValueError, match=r"row 0 of part-3\.parquet, column 'age' holds inf"):
        od.fit("part-*.parquet", FORMULA, memory=memory)
    ROWS[:9].drop(columns="age").to_parquet("part-3.parquet", index=False)
    with pytest.raises(ValueError, match=r"part-3\.parquet does not have the same columns.*'age'"):
        od.fit("part-*.parquet", FORMULA, memory=memory)


def test_a_changed_file_is_refused(monkeypatch):
    monkeypatch.setattr(budget, "_LEAST_ROOM", 0)
    fit = od.fit("part-*.parquet", FORMULA, memory="100KB")
    ROWS[:10].to_parquet("part-0.parquet", index=False)
    with pytest.raises(ValueError, match=r"part-0\.parquet has changed"):
        fit.coefficients()


ROW = np.arange(len(ROWS))
LATE = {
    "decimals": np.where(ROW < 2900, (ROW % 7).astype(str), "2.5"),
    "values": np.where(ROW < 2000, "", (ROW % 7).astype(str)),
    "nothing": [""] * len(ROW),
    "repeats of a counter": ROW % 400,
    "repeats of a text": [f"shop {row % 400}" for row in ROW],
    "shuffled identifier": np.random.default_rng(0).permutation(ROW),
    "text identifier": [f"case {row}" for row in ROW],
    "doubtful dates": [f"{13 if row < 100 else 1 + row % 12}/0{1 + row % 9}/2024" for row in ROW],
    "doubtful thousands": np.where(ROW < 100, "1.200,5", np.where(ROW % 2, "1.500", "2.250")),
}


@pytest.mark.parametrize("case", LATE)
def test_a_column_is_read_as_all_its_rows_show(case):
    ROWS[["status", "age"]].assign(other=LATE[case]).to_csv("late.csv", index=False)
    options = {"target": "status", "penalty": 0.01}
    found = od.fit("late.csv", memory="100KB", **options)
    assert found.traffic is not None
    assert_same(found, od.fit("late.csv", **options), 1e-5)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (np.where(ROW < 2900, (ROW % 50).astype(str), "many"), "holds 'many'"),
        (np.where(ROW < 400, "unknown", (ROW % 50).astype(str)), "50 different numbers.*'unknown'"),
        (np.where(ROW < 1000, "12%", "15"), "holds '15'"),
    ],
)
def test_a_column_that_changes_its_kind_is_refused(cells, message):
    ROWS[["status", "age"]].assign(other=cells).to_csv("late.csv", index=False)
    with pytest.raises(ValueError, match=message):
        od.fit("late.csv", target="status", memory="100KB")


def test_the_verdict_on_separation():
    rows = ROWS.assign(home=ROWS.home.mask((ROWS.home == "boat") & (ROWS.status == "fine"), "own"))
    rows.to_parquet("separated.parquet")
    with pytest.raises(od.SeparationError) as raised:
        od.fit("separated.parquet", "status ~ age + C(home, 'own')", penalty=0, memory=SMALL)
    assert (raised.value.kind, raised.value.columns) == ("quasi", ["home[T.boat]"])
    found = od.fit("separated.parquet", FORMULA, memory=SMALL)
    assert found.penalty == "firth"
    assert_same(found, od.fit(rows, FORMULA))


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"solver": "sgd"}, "solver='sgd'"),
        ({"penalty": "cv", "scoring": "roc_auc"}, "scoring='roc_auc'"),
        ({"penalty": "cv", "cv": "branch"}, "folds of your own"),
        ({"penalty": "cv", "cluster": "branch"}, "each cluster whole"),
    ],
)
def test_refusals_come_before_any_row_is_read(options, name, monkeypatch):
    monkeypatch.delattr(partitions.Files, "head")
    with pytest.raises(ValueError, match=f"{name} needs the rows in memory"):
        od.fit("rows.csv", FORMULA, memory="100KB", **options)


def test_what_needs_every_row_is_refused():
    fit = od.fit("rows.csv", FORMULA, memory=SMALL)
    for method in (fit.influence, fit.calibrate, lambda: fit.validate("bootstrap")):
        with pytest.raises(ValueError, match="the rows in memory"):
            method()
    result = run("fit", "rows.csv", "--formula", FORMULA, "--memory", SMALL, "--calibrate", "platt")
    assert "--calibrate refits" in result.stderr


def test_predictions_stream():
    fit = od.fit(ROWS, FORMULA)
    with pytest.warns(od.DataWarning, match="30 of 3,030 rows got no probability"):
        found = fit.predict_proba("part-*.parquet", memory="100KB")
    assert_allclose(found, fit.predict_proba(ROWS), rtol=1e-12)
    assert_array_equal(fit.predict("rows.csv", memory="100KB"), fit.predict(ROWS))


@pytest.mark.parametrize("case", ["plain", "softmax", "sampling weights"])
def test_evaluation_streams(case):
    fit = od.fit(ROWS, **OPTIONS[case])
    found, expected = fit.evaluate("rows.csv", memory="300KB"), fit.evaluate(ROWS)
    assert (found.basis, found.rows_dropped) == ("training rows", expected.rows_dropped)
    assert found.metrics == pytest.approx(expected.metrics, abs=1e-9)


@pytest.mark.parametrize(
    ("formula", "tolerance"),
    [("status ~ age + home", 1e-9), (FORMULA, 1 / 1024), ("grade ~ age + home", 0.03)],
)
def test_evaluation_keeps_a_bounded_number_of_rows(formula, tolerance, monkeypatch):
    loans(60_000, 1).to_parquet("new.parquet")
    fit = od.fit(ROWS, formula)
    expected = fit.evaluate("new.parquet")
    monkeypatch.setattr(tallies, "MOST_VALUES", 5000)
    monkeypatch.setattr(tallies, "_BINS_PER_UNIT", 1024)
    found = fit.evaluate("new.parquet", memory="3MB")
    assert len(found.predictions.labels) < 7000
    assert "too many to keep" in found.notes[0]
    assert found.rows_used == 60_000
    assert found.metrics == pytest.approx(expected.metrics, abs=tolerance)


@pytest.mark.parametrize("cluster", [None, "branch"])
def test_validation_holds_each_row_out_once(cluster):
    fit = od.fit("rows.csv", FORMULA, memory=SMALL, cluster=cluster)
    found = fit.validate("cv", cv=3)
    assert found.rows_used == fit.rows_used
    assert found.training == pytest.approx(fit.evaluate(ROWS).metrics, abs=1e-9)
    assert found.training["log_loss"] < found.log_loss < found.training["log_loss"] + 0.01


def test_the_report_of_a_stream_is_judged_on_held_out_rows(tmp_path):
    result = run("fit", "rows.csv", "--formula", FORMULA, "--memory", SMALL, "--report", "a.html")
    assert result.exit_code == 0
    assert "one fold of 5, held out of 3,000 rows" in (tmp_path / "a.html").read_text()


def test_the_command_streams():
    fit = "fit", "-", "--formula", FORMULA, "--json", "--out", "model.json"
    text = ROWS.to_csv(index=False)
    found, expected = (
        pd.DataFrame(json.loads(run(*fit, *memory, stdin=text).stdout)["coefficients"])
        for memory in (["--memory", "100KB"], [])
    )
    assert_same_table(found, expected)
    judged = run("evaluate", "model.json", "rows.csv", "--memory", "100KB")
    assert judged.stdout == run("evaluate", "model.json", "rows.csv").stdout != ""
    whole = run("predict", "model.json", "rows.csv")
    streamed = run("predict", "model.json", "rows.csv", "--memory", "100KB")
    assert streamed.stderr == whole.stderr
    expected = pd.read_csv(io.StringIO(whole.stdout))
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(streamed.stdout)), expected)
    run("predict", "model.json", "part-*.parquet", "--memory", "100KB", "--out", "scored.parquet")
    assert_allclose(pl.read_parquet("scored.parquet")["probability"], expected.probability)


def test_validation_survives_a_separated_fold(tmp_path):
    rows = pl.DataFrame({"x": np.arange(4000) % 7, "y": np.arange(4000) % 2})
    rows.with_columns(rare=(pl.int_range(4000) < 2) * 1.0).write_csv(tmp_path / "rare.csv")
    fit = od.fit(tmp_path / "rare.csv", "y ~ x + rare", penalty=0, memory="100KB")
    assert fit.traffic is not None
    assert fit.validate("cv", cv=5).separated == 2
