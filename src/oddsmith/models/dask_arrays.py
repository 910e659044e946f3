"""Dask arrays as training rows that stay where they are, and lazy results for them."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from oddsmith.arrays import Array
from oddsmith.checks import unmasked
from oddsmith.families import Binary, Family
from oddsmith.matrices import WithIntercept
from oddsmith.models import targets
from oddsmith.models.features import Names, as_block, require_finite, require_names
from oddsmith.models.training import Training
from oddsmith.sources import Batch, Source
from oddsmith.sources.cluster import Cluster, default_client, is_dask
from oddsmith.sources.store import Traffic, blocks


def by_rows(X: Any, wanted: Names = None, sized: bool = True) -> tuple[Any, Names]:
    """A Dask array or frame as an array whose chunks hold whole rows, and its columns' names."""
    names = None
    if hasattr(X, "columns"):
        if all(isinstance(name, str) for name in X.columns):
            require_names(list(X.columns), names := wanted or list(X.columns))
            X = X[names]
        for name, dtype in X.dtypes.items():
            if dtype.kind not in "fiub":
                raise ValueError(
                    f"column {name!r} of X holds {dtype}, not numbers; od.fit takes tables "
                    "with text and dates"
                )
        X = X.astype(np.float64)
    X = _array(X, sized)
    if X.ndim != 2:
        raise ValueError(
            f"a Dask X must have two dimensions, not shape {X.shape}; for a single feature use "
            "X.reshape(-1, 1)"
        )
    return X.rechunk({1: -1}), names


def _array(values: Any, sized: bool = True) -> Any:
    if hasattr(values, "to_dask_array"):
        return values.to_dask_array(lengths=sized or None)
    return values.copy().compute_chunk_sizes() if sized and np.isnan(values.size) else values


def aligned(values: Any, name: str, X: Any) -> Any:
    """Values for each row as a Dask array with the rows of X's chunks."""
    import dask.array as da

    values = _array(values) if is_dask(values) else unmasked(values, name)
    if not values.ndim or len(values) != len(X):
        raise ValueError(
            f"X has {len(X)} rows but {name} has shape {values.shape}; it needs one value a row"
        )
    chunks = (X.chunks[0], *values.shape[1:])
    return values.rechunk(chunks) if is_dask(values) else da.from_array(values, chunks, name=False)


def chunks_of(values: Any, name: str, X: Any, shared: tuple[int, ...] | None = None) -> list[Any]:
    """A delayed piece for each chunk of X. None, or an array of shape `shared`, serves them all."""
    if values is None or (not is_dask(values) and np.shape(values) == shared):
        return [values] * X.numblocks[0]
    return list(aligned(values, name, X).to_delayed().ravel())


def first_rows(X: Any) -> list[int]:
    return [0, *accumulate(X.chunks[0][:-1])]


def distinct_labels(y: Any, X: Any) -> Array:
    """The sorted classes, from a pass over the labels alone."""
    import dask

    def distinct(labels: Array, first: int) -> list[Array]:
        return [targets.class_labels(labels, len(labels), None, first)[1]] if len(labels) else []

    pieces = zip(chunks_of(y, "y", X), first_rows(X), strict=True)
    found = dask.compute(*(dask.delayed(distinct)(*piece) for piece in pieces))
    return np.unique(np.concatenate([one for part in found for one in part]))


def dask_training(
    X: Any,
    y: Any,
    sample_weight: Any,
    offset: Any,
    trials: Any,
    intercept: bool,
    multiclass: bool | None,
    classes: Any,
    names: Names,
) -> Training:
    """`array_training` for a Dask X. Each chunk is checked where it lives."""
    X, names = by_rows(X, names)
    targets.require_shape(X)
    y = aligned(y, "y", X)
    family: Family = Binary()
    if multiclass is False or trials is not None:
        classes = None
    else:
        classes = distinct_labels(y, X) if classes is None else np.asarray(classes)
        family = targets.family_of(classes.tolist(), multiclass)
    pieces = zip(
        chunks_of(X, "X", X),
        chunks_of(y, "y", X),
        chunks_of(sample_weight, "sample_weight", X),
        chunks_of(offset, "offset", X, family.shape),
        chunks_of(trials, "trials", X),
        first_rows(X),
        strict=True,
    )
    make = partial(_batches, family, classes, names, intercept)
    parts = Cluster.of(make, pieces, default_client(), Traffic())
    source = Source(parts, len(X), X.shape[1] + intercept, X.size + len(X) * intercept)
    if sample_weight is not None or trials is not None or not isinstance(X._meta, np.ndarray):
        source = source.recounted()
    labels = [0, 1] if classes is None else classes.tolist()
    return Training(source, family, intercept, labels, names, None, partial(explain, source, names))


def _batches(
    family: Family,
    classes: Array | None,
    names: Names,
    intercept: bool,
    X: Any,
    y: Array,
    sample_weight: Any,
    offset: Any,
    trials: Any,
    first: int,
) -> Iterator[Batch]:
    if not (n_rows := X.shape[0]):
        return
    labels: Array
    if classes is None:
        labels, trials = targets.binary_labels(y, n_rows, trials, first)
    else:
        labels = targets.class_labels(y, n_rows, classes, first)[0]
        labels = labels if family.shape else labels.astype(np.float64)
    weights = targets.row_weights(sample_weight, n_rows, first)
    offset = targets.offsets(offset, n_rows, family.shape, first)
    for given in blocks(Batch(as_block(X)[0], labels, weights, offset, trials, start=first)):
        rows = targets.weighted_rows(given, names)
        yield rows.with_matrix(WithIntercept(rows.matrix)) if intercept else rows


def explain(source: Source, names: Names) -> None:
    """Raise an error that names the first value that is not finite, if there is one."""

    def faults(batch: Batch) -> list[ValueError]:
        matrix = batch.matrix
        features = matrix.features if isinstance(matrix, WithIntercept) else matrix
        try:
            require_finite(features, names, batch.start)
        except ValueError as error:
            return [error]
        return []

    for error in source.map_reduce(faults, lambda left, right: left or right):
        raise error


def lazily(
    function: Callable[[Any, Any, int], Any], X: Any, offset: Any, shape: tuple[int, ...]
) -> Any:
    """A Dask array of `function(chunk, its offset, its first row)`, which computes nothing yet.

    `shape` is that of one row's offset. Where chunks have unknown sizes, rows count from 0 in each.
    """
    import dask
    import dask.array as da

    example = function(np.zeros((1, X.shape[1])), None, 0)
    if offset is None or (not is_dask(offset) and np.shape(offset) == shape):
        offsets = [offset] * X.numblocks[0]
    else:
        offsets = chunks_of(offset, "offset", X := _array(X))
    firsts = [0] * X.numblocks[0] if np.isnan(X.size) else first_rows(X)
    pieces = zip(X.to_delayed().ravel(), offsets, firsts, strict=True)
    task = dask.delayed(function)
    results = [
        da.from_delayed(task(*piece), (size, *example.shape[1:]), meta=example[:0])
        for piece, size in zip(pieces, X.chunks[0], strict=True)
    ]
    return da.concatenate(results)
