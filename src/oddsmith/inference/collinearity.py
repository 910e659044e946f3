"""Generalised variance inflation (Fox and Monette, 1992)."""

from collections.abc import Sequence

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.inference.estimates import Estimates, row_lengths
from oddsmith.inference.frames import Columns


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
    lower = np.linalg.qr((loadings / row_lengths(loadings)[:, None]).T, mode="r").T
    upper = np.linalg.inv(lower.T)
    groups = [slopes.searchsorted(table[:, columns].ravel()) for _, columns in terms]
    degrees = np.array([len(rows) for rows in groups], dtype=np.int64)
    logs = np.array([_log_volume(lower[rows]) + _log_volume(upper[rows]) for rows in groups])
    logs[degrees == 0] = np.nan
    return {
        "term": [term for term, _ in terms],
        "df": degrees,
        "vif": np.exp(2 * logs),
        "adjusted": np.exp(logs / degrees),
    }


def _log_volume(rows: Floats) -> float:
    return float(np.log(np.abs(np.linalg.qr(rows.T, mode="r").diagonal())).sum())
