import json
import logging

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from large_rows import FORMULA, OPTIONS, assert_same, assert_same_table, awkward
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from typer.testing import CliRunner

import oddsmith as od
from oddsmith.cli import app
from oddsmith.sources.cluster import Cluster

pytestmark = [
    pytest.mark.filterwarnings("ignore::oddsmith.DataWarning"),
    pytest.mark.xdist_group("cluster"),
]

ROWS = awkward()
CHUNKS = (2500, 0, 3000, 500)


def arrays(n=6000, width=4):
    """X, binary labels that are sorted, three classes, and weights of which some are zero."""
    random = np.random.default_rng(0)
    X = random.standard_normal((n, width)) + np.eye(width)[0] * 1e4
    scores = X[:, 1] - X[:, 2] / 2 + random.logistic(size=n)
    order = np.argsort(scores > 0, kind="stable")
    words = np.array(["low", "mid", "top"])[np.digitize(scores, [-1, 1])]
    return X[order], (scores > 0)[order] * 1, words[order], random.integers(0, 3, n) * 1.0


X, Y, WORDS, WEIGHTS = arrays()


def spread(values):
    return da.from_array(values, (CHUNKS, *((2, 2),) * (values.ndim - 1)))


def frame(rows=ROWS):
    parts = [dask.delayed(part) for part in (rows[:0], rows[:1500], rows[:0], rows[1500:])]
    return dd.from_delayed(parts, meta=rows[:0])


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", silence_logs=logging.CRITICAL, **options) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def connection(cluster):
    with Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def client(connection):
    with dask.config.set(scheduler=connection):
        yield connection


def assert_same_model(found, expected):
    assert_allclose(found.coef_, expected.coef_, rtol=0, atol=1e-6)
    assert_allclose(found.predict_logit(X), expected.predict_logit(X), rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"penalty": 0.01, "l1_ratio": 0.5, "class_weight": "balanced"},
        {"penalty": "cv", "l1_ratio": 0.5, "penalties": 3, "cv": 3},
    ],
)
@pytest.mark.parametrize(("kind", "y"), [(od.LogisticRegressor, Y), (od.SoftmaxRegressor, WORDS)])
def test_dask_arrays_give_the_fit_in_memory(client, kind, y, settings):
    found = kind(**settings).fit(spread(X), da.from_array(y, 1100), spread(WEIGHTS))
    assert_same_model(found, kind(**settings).fit(X, y, WEIGHTS))


def test_other_kinds_of_input_without_a_client():
    expected = od.LogisticRegressor().fit(X, Y * 2, offset=WEIGHTS, trials=WEIGHTS + 2)
    for given in (spread(X), spread(X).rechunk({1: -1}).map_blocks(sparse.csr_array)):
        found = od.LogisticRegressor().fit(given, Y * 2, offset=WEIGHTS, trials=spread(WEIGHTS) + 2)
        assert_allclose(found.coef_, expected.coef_, atol=1e-6)
    lazy = found.predict_proba(spread(X), offset=spread(WEIGHTS))
    assert_allclose(lazy.compute(), expected.predict_proba(X, WEIGHTS), atol=1e-6)
    named = dd.from_pandas(pd.DataFrame(X, columns=list("abcd")).assign(y=Y), npartitions=3)
    found = od.LogisticRegressor().fit(named[list("abcd")], named.y)
    assert_same_model(found, od.LogisticRegressor().fit(X, Y))
    assert_array_equal(found.predict(named.iloc[:, ::-1]).compute(), found.predict(X))
    odd = spread(WEIGHTS) > 0
    found = od.LogisticRegressor().fit(spread(X)[odd], spread(Y)[odd])
    assert_same_model(found, od.LogisticRegressor().fit(X, Y, WEIGHTS > 0))


def test_the_other_array_functions():
    rest = od.OneVsRest(class_weight={"low": 2})
    found = od.OneVsRest(**rest.get_params()).fit(spread(X), spread(WORDS), WEIGHTS)
    assert_same_model(found, rest.fit(X, WORDS, WEIGHTS))
    assert_array_equal(found.predict(spread(X)).compute(), rest.predict(X))
    paths = od.fit_path(spread(X), spread(Y), 4), od.fit_path(X, Y, 4)
    assert_allclose(*(path.coefs for path in paths), atol=1e-6)
    scaler = od.StandardScaler().fit(spread(X), sample_weight=WEIGHTS)
    expected = od.StandardScaler().fit_transform(X, sample_weight=WEIGHTS)
    assert_allclose(scaler.transform(spread(X)).compute(), expected, atol=1e-9)
    assert_allclose(scaler.inverse_transform(spread(expected)).compute(), X, atol=1e-9)


def test_errors_and_separation_on_a_cluster(client):
    model = od.LogisticRegressor().fit(X, Y, WEIGHTS)
    found, expected = (od.infer(model, x, Y, WEIGHTS) for x in (spread(X), X))
    assert_same_table(found.coefficients(cov="HC3"), expected.coefficients(cov="HC3"))
    assert od.check_separation(spread(X), X[:, 2] > 0) == ("complete", [2])


def test_predictions_are_lazy():
    computed = []
    watched = spread(X).map_blocks(lambda part: computed.append(1) or part, meta=X[:0])
    for model in (od.LogisticRegressor().fit(X, Y), od.SoftmaxRegressor().fit(X, WORDS)):
        methods = model.predict_logit, model.predict_proba, model.predict
        results = [method(watched) for method in methods]
        assert not computed
        assert_allclose(results[1].compute(), model.predict_proba(X), rtol=1e-9)
        assert_array_equal(results[2].compute(), model.predict(X))
        computed.clear()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.where(np.arange(X.size).reshape(X.shape) == 22_001, np.nan, X)}, "row 5500, col"),
        ({"y": np.where(np.arange(len(Y)) == 2600, 2, Y)}, "2 at index 2600"),
        ({"y": Y[1:]}, "X has 6000 rows but y has"),
        ({"y": 0 * Y}, "only one class"),
        ({"sample_weight": 0 * WEIGHTS}, "every row has weight zero"),
        ({"sample_weight": -1 - WEIGHTS}, "not negative"),
    ],
)
def test_bad_arrays_name_their_places(client, change, message):
    given = {"X": X, "y": Y} | change
    with pytest.raises(ValueError, match=message):
        od.LogisticRegressor().fit(**given | {"X": spread(given["X"])})


def test_what_cannot_work_is_refused():
    for settings in ({"solver": "adam"}, {"penalty": "cv", "cv": Y}):
        with pytest.raises(ValueError, match="needs the rows in memory"):
            od.LogisticRegressor(**settings).fit(spread(X), Y)
    with pytest.raises(ValueError, match="partial_fit needs the rows in memory"):
        od.LogisticRegressor(solver="sgd").partial_fit(spread(X), Y)
    with pytest.raises(ValueError, match="scheduler serves files and Dask frames"):
        od.fit(ROWS, FORMULA, scheduler=object())


@pytest.mark.parametrize("settings", [{}, {"penalty": 0.01, "l1_ratio": 1}, {"penalty": "firth"}])
def test_only_sums_and_a_sample_travel(client, settings):
    random = da.random.default_rng(0)
    rows = random.standard_normal((200_000, 10), chunks=(50_000, 10))
    labels = rows[:, 0] > random.standard_normal(200_000, chunks=50_000)
    traffic = od.LogisticRegressor(**settings).fit(rows, labels).traffic_
    assert traffic.bytes_sent < 5000 * traffic.passes
    assert traffic.bytes_returned < rows.nbytes / 8


@pytest.mark.parametrize("case", ["all columns", "softmax", "clusters", "ridge cv"])
def test_a_dask_frame_gives_the_fit_in_memory(client, case):
    found = od.fit(frame(), **OPTIONS[case])
    assert found.traffic.bytes_sent > 0
    assert_same(found, od.fit(ROWS, **OPTIONS[case]))


def test_a_dask_frame_is_scored_lazily_and_judged(client):
    found, expected = od.fit(frame(), FORMULA), od.fit(ROWS, FORMULA)
    probabilities = found.predict_proba(frame())
    assert dask.is_dask_collection(probabilities)
    assert_allclose(probabilities.compute(), expected.predict_proba(ROWS), atol=1e-6)
    assert_array_equal(found.predict(frame()).compute(), expected.predict(ROWS))
    with pytest.raises(ValueError, match="there is no column 'age'"):
        found.predict(frame().drop(columns="age"))
    assert found.evaluate(frame()).metrics == pytest.approx(found.evaluate(ROWS).metrics, abs=1e-9)
    assert_same_table(found.marginal_effects(), expected.marginal_effects())
    assert found.validate().rows_used == pytest.approx(600, rel=0.15)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_command_takes_a_scheduler(cluster, tmp_path, suffix):
    for number, rows in enumerate([ROWS[:2000], ROWS[:0], ROWS[2000:]]):
        getattr(rows, f"to_{suffix}")(tmp_path / f"{number}.{suffix}", index=False)
    command = ["fit", str(tmp_path), "--formula", FORMULA, "--json"]
    command += ["--scheduler", cluster.scheduler_address]
    table = pd.DataFrame(json.loads(CliRunner().invoke(app, command).stdout)["coefficients"])
    assert_same_table(table, od.fit(ROWS, FORMULA).coefficients())
    (tmp_path / f"2.{suffix}").write_bytes(b"PAR1 and no more")
    assert f"2.{suffix} is damaged" in CliRunner().invoke(app, command).stderr


def test_losing_a_worker_changes_nothing(cluster, client, monkeypatch):
    expected, visit, lost = od.LogisticRegressor().fit(spread(X), Y), Cluster._visit, []

    def interrupted(store, jobs):
        if store.traffic.passes == 3:
            held = client.who_has([store.partitions[0].dask[store.partitions[0].key]])
            (holders,) = held.values()
            nanny = next(n for n in cluster.workers.values() if n.worker_address in holders)
            lost.append(nanny.worker_address)
            client.sync(nanny.process.process.kill)
        return visit(store, jobs)

    monkeypatch.setattr(Cluster, "_visit", interrupted)
    found = od.LogisticRegressor().fit(spread(X), Y)
    assert lost
    assert lost[0] not in client.nthreads()
    assert_array_equal(found.coef_, expected.coef_)
