"""Coefficients with their covariance: all that a Wald table or an interval needs, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.distributions import critical_value, two_sided_p_value
from oddsmith.functions import sigmoid, softmax
from oddsmith.inference.frames import Columns
from oddsmith.matrices import Block
from oddsmith.sources.source import short_spans


@dataclass(frozen=True)
class Estimates:
    """A model's coefficients and their uncertainty. It holds no training rows.

    Attributes
    ----------
    terms
        A name for each column of the design, the intercept included.
    coefficients
        For the columns as given: a vector, or a row for each of the `classes`.
    redundant
        The positions of the columns that are not estimable.
    factor
        F such that `F @ F.T` is the covariance of the flattened coefficients of the design less
        `centers`, or None where there are no errors. A variance is then a sum of squares, which
        keeps its digits on timestamps and near-collinear columns.
    """

    terms: Sequence[str]
    classes: Sequence[Any]
    coefficients: Floats
    redundant: Sequence[int]
    centers: Floats
    factor: Floats | None

    @property
    def values(self) -> Floats:
        """The table's estimates: each class less the first, and NaN where not estimable."""
        given = self.coefficients
        values = given.copy() if given.ndim == 1 else given[1:] - given[0]
        values[..., list(self.redundant)] = np.nan
        return values.ravel()

    @property
    def loadings(self) -> Floats:
        """M such that `M @ M.T` is the covariance of `values`; NaN where there is none."""
        if self.factor is None:
            return np.full((len(self.values), 1), np.nan)
        rows = self.factor.reshape(*self.coefficients.shape, -1)
        rows = rows.copy() if rows.ndim == 2 else rows[1:] - rows[0]
        rows[..., 0, :] -= self.centers @ rows
        rows[..., list(self.redundant), :] = np.nan
        return rows.reshape(len(self.values), -1)

    def covariance(self) -> Floats:
        """The covariance of the table's estimates, in the table's order."""
        loadings = self.loadings
        return np.asarray(loadings.dot(loadings.T))

    def wald_statistics(self, groups: Sequence[Integers]) -> list[float]:
        """Wald's chi-squared for each group of the table's rows; NaN if it has no covariance."""
        loadings = self.loadings
        errors = row_lengths(loadings)
        statistics = []
        for rows in groups:
            scaled = loadings[rows] / errors[rows, None]
            move, _, rank, _ = np.linalg.lstsq(scaled, self.values[rows] / errors[rows], 1e-7)
            statistics.append(float(move.dot(move)) if rank == len(rows) else np.nan)
        return statistics

    def table(self, level: float = 0.95) -> Columns:
        """The coefficient table with Wald's intervals and tests."""
        labels: Columns = {"term": list(self.terms)}
        if self.coefficients.ndim > 1:
            others = self.classes[1:]
            labels = {
                "class": [label for label in others for _ in self.terms],
                "term": [*self.terms] * len(others),
            }
        return with_odds_ratios(labels | wald(self.values, row_lengths(self.loadings), level))

    def predict_interval(
        self, design: Block, offset: Floats | None = None, level: float = 0.95
    ) -> Columns:
        """Probabilities with intervals that are Wald's on the log-odds scale.

        `design` includes the intercept's column. With more than two classes there is a row for
        each row and class, and the log-odds are those of the class against the rest.
        """
        assert self.factor is not None
        shape, n_rows = self.coefficients.shape, design.shape[0]
        centered = self.coefficients.copy()
        centered[..., 0] += centered.dot(self.centers)
        design = design.shifted(self.centers)
        logits, errors = np.empty((2, *shape[:-1], n_rows))
        for span in short_spans(n_rows, self.factor.shape[1] * len(self.classes)):
            rows = design.rows(span).loaded()
            scores = rows.matmul(centered) + (0 if offset is None else offset[..., span])
            moves = whitened(rows, self.factor, shape)
            if scores.ndim > 1:
                scores, moves = _against_the_rest(scores, moves)
            logits[..., span], errors[..., span] = scores, np.linalg.norm(moves, axis=-2)
        logits, errors, labels = logits.T.ravel(), errors.T.ravel(), {}
        if len(shape) > 1:
            labels = {"row": np.arange(n_rows).repeat(shape[0]), "class": [*self.classes] * n_rows}
        reach = critical_value(level) * errors
        return labels | {
            "probability": sigmoid(logits),
            "conf_low": sigmoid(logits - reach),
            "conf_high": sigmoid(logits + reach),
            "logit": logits,
            "std_error": errors,
        }


def whitened(rows: Block, factor: Floats, shape: tuple[int, ...]) -> Floats:
    """How each score moves along each column of `factor`: (p, n), or (K, p, n) for K classes."""
    directions = factor.reshape(*shape, -1).swapaxes(-1, -2)
    moves = rows.matmul(directions.reshape(-1, shape[-1]))
    return moves.reshape(*directions.shape[:-1], rows.shape[0])


def _against_the_rest(scores: Floats, moves: Floats) -> tuple[Floats, Floats]:
    logits, changes = np.empty_like(scores), np.empty_like(moves)
    for own in range(len(scores)):
        rest = scores.copy()
        rest[own] = -np.inf
        shares = softmax(rest, axis=0)
        logits[own] = scores[own] - rest.max(axis=0) + np.log(shares.max(axis=0))
        changes[own] = moves[own] - np.einsum("kn,kpn->pn", shares, moves)
    return logits, changes


def row_lengths(matrix: Floats) -> Floats:
    """Each row's length, whatever its units."""
    return np.asarray(np.hypot.reduce(matrix, axis=-1, initial=0.0))


def wald(estimates: Floats, errors: Floats, level: float) -> Columns:
    reach = critical_value(level) * errors
    with np.errstate(divide="ignore", invalid="ignore"):
        statistics = estimates / errors
    return {
        "estimate": estimates,
        "std_error": errors,
        "statistic": statistics,
        "p_value": two_sided_p_value(statistics),
        "conf_low": estimates - reach,
        "conf_high": estimates + reach,
    }


def with_odds_ratios(table: Columns) -> Columns:
    with np.errstate(over="ignore", under="ignore"):
        return table | {
            "odds_ratio": np.exp(table["estimate"]),
            "odds_ratio_low": np.exp(table["conf_low"]),
            "odds_ratio_high": np.exp(table["conf_high"]),
        }
