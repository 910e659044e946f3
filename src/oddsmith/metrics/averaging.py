"""One figure from a figure for each class."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import listing
from oddsmith.metrics.inputs import UndefinedMetricError

Average: TypeAlias = Literal["macro", "weighted", "micro"] | None
AVERAGES = ("macro", "weighted", "micro", None)


def averaged(
    values: Floats, sizes: Floats, average: str | None, classes: Sequence[Any], metric: str
) -> Any:
    """The plain or size-weighted mean of `values`, in which NaN marks an undefined class."""
    if average is None:
        return values
    shares = sizes if average == "weighted" else np.ones(len(values))
    counted = shares > 0 if shares.any() else shares == 0
    undefined = [classes[i] for i in np.flatnonzero(np.isnan(values) & counted).tolist()]
    if undefined:
        raise UndefinedMetricError(
            f"{metric} is undefined for class {listing(undefined)}, so it has no {average} "
            "average; pass average=None for each class's value"
        )
    return float(np.average(values[counted], weights=shares[counted]))
