"""Tails and quantiles of the normal and chi-squared distributions.

Each function gives a float for numbers and an array for arrays, and passes NaN through. The
normal ones need only the standard library, so a table of Wald tests never imports SciPy.
"""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def _each(function: Callable[[float], float], values: ArrayLike) -> Any:
    array = np.asarray(values, dtype=np.float64)
    if not array.ndim:
        return function(float(array))
    return np.array([function(value) for value in array.ravel().tolist()]).reshape(array.shape)


def normal_tail(z: ArrayLike) -> Any:
    """P(Z > z), with full relative accuracy until it underflows near z = 38.

    >>> normal_tail(0)
    0.5
    """
    return _each(lambda value: math.erfc(value / math.sqrt(2)) / 2, z)


def two_sided_p_value(z: ArrayLike) -> Any:
    """P(|Z| > |z|).

    >>> round(two_sided_p_value(-1.96), 4)
    0.05
    """
    return 2 * normal_tail(np.abs(z))


def _normal_quantile(probability: float) -> float:
    if probability < 0 or probability > 1:
        raise ValueError(f"the probability is {probability!r}; it must be between 0 and 1")
    if probability in (0, 1):
        return math.inf if probability else -math.inf
    return math.nan if math.isnan(probability) else NormalDist().inv_cdf(probability)


def normal_quantile(probability: ArrayLike) -> Any:
    """The z for which P(Z <= z) is `probability`.

    >>> round(normal_quantile(0.975), 4)
    1.96
    """
    return _each(_normal_quantile, probability)


def critical_value(level: float) -> float:
    """The number of standard errors on each side of a Wald interval that covers `level`.

    Its square is the chi-squared quantile on one degree of freedom.

    >>> round(critical_value(0.95), 4)
    1.96
    """
    if not 0 < level < 1:
        raise ValueError(f"level is {level!r}; it must be strictly between 0 and 1, such as 0.95")
    return -_normal_quantile((1 - level) / 2)


def chi_squared_tail(statistic: ArrayLike, df: ArrayLike) -> Any:
    """P(X > statistic) on `df` degrees of freedom. A statistic rounded below 0 counts as 0.

    >>> round(chi_squared_tail(3.8415, 1), 4)
    0.05
    """
    statistics, degrees = np.broadcast_arrays(np.maximum(statistic, 0.0), df)
    if np.all(degrees == 1):
        return two_sided_p_value(np.sqrt(statistics))
    from scipy.special import chdtrc

    return _each(float, chdtrc(degrees, statistics))


def chi_squared_quantile(probability: ArrayLike, df: ArrayLike) -> Any:
    """The x for which P(X <= x) is `probability`, on `df` degrees of freedom.

    >>> round(chi_squared_quantile(0.95, 2), 4)
    5.9915
    """
    from scipy.special import gammaincinv

    return _each(float, 2 * gammaincinv(np.divide(df, 2), probability))
