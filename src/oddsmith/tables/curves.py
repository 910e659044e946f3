"""What a model predicts as one of its variables changes."""

from dataclasses import replace

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.inference import Columns
from oddsmith.tables.design import Design, Inputs, encode, matrix
from oddsmith.tables.reading import Table, find_name
from oddsmith.tables.scoring import Scorer

_GRID, _MOST_LEVELS, _AVERAGED_ROWS = 50, 20, 1000


def effect_curve(scorer: Scorer, table: Table | None, feature: str) -> Columns:
    """The mean probability, and its spread, when a sample of rows is given each value.

    Without a table, one typical row stands for them all.
    """
    design = scorer.design
    name = find_name(feature, dict.fromkeys([*design.quantities, *design.categories]))
    inputs, weights = (Inputs.typical(design, 1), None) if table is None else _sample(design, table)
    values: Array
    if category := design.categories.get(name):
        sizes = np.bincount(inputs.codes[name], minlength=len(category.levels))
        codes = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_LEVELS])
        values = np.array([category.levels[code] for code in codes], dtype=object)
        settings = [inputs.with_codes(name, code) for code in codes]
    else:
        values = _grid(design, name, None if table is None else inputs.values[name])
        settings = [inputs.with_values(name, value) for value in values]
        if design.quantities[name].kind == "date":
            values = values.astype(np.int64).astype("datetime64[D]")
    if name in design.flagged:
        known = inputs.missing | {name: np.zeros(inputs.count, bool)}
        settings = [replace(setting, missing=known) for setting in settings]
    found = np.array([_summary(scorer, setting, weights) for setting in settings])
    width = 1 if scorer.is_binary else len(scorer.classes)
    return {
        "feature": [name] * (len(values) * width),
        "levels": [len(category.levels) if category else 0] * (len(values) * width),
        "value": values.repeat(width).tolist(),
        **({} if scorer.is_binary else {"class": scorer.classes * len(values)}),
        **{key: found[:, at].ravel() for at, key in enumerate(("probability", "low", "high"))},
    }


def _sample(design: Design, table: Table) -> tuple[Inputs, Floats | None]:
    if len(table) > _AVERAGED_ROWS:
        chosen = np.random.default_rng(0).choice(len(table), _AVERAGED_ROWS, replace=False)
        table = table.take(np.sort(chosen))
    weighted = design.roles.weights in table.names and design.outcome.name in table.names
    encoded = encode(design, table, weighted, "commonest")
    if not len(encoded.rows):
        raise ValueError("no sampled row can be scored; give rows without empty cells")
    return encoded.inputs, encoded.weights


def _grid(design: Design, name: str, seen: Floats | None) -> Floats:
    """Even steps over the middle 98%, so that an outlier does not flatten the rest."""
    low, high = design.quantities[name].low, design.quantities[name].high
    if seen is not None and np.ptp(middle := np.quantile(seen, [0.01, 0.99])):
        low, high = middle
    grid = np.linspace(low, high, _GRID)
    return np.unique(grid if seen is None or (seen % 1).any() else grid.round())


def _summary(scorer: Scorer, inputs: Inputs, weights: Floats | None) -> Floats:
    """The mean, and the 10th and 90th percentiles, over the rows that can be scored."""
    design, (intercepts, slopes) = scorer.design, scorer.parts
    with np.errstate(all="ignore"):
        scores = matrix(design, inputs).matmul(slopes) + intercepts[..., None]
        scores = (
            scores + inputs.evaluate(design.roles.offset) if design.roles.offset else scores
        ).T
    known = np.isfinite(scores.reshape(inputs.count, -1)).all(axis=1)
    if not known.any():
        return np.full((3, *intercepts.shape), np.nan)
    p, weights = scorer.probabilities(scores[known]), None if weights is None else weights[known]
    spread = np.quantile(p, [0.1, 0.9], axis=0, weights=weights, method="inverted_cdf")
    return np.array([np.average(p, axis=0, weights=weights), *spread])
