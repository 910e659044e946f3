import gzip
import io
import json
import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from cases import DATA, EXAMPLES
from loans import loans
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import oddsmith as od
from oddsmith.cli import app
from oddsmith.cli.console import in_flags

ROWS = loans()
FORMULA = "status ~ age + income + home"


def run(*arguments, stdin=None):
    return CliRunner().invoke(app, list(map(str, arguments)), stdin, catch_exceptions=False)


def scored(*arguments):
    return pd.read_csv(io.StringIO(run("predict", *arguments).stdout))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("loans.csv", index=False)
    od.fit(ROWS, FORMULA).save("model.json")


def test_the_demo():
    demo = "fit", EXAMPLES / "credit.csv", "--target", "status", "--event", "bad"
    found = json.loads(run(*demo, "--json").stdout)
    assert (found["event"], found["rows_used"], found["rows_dropped"]) == ("bad", 4039, 415)
    assert found["log_likelihood"] == pytest.approx(-1682.095491, 1e-9)
    assert found["coefficients"][1]["std_error"] == pytest.approx(0.0082138729, 1e-5)
    text = run(*demo).stdout
    assert text.startswith("Event: status = bad")
    assert "income (381)" in text


@pytest.mark.parametrize("penalty", ["auto", "cv", "0.1"])
def test_json_is_strict_and_warnings_stay_apart(penalty):
    path = DATA / "reference" / "endometrial.csv"
    result = run("fit", path, "--formula", "hg ~ I(nv / 1000) + pi", "--penalty", penalty, "--json")
    assert len(json.loads(result.stdout, parse_constant=pytest.fail)["coefficients"]) == 3
    assert ("Firth" in result.stderr) == (penalty == "auto")


def test_fit_options_reach_the_saved_model():
    options = (
        "--penalty 0.01 --l1-ratio 1 --positive age --penalty-factor income=0 --calibrate platt"
    )
    costs = "--cost-fp", 1, "--cost-fn", 3, "--out", "new.json"
    data = gzip.compress(Path("loans.csv").read_bytes())
    result = run("fit", "-", "--formula", FORMULA, *options.split(), *costs, stdin=data)
    assert result.exit_code == 0, result.stderr
    named = {"bounds": {"age": (0, None)}, "penalty_factor": {"income": 0}}
    expected = od.fit(ROWS, FORMULA, penalty=0.01, l1_ratio=1, **named).calibrate()
    found = scored("new.json", "loans.csv")
    assert_allclose(found["probability"], expected.predict_proba(ROWS))
    assert found["prediction"].tolist() == expected.predict(ROWS, 0.25).tolist()


def test_predict_gives_every_row_back_unchanged():
    rows = ["007,30,9.50,own", "008,,9,own", "009,30,1e1,boat", "010,30,NA, Rent "]
    Path("new.csv").write_text("\n".join(["zip,AGE,income,home", *rows]))
    result = run("predict", "model.json", "new.csv")
    lines = result.stdout.splitlines()
    assert lines[0] == "zip,AGE,income,home,probability,prediction"
    assert lines[1].startswith(f"{rows[0]},0.")
    assert lines[2:] == [f"{row},," for row in rows[1:]]
    assert all(text in result.stderr for text in ("3 of 4", "'boat'", "line 3", "--unseen"))
    assert scored("model.json", "new.csv", "--unseen", "reference")["probability"].count() == 2


def test_added_text_is_no_formula():
    od.fit(ROWS.replace({"grade": {"a": "=1+1", "b": "@b"}}), "grade ~ age + income").save("m.json")
    found = scored("m.json", "loans.csv")
    assert list(found)[-4:-1] == ["probability_=1+1", "probability_@b", "probability_c"]
    assert set(found["prediction"]) == {"'=1+1", "'@b", "c"}
    od.fit(ROWS.assign(y=(ROWS.status == "late") * 2 - 1), "y ~ age + home").save("m.json")
    assert set(scored("m.json", "loans.csv")["prediction"]) == {-1, 1}


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.parquet"])
def test_output_formats(name):
    Path(name).write_text("old")
    assert run("predict", "model.json", "loans.csv", "--out", name).stdout == ""
    separator = "\t" if "tsv" in name else ","
    found = pd.read_parquet(name) if "parquet" in name else pd.read_csv(name, sep=separator)
    assert_allclose(found["probability"], od.load("model.json").predict_proba(ROWS))


def test_outputs_may_start_with_a_tilde(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    run("export", "model.json", "--sql", "loans", "--out=~/score.sql")
    assert (tmp_path / "score.sql").read_text().startswith("SELECT")


def test_export():
    query = run("export", "model.json", "--sql", "loans", "--threshold", 0.3).stdout
    found = duckdb.connect().register("loans", ROWS).sql(query).df()
    assert found["prediction"].tolist() == od.load("model.json").predict(ROWS, 0.3).tolist()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit loans.csv --target staus", "Did you mean 'status'"),
        ("fit loan.csv --target status", "Did you mean 'loans.csv'"),
        ("fit loans.csv", "--target"),
        ("fit loans.csv --target status --encoding hex", "cp1252"),
        ("fit loans.csv --target grade --penalty firth", "--penalty cv"),
        ("fit loans.csv --target status --class-weight late", "NAME=2"),
        ("fit loans.csv --target status --out loans.csv", "overwrite the input"),
        ("fit loans.csv --target status --out soft.csv", "overwrite the input"),
        ("fit loans.csv --target status --out none/model.json", "folder does not exist"),
        ("predict model.json loans.csv --out hard.csv", "overwrite the input"),
        ("predict model.json loans.csv --out ./model.json", "overwrite the input"),
        ("predict model.json loans.csv --out out.xlsx", ".parquet"),
        ("predict model.json loans.csv --threshold 1.5", "between 0 and 1"),
        ("predict model.json loans.csv --cost-fp 1", "--cost-fn"),
        ("predict model.json scored.csv", "--prefix"),
        ("predict loans.csv model.json", "not an oddsmith model"),
        ("export model.json --sql t --out model.json", "overwrite the input"),
        ("export . --sql t", "directory"),
    ],
)
def test_bad_input_is_one_line_and_changes_nothing(line, message):
    Path("soft.csv").symlink_to("loans.csv")
    Path("hard.csv").hardlink_to("loans.csv")
    ROWS.assign(probability=0).to_csv("scored.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(*line.split())
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_options_are_respelled_but_the_users_text_is_not():
    message = """column 'event=1' is odd; use decimal="," or day_first=False, or event=2"""
    expected = """column 'event=1' is odd; use --decimal "," or --month-first, or --event 2"""
    assert in_flags(message) == expected


def test_a_closed_pipe_is_silent():
    loans(20_000).to_csv("many.csv", index=False)
    command = [sys.executable, "-m", "oddsmith", "predict", "model.json", "many.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_small_fit_imports_nothing_heavy():
    arguments = "-X importtime -m oddsmith fit loans.csv --target status --exclude grade"
    result = subprocess.run([sys.executable, *arguments.split()], capture_output=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in result.stderr.decode().splitlines()}
    assert "polars" in loaded
    assert not loaded & {"scipy", "numba", "pandas", "matplotlib", "formulaic", "rich"}
