"""A caller's arrays as training rows."""

from typing import Any

import numpy as np

from oddsmith.families import Binary, Family
from oddsmith.models import targets
from oddsmith.models.features import as_block, require_finite
from oddsmith.models.training import Training
from oddsmith.sources import Batch, Source
from oddsmith.sources.cluster import is_dask


def array_training(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    offset: Any = None,
    trials: Any = None,
    *,
    intercept: bool = True,
    multiclass: bool | None = False,
    classes: Any = None,
    names: list[str] | None = None,
) -> Training:
    """Check the arrays and hold them without copying X.

    With `multiclass` None, the labels decide: two classes are binary, the later being the event.
    `classes` and `names` are those of a model that has already seen data.
    """
    if is_dask(X):
        from oddsmith.models.dask_arrays import dask_training

        given = (X, y, sample_weight, offset, trials)
        return dask_training(*given, intercept, multiclass, classes, names)
    block, names = as_block(X, names)
    targets.require_shape(block)
    n_rows = block.shape[0]
    family: Family = Binary()
    if multiclass is False or trials is not None:
        labels, trials = targets.binary_labels(y, n_rows, trials)
        classes = [0, 1]
    else:
        labels, known = targets.class_labels(y, n_rows, classes)
        classes = known.tolist()
        family = targets.family_of(classes, multiclass)
        labels = labels if family.shape else labels.astype(np.float64)
    weights = targets.row_weights(sample_weight, n_rows)
    batch = Batch(block, labels, weights, targets.offsets(offset, n_rows, family.shape), trials)
    rows = targets.weighted_rows(batch, names)
    kept = None
    if len(rows.labels) < n_rows:
        kept = np.all([part > 0 for part in (weights, trials) if part is not None], axis=0)
    source = Source.of(targets.design_rows(rows, intercept))
    return Training(
        source, family, intercept, classes, names, None, lambda: require_finite(block, names), kept
    )
