"""Stored cases, and answers computed without the package."""

import json
from pathlib import Path

import numpy as np
from scipy.special import logsumexp

import oddsmith as od

DATA = Path(__file__).parent / "data"
EXAMPLES = Path(__file__).parents[1] / "examples"
HARD = sorted(path.stem for path in (DATA / "hard").glob("*.json"))


def hard_case(name):
    return json.loads((DATA / "hard" / f"{name}.json").read_text())


def reference_case(name):
    return json.loads((DATA / "reference" / f"{name}.json").read_text())


def draw(seed, n_rows, n_columns, n_classes=2, density=1.0):
    """Correlated columns, and labels drawn from a model of them."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_rows, n_columns)) + 0.5 * random.standard_normal((n_rows, 1))
    X *= random.random(X.shape) < density
    scores = X @ random.standard_normal((n_columns, n_classes)) / np.sqrt(n_columns * density)
    return X, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def objective(X, y, intercept, coef, penalty=0.0, l1_ratio=0.0, factors=1.0):
    scores = X @ np.transpose(coef) + intercept
    if scores.ndim == 1:
        scores = np.column_stack([0 * scores, scores])
    loss = np.mean(logsumexp(scores, axis=1) - scores[np.arange(len(y)), y])
    terms = l1_ratio * np.abs(coef) + (1 - l1_ratio) / 2 * np.square(coef)
    return loss + penalty * np.sum(factors * terms)


def optimality_violation(model, X, y, penalty, l1_ratio, factors=1.0, bounds=(-np.inf, np.inf)):
    """The largest move of a proximal gradient step, which is zero only at the optimum."""
    p = model.predict_proba(X)
    residuals = p - (y if p.ndim == 1 else np.eye(p.shape[1])[y])
    coef = model.coef_
    target = coef - (X.T @ residuals).T / len(y) - penalty * factors * (1 - l1_ratio) * coef
    shrunk = np.sign(target) * np.maximum(np.abs(target) - penalty * factors * l1_ratio, 0)
    return max(np.abs(shrunk.clip(*bounds) - coef).max(), np.abs(residuals.mean(axis=0)).max())


def estimator(n_classes, **parameters):
    return (od.LogisticRegressor if n_classes == 2 else od.SoftmaxRegressor)(**parameters)


def split_into_copies(X, y, weights, offset):
    """The same problem, with each row's weight spread unevenly over many rows, sorted by label."""
    random = np.random.default_rng(len(y))
    total = 200_000 if X.shape[1] < 100 else 20_000
    shares = random.lognormal(0, 2, len(y))
    index = np.repeat(np.arange(len(y)), 1 + (total * shares / shares.sum()).astype(int))
    index = index[np.argsort(y[index], kind="stable")]
    parts = random.random(len(index)) + 0.01
    parts /= np.bincount(index, parts)[index]
    weights = parts if weights is None else parts * weights[index]
    return X[index], y[index], weights, None if offset is None else offset[index]
