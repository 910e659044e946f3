"""A caller's labels, weights, offsets and trials, checked and made into a batch."""

from typing import Any

import numpy as np

from oddsmith.arrays import Array, Floats, Integers, ranked
from oddsmith.checks import require_each, unmasked, vector
from oddsmith.families import Binary, Family, Softmax
from oddsmith.matrices import Block, Selected, with_intercept
from oddsmith.models.features import Names, require_finite
from oddsmith.sources import Batch

MAX_CLASSES = 10_000


def _floats(values: Array, name: str) -> Floats:
    try:
        return values.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None


def require_shape(block: Block) -> None:
    for size, noun in zip(block.shape, ("rows", "columns"), strict=True):
        if not size:
            raise ValueError(
                f"X has no {noun} (its shape is {block.shape}); a fit needs at least one"
            )


def binary_labels(
    y: Any, n_rows: int, trials: Any = None, first_row: int = 0
) -> tuple[Floats, Floats | None]:
    """Each row's share of successes, and its trials if there are any."""
    labels = vector(y, "y", n_rows)
    if trials is None:
        if labels.dtype.kind == "O":
            valid = np.array(
                [isinstance(v, int | float | np.number | np.bool_) and v in (0, 1) for v in labels]
            )
        else:
            valid = (labels == 0) | (labels == 1)
        rule = "each label must be 0 or 1 (SoftmaxRegressor and od.fit take other labels)"
        require_each(valid, labels, "y", rule, first_row)
        return labels.astype(np.float64, copy=False), None
    counts, successes = _floats(vector(trials, "trials", n_rows), "trials"), _floats(labels, "y")
    whole = np.isfinite(counts) & (counts >= 0) & (counts == np.floor(counts))
    require_each(whole, counts, "trials", "each must be a whole number, zero or more", first_row)
    valid = (successes >= 0) & (successes <= counts) & (successes == np.floor(successes))
    rule = "with trials, each must be a count from 0 to its row's trials"
    require_each(valid, successes, "y", rule, first_row)
    return successes / np.maximum(counts, 1), counts


def class_labels(
    y: Any, n_rows: int, classes: Any = None, first_row: int = 0
) -> tuple[Integers, Array]:
    """Each row's position among the classes, which are as given or else sorted, and the classes."""
    labels = vector(y, "y", n_rows)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        # NumPy would turn a NaN among words into the class "nan".
        labels = labels if {*map(type, y)} == {str} else vector(np.array(y, object), "y", n_rows)
    if labels.dtype.kind == "f":
        whole = np.isfinite(labels) & (
            (labels == np.floor(labels)) | (len(np.unique(labels[:200])) <= 20)
        )
        rule = "labels must be classes, not missing or continuous values"
        require_each(whole, labels, "y", rule, first_row)
    elif labels.dtype.kind == "O":
        is_text = isinstance(labels[0], str)
        alike = [
            isinstance(v, str)
            if is_text
            else isinstance(v, int | float | np.number | np.bool_) and v == v
            for v in labels
        ]
        rule = "labels must be all text or all numbers, with none missing"
        require_each(np.array(alike), labels, "y", rule, first_row)
    if classes is None:
        return ranked(labels)
    known = np.asarray(classes)
    order = known.argsort()
    codes = order[np.minimum(known.searchsorted(labels, sorter=order), len(known) - 1)]
    require_each(
        known[codes] == labels, labels, "y", f"the classes are {known.tolist()}", first_row
    )
    return codes, known


def require_classes(classes: list[Any]) -> None:
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes[0]!r}; a fit needs at least two")
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}; "
            "is it an identifier or a measurement?"
        )


def family_of(classes: list[Any], multiclass: bool | None) -> Family:
    """Softmax if it is asked for or there are more than two classes."""
    require_classes(classes)
    return Softmax(len(classes)) if multiclass or len(classes) > 2 else Binary()


def row_weights(sample_weight: Any, n_rows: int, first_row: int = 0) -> Floats | None:
    if sample_weight is None:
        return None
    weights = _floats(vector(sample_weight, "sample_weight", n_rows), "sample_weight")
    valid = (weights >= 0) & (weights < np.inf)
    require_each(
        valid, weights, "sample_weight", "weights must be finite and not negative", first_row
    )
    return weights


def offsets(offset: Any, n_rows: int, shape: tuple[int, ...], first_row: int = 0) -> Floats | None:
    """The offset in the shape of the scores. One number, or one for each class, serves all rows."""
    if offset is None:
        return None
    values = _floats(unmasked(offset, "offset"), "offset")
    if values.shape == shape:
        values = np.broadcast_to(values, (n_rows, *shape))
    elif not shape:
        values = vector(values, "offset", n_rows)
    elif values.shape != (n_rows, *shape):
        raise ValueError(
            f"offset has shape {values.shape}; it needs a column for each class, {(n_rows, *shape)}"
        )
    require_each(np.isfinite(values), values, "offset", "offsets must be finite", first_row)
    return values.T


def weighted_rows(batch: Batch, names: Names = None) -> Batch:
    """The batch with its trials in its weights, and without the rows of weight zero."""
    if batch.trials is not None:
        weights = batch.trials if batch.weights is None else batch.weights * batch.trials
        batch = batch._replace(weights=weights)
    if batch.weights is None or batch.weights.all():
        return batch
    with np.errstate(invalid="ignore"):
        require_finite(batch.matrix, names, batch.start)
    return without_zero_weights(batch)


def without_zero_weights(batch: Batch) -> Batch:
    if batch.weights is None or batch.weights.all():
        return batch
    kept = np.flatnonzero(batch.weights)
    if batch.matrix.is_dense and batch.matrix.entries > 1 << 21:
        vectors = batch.with_matrix(batch.matrix.columns(kept[:0])).rows(kept)
        return vectors.with_matrix(Selected(batch.matrix, kept))
    return batch.rows(kept)


def design_rows(batch: Batch, intercept: bool) -> Batch:
    """The batch with the column of ones, if the model has an intercept."""
    return batch.with_matrix(with_intercept(batch.matrix)) if intercept else batch
