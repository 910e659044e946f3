"""Generalised variance inflation (Fox and Monette, 1992)."""

from collections.abc import Sequence

import numpy as np

from oddsmith.inference.estimates import Estimates, row_lengths
from oddsmith.inference.frames import Columns
from oddsmith.solvers.factor import log_volume, triangle


def variance_inflation(
    estimates: Estimates, terms: Sequence[tuple[str, list[int]]], intercept: bool
) -> Columns:
    """How much the other terms enlarge each term's confidence region, squared.

    `adjusted` is `vif ** (1 / (2 * df))`: the factor on a standard error, whatever the `df`.
    """
    table = np.arange(len(estimates.values)).reshape(-1, len(estimates.terms))
    slopes = table[:, intercept:].ravel()
    slopes = slopes[np.isfinite(estimates.values[slopes])]
    loadings = estimates.loadings[slopes]
    # The estimates' correlation matrix is `lower @ lower.T`, and its inverse `upper @ upper.T`.
    lower = triangle((loadings / row_lengths(loadings)[:, None]).T).T
    upper = np.linalg.inv(lower.T)
    groups = [slopes.searchsorted(table[:, columns].ravel()) for _, columns in terms]
    degrees = np.array([len(rows) for rows in groups], dtype=np.int64)
    logs = np.array(
        [sum(log_volume(triangle(part[rows].T)) for part in (lower, upper)) for rows in groups],
        dtype=np.float64,
    )
    logs[degrees == 0] = np.nan
    return {
        "term": [term for term, _ in terms],
        "df": degrees,
        "vif": np.exp(2 * logs),
        "adjusted": np.exp(logs / degrees),
    }
