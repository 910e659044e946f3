"""Sandwich covariances, each from one pass."""

from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.checks import vector
from oddsmith.functions import sigmoid
from oddsmith.inference.leverage import FittedRows, Optimum
from oddsmith.inference.likelihood import Likelihood
from oddsmith.sources import Batch, Source

POWERS = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0}
"""The power of one less the leverage by which each kind divides a residual."""

_MISSING = ("None", "nan", "<NA>", "NaT")
_Sums = list[tuple[Integers, Floats]]


class Clusters(NamedTuple):
    """Clusters that are given by `Batch.groups`.

    `source` has the same rows as the training source, and is needed only if that lacks the groups.
    """

    source: Source | None = None


def cluster_codes(cluster: Any, n_rows: int, kept: Any) -> Integers:
    """A caller's labels as whole numbers, for the `n_rows` rows that were `kept`."""
    labels = vector(cluster, "cluster", n_rows if kept is None else len(kept))
    if labels.dtype.kind == "O":
        missing = np.array([not isinstance(v, str) and str(v) in _MISSING for v in labels])
        labels = labels.astype(str)
    else:
        missing = labels != labels
    if (missing := missing if kept is None else missing & kept).any():
        raise ValueError(f"cluster is missing at row {missing.argmax()}; every row needs one")
    return np.unique(labels if kept is None else labels[kept], return_inverse=True)[1]


def robust_factor(likelihood: Likelihood, kind: str, firth: bool) -> Floats:
    """A factor of the covariance of one of the kinds in `POWERS`."""
    optimum, power = Optimum.of(likelihood), POWERS[kind]
    # A Gram matrix of the rows as stored is quicker, and keeps sparse rows sparse.
    plain = not (power or firth or optimum.family.shape)
    stored = plain and _well_conditioned(likelihood)

    def visit(batch: Batch) -> Floats:
        if stored:
            rows = FittedRows(optimum, batch)
            return batch.matrix.gram(rows.residuals**2 * rows.copies)
        return np.asarray(sum(_meat(rows, power, firth) for rows in optimum.pieces(batch)))

    meat = likelihood.problem.source.map_reduce(visit)
    if stored:
        meat = optimum.factor.T.dot(meat).dot(optimum.factor)
    if not np.isfinite(meat).all():
        raise ValueError(
            f"cov={kind!r} is undefined here: a row has leverage 1, so it alone decides a "
            'coefficient; use cov="HC1", or merge rare levels'
        )
    if kind == "HC1":
        meat = meat * _small_sample_ratio(likelihood)
    return _sandwich(likelihood, meat)


def cluster_factor(
    likelihood: Likelihood, source: Source, kind: str, firth: bool
) -> tuple[Floats, int]:
    """A factor of the clustered covariance, and the count of clusters.

    `source` holds the problem's rows with their groups.
    """
    optimum = Optimum.of(likelihood)

    def visit(batch: Batch) -> tuple[_Sums, Floats | float]:
        sums, prior = [], np.zeros(())
        for rows in optimum.pieces(batch):
            if rows.batch.groups is None:
                raise ValueError("the rows carry no clusters")
            sums.append(_by_group([(rows.batch.groups, rows.pulls(rows.residuals * rows.copies))]))
            prior = prior + (_prior_meat(rows) if firth else 0)
        return sums, prior

    sums, prior = source.map_reduce(visit, lambda a, b: (_joined(a[0], b[0]), a[1] + b[1]))
    groups, pulls = _by_group(sums)
    if (count := len(groups)) < 2:
        raise ValueError("every row is in one cluster; cluster errors need at least two")
    meat = (pulls.dot(pulls.T) + prior) * (count / (count - 1))
    if kind == "HC1":
        meat *= _small_sample_ratio(likelihood) * (1 - 1 / likelihood.n_observations)
    return _sandwich(likelihood, meat), count


def _meat(rows: FittedRows, power: float, firth: bool) -> Floats:
    pulls = rows.pulls(rows.inflated(power) * np.sqrt(rows.copies))
    return np.asarray(pulls.dot(pulls.T) + (_prior_meat(rows) if firth else 0))


def _prior_meat(rows: FittedRows) -> Floats:
    """What Firth's implied rows add: half a leverage of each outcome.

    The true rows of a separated term have almost no residuals, so alone they would give it
    almost no variance.
    """
    squares = sigmoid(rows.scores) ** 2 + sigmoid(-rows.scores) ** 2
    pulls = rows.pulls(np.sqrt(rows.hat * rows.copies * squares / 2))
    return np.asarray(pulls.dot(pulls.T))


def _by_group(sums: _Sums) -> tuple[Integers, Floats]:
    groups, pulls = (np.concatenate(parts, axis=-1) for parts in zip(*sums, strict=True))
    distinct, places = np.unique(groups, return_inverse=True)
    return distinct, np.array([np.bincount(places, axis, len(distinct)) for axis in pulls])


def _joined(left: _Sums, right: _Sums) -> _Sums:
    """Both lists, merged once they have doubled: memory follows the clusters, and time the rows."""
    sums = left + right
    return (
        sums if sum(len(groups) for groups, _ in sums) < 3 * len(sums[0][0]) else [_by_group(sums)]
    )


def _small_sample_ratio(likelihood: Likelihood) -> float:
    count, width = likelihood.n_observations, likelihood.factor.shape[1]
    if count <= width:
        raise ValueError(
            f'cov="HC1" needs more rows ({count:g}) than coefficients ({width}); use cov="HC0"'
        )
    return float(count / (count - width))


def _well_conditioned(likelihood: Likelihood) -> bool:
    factor, movable = likelihood.factor, likelihood.objective.movable
    variances = np.square(factor if movable is None else factor[movable]).sum(axis=1)
    return bool((variances * np.square(likelihood.root).sum(axis=0)).max() * likelihood.total < 1e7)


def _sandwich(likelihood: Likelihood, meat: Floats) -> Floats:
    values, vectors = np.linalg.eigh(meat)
    return np.asarray(likelihood.factor.dot(vectors * np.sqrt(np.maximum(values, 0))))
