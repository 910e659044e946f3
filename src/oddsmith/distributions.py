"""P-values and critical values, from the normal and chi-squared distributions.

A tail is a float for numbers and an array for arrays, and NaN passes through. The
normal functions need only the standard library, so a table of Wald tests never imports SciPy.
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


def two_sided_p_value(z: ArrayLike) -> Any:
    """P(|Z| > |z|), with full relative accuracy until it underflows near z = 38.

    >>> round(two_sided_p_value(-1.96), 4)
    0.05
    """
    return _each(lambda value: math.erfc(abs(value) / math.sqrt(2)), z)


def critical_value(level: float) -> float:
    """The number of standard errors on each side of a Wald interval that covers `level`.

    Its square is the chi-squared quantile on one degree of freedom.

    >>> round(critical_value(0.95), 4)
    1.96
    """
    if not 0 < level < 1:
        raise ValueError(f"level is {level!r}; it must be strictly between 0 and 1, such as 0.95")
    return -NormalDist().inv_cdf((1 - level) / 2)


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
