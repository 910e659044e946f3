"""Polynomials, natural splines and scaling, as expressions with learned constants."""

import numpy as np

from oddsmith.tables.design.expressions import Expression, check_size, number
from oddsmith.tables.design.factors import Factor
from oddsmith.tables.design.histogram import Histogram


def basis(factor: Factor, histogram: Histogram | None) -> dict[str, Expression]:
    """The columns of a numeric factor, by name."""
    inner, degrees = factor.expression, range(1, factor.size + 1)
    if factor.basis == "powers":
        columns: list[Expression] = [("power", inner, number(degree)) for degree in degrees]
    elif histogram is None:
        return {factor.label: inner}
    elif len(histogram.values) <= factor.size:
        raise ValueError(
            f"{factor.label} needs {factor.size + 1} distinct values, but the rows used have "
            f"{len(histogram.values)}; ask for fewer columns"
        )
    elif factor.basis == "ns":
        columns = _natural_spline(factor, histogram)
    else:
        weights = histogram.weights
        mean = float(np.average(histogram.values, weights=weights))
        squares = float(weights @ (histogram.values - mean) ** 2)
        spread = (squares / (weights.sum() - min(weights.min(), 1))) ** 0.5
        if factor.basis == "center":
            return {factor.label: ("subtract", inner, number(mean))}
        if factor.basis == "scale":
            return {factor.label: _moved(inner, mean, spread)}
        moved = Histogram((histogram.values - mean) / spread, weights)
        columns = _orthogonal_polynomials(_moved(inner, mean, spread), moved, factor.size)
    check_size(columns[-1], factor.label)
    return {f"{factor.label}[{degree}]": columns[degree - 1] for degree in degrees}


def _moved(inner: Expression, origin: float, unit: float) -> Expression:
    return ("multiply", ("subtract", inner, number(origin)), number(1 / unit))


def _orthogonal_polynomials(x: Expression, histogram: Histogram, degree: int) -> list[Expression]:
    """R's poly(): orthonormal over the training rows, each written by Horner's rule."""
    powers = np.vander(histogram.values, degree + 1, increasing=True)
    triangle = np.linalg.qr(powers * np.sqrt(histogram.weights)[:, None], mode="r")
    coefficients = np.linalg.inv(triangle) * np.sign(np.diag(triangle))
    columns = []
    for order in range(1, degree + 1):
        column = number(coefficients[order, order])
        for coefficient in coefficients[order - 1 :: -1, order]:
            column = ("add", ("multiply", column, x), number(coefficient))
        columns.append(column)
    return columns


def _natural_spline(factor: Factor, histogram: Histogram) -> list[Expression]:
    """Truncated cubes that are linear beyond the outer knots, with the knots of R's ns().

    The columns span what R's do (Hastie, Tibshirani and Friedman, The Elements of Statistical
    Learning, equations 5.4 and 5.5), on a scale from 0 to 1.
    """
    low, high = histogram.values[[0, -1]]
    inner = factor.knots or histogram.quantiles(np.arange(1, factor.size) / factor.size)
    knots = (np.array([low, *inner, high]) - low) / (high - low)
    if (np.diff(knots) <= 0).any():
        shown = ", ".join(f"{knot:g}" for knot in inner)
        raise ValueError(
            f"the knots of {factor.label} ({shown}) must differ, and lie strictly between "
            f"{low:g} and {high:g}; ask for fewer columns, or give other knots"
        )
    x = _moved(factor.expression, low, high - low)

    def cube(knot: float) -> Expression:
        return ("power", ("positive", ("subtract", x, number(knot))), number(3))

    def ramp(knot: float) -> Expression:
        return ("multiply", ("subtract", cube(knot), cube(1)), number(1 / (1 - knot)))

    return [x, *(("subtract", ramp(knot), ramp(knots[-2])) for knot in knots[:-2])]
