"""A seeded search for silent errors on nasty problems: `python tests/search.py FIRST LAST`."""

import sys
import warnings
from collections import Counter

import numpy as np
from cases import split_into_copies
from exact import Exact
from scipy import sparse

import oddsmith as od

FORMS = ["dense"] * 6 + ["sparse"] * 3 + ["copies"]


def spoil(X, random):
    """Give one column a trait that troubles solvers, and name it."""
    n_rows, (column, other) = len(X), random.choice(X.shape[1], 2, replace=False)
    values, rows = X[:, column], random.choice(n_rows, random.integers(1, 4), replace=False)
    traits = {
        "units": lambda: values * 10.0 ** random.integers(-9, 10),
        "timestamp": lambda: np.round(values * 50) + 10.0 ** random.integers(3, 12),
        "outlier": lambda: (
            values * np.where(np.isin(np.arange(n_rows), rows), 10.0 ** random.integers(3, 12), 1)
        ),
        "skewed": lambda: np.exp(3 * np.tanh(values / 3) * 3),
        "rare": lambda: np.isin(np.arange(n_rows), rows),
        "common": lambda: ~np.isin(np.arange(n_rows), rows),
        "coarse": lambda: np.round(values),
        "constant": lambda: random.choice([0, 0.1, 7e6]),
        "copy": lambda: -2 * X[:, other],
        "near copy": lambda: (
            X[:, other]
            + random.standard_normal(n_rows) * X[:, other].std() * 10.0 ** -random.integers(3, 9)
        ),
    }
    name = random.choice(list(traits))
    X[:, column] = traits[name]()
    return str(name)


def problem(seed):
    random = np.random.default_rng(seed)
    n_rows, width = random.integers(12, 70), random.integers(2, 5)
    n_classes = random.choice([2, 2, 2, 3])
    X = random.standard_normal((n_rows, width))
    scores = X @ random.standard_normal((width, n_classes)) * random.choice([0.3, 1, 1, 4])
    scores[:, 0] += random.choice([0, 0, 3])
    y = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    y[:n_classes] = range(n_classes)
    traits = [spoil(X, random)]
    # Spoiling a copy again would leave columns that differ by rounding alone.
    if "copy" not in traits[0] and random.random() < 0.6:
        traits.append(spoil(X, random))
    weights = np.ones(n_rows)
    if random.random() < 0.3:
        weights = 10.0 ** (
            random.uniform(-1, 1, n_rows) * random.choice([1, 4]) + random.choice([-14, 0, 14])
        )
        weights[n_classes:] *= random.random(n_rows - n_classes) > 0.1
    offset = np.zeros((n_rows, n_classes if n_classes > 2 else 1))
    if random.random() < 0.2:
        offset = random.standard_normal(offset.shape) * random.choice([1, 8]) + random.choice(
            [0, 60]
        )
    settings = {"penalty": 0.0, "l1_ratio": 0.0, "penalty_factor": np.ones(width)}
    if random.random() < 0.5:
        settings["penalty"] = 10.0 ** random.choice([-12, -6, -3, -2, -1, 6])
        settings["l1_ratio"] = random.choice([0, 0, 0.5, 1])
        settings["penalty_factor"][0] = random.choice([0, 1, 1, 1])
    settings["bounds"] = (np.full(width, -np.inf), np.full(width, np.inf))
    if random.random() < 0.15:
        settings["bounds"][0][random.random(width) < 0.6] = 0
    return X, y, weights, offset, settings, traits, str(random.choice(FORMS))


def outcome(seed):
    """The right verdict if it was given, else "warned" or a description of the silent error."""
    X, y, weights, offset, settings, _, form = problem(seed)
    is_binary = offset.shape[1] == 1
    model = (od.LogisticRegressor if is_binary else od.SoftmaxRegressor)(**settings)
    data = (sparse.csr_array(X) if form == "sparse" else X, y, weights, offset)
    start, found = np.zeros((offset.shape[1], X.shape[1] + 1)), "optimum"
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", "column.* are constant or combinations")
        try:
            model.fit(*(split_into_copies(*data) if form == "copies" else data))
            start[:, 0], start[:, 1:] = model.intercept_, model.coef_
        except od.SeparationError as error:
            found = error.kind
        except (od.ConvergenceWarning, od.DataWarning):
            return "warned"
    strengths = settings["penalty"] * settings["penalty_factor"]
    l1, l2 = strengths * settings["l1_ratio"], strengths * (1 - settings["l1_ratio"])
    truth, expected = Exact(X, y, weights, offset, l1, l2, *settings["bounds"]).verdict(start)
    if truth != found:
        return f"silent error: {found} for {truth}"
    if truth == "optimum":
        probabilities = model.predict_proba(X, offset=offset)[weights > 0]
        error = np.abs(probabilities - (expected[:, 1] if is_binary else expected)).max()
        if error > (1e-5 if form == "copies" else 1e-6):
            return f"silent error: off by {error:.0e}"
    return truth


if __name__ == "__main__":
    tally = Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        result = outcome(seed)
        tally[result.partition(":")[0]] += 1
        if result not in ("optimum", "complete", "quasi"):
            print(seed, result, *problem(seed)[-2:], flush=True)
    print(dict(tally))
