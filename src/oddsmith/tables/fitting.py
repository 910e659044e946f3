"""`od.fit`: from the caller's options to a recipe, its rows and a model."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from math import inf
from pathlib import Path
from typing import Any, Literal

from oddsmith.errors import DataWarning, warn
from oddsmith.inference.notes import not_estimable
from oddsmith.models.settings import Settings
from oddsmith.sources.cluster import connect, default_client, is_dask
from oddsmith.tables.budget import Budget, Size
from oddsmith.tables.design import Request
from oddsmith.tables.model import TableModel
from oddsmith.tables.reading import ReadOptions, matching_files, read_table
from oddsmith.tables.reading.frames import library
from oddsmith.tables.recipe import Fitted, Recipe
from oddsmith.tables.record import Facts
from oddsmith.tables.resampling import scorer_of
from oddsmith.tables.storage import MemoryRows


def fit(
    data: Any,
    formula: str | None = None,
    *,
    target: str | int | None = None,
    event: object = None,
    penalty: float | str = "auto",
    l1_ratio: float = 0.0,
    standardize: bool = True,
    missing: Literal["drop", "indicator"] = "drop",
    weights: str | None = None,
    offset: str | None = None,
    trials: str | None = None,
    cluster: str | None = None,
    class_weight: Mapping[Any, float] | str | None = None,
    penalty_factor: Mapping[str, float] | None = None,
    bounds: Any = None,
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    exclude: Sequence[str] = (),
    cv: Any = 5,
    penalties: Any = None,
    rule: str = "best",
    scoring: Any = "log_loss",
    seed: int = 0,
    solver: str = "auto",
    tol: float | None = None,
    max_iter: int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    sheet: str | None = None,
    memory: Size = None,
    scheduler: Any = None,
) -> TableModel:
    """Fit a logistic regression to a table.

    Parameters
    ----------
    data : a path or a glob, or a pandas, Polars, Arrow or Dask table, or a dict of columns
    formula : str, optional
        Such as "low ~ age + race*smoke". Or give `target`, to use all the other columns.
    event : optional
        The label that counts as 1. By default true, yes or 1, else the text that sorts last.
    penalty : "auto", a number, "cv" or "firth"
        "auto" is maximum likelihood where it exists; otherwise Firth's fit, or cross-validated
        ridge where that does not apply. 0 raises `SeparationError` instead.
    l1_ratio : float
        0 is ridge and 1 is the lasso.
    standardize : bool
        Whether an L1 or L2 penalty acts on numbers scaled by their spread in the training rows.
    missing : {"drop", "indicator"}
        Drop a row with an empty cell, or fill the cell and add a flag.
    weights, offset, trials, cluster : str, optional
        Columns. With `trials`, the target counts successes. Clusters give cluster errors, and
        stay whole in folds.
    class_weight : mapping from label to weight, or "balanced", optional
    penalty_factor : mapping, optional
        From a column, a term or a coefficient to its factor.
    bounds : mapping, optional
        From such a name to (lower, upper), as in `{"income": (None, 0)}`.
    categorical, numeric, exclude : list of str
        Columns to read as levels, to read as numbers, and to pass over.
    cv : int or str
        The number of folds, or a column of folds or of groups to keep together.
    penalties, rule, scoring, seed, solver, tol, max_iter
        As for `LogisticRegressor`.
    separator, encoding, decimal, day_first, sheet : optional
        What a file leaves open. Each is worked out from the data by default.
    memory : str or int, optional
        The most that the process should take, such as "1GB"; by default what the machine has
        free. Files that need more are read in batches, with the same result.
    scheduler : str or distributed.Client, optional
        A Dask cluster whose workers read the files and keep the rows.

    Examples
    --------
    >>> rows = {"sick": [0, 0, 1, 0, 1, 1], "smokes": ["no"] * 3 + ["yes"] * 3}
    >>> fit(rows, "sick ~ smokes").coefficients()["odds_ratio"].round(3).to_list()
    [0.5, 4.0]
    """
    roles = {"weights": weights, "offset": offset, "trials": trials, "cluster": cluster}
    for role, name in (roles | {"target": target, "formula": formula}).items():
        if not isinstance(name, str | int | None) or (role == "formula" and isinstance(name, int)):
            raise TypeError(f"{role} is a {type(name).__name__}; give text that names columns")
    columns = (categorical, numeric, exclude)
    request = Request(formula, target, event, weights, offset, trials, cluster, missing, *columns)
    settings = Settings(
        penalty,
        l1_ratio,
        solver,
        class_weight=class_weight,
        penalty_factor=penalty_factor,
        bounds=bounds,
        cv=cv,
        penalties=penalties,
        rule=rule,
        scoring=scoring,
        tol=tol,
        max_iter=max_iter,
        seed=seed,
    )
    recipe = Recipe(request, settings, standardize)
    options = ReadOptions(separator, encoding, decimal, day_first, sheet)
    fitted = _run(recipe, data, options, Budget.of(memory), scheduler)
    notes = [*fitted.design.notes, fitted.reason]
    if fitted.fit.redundant:
        notes.append(not_estimable(fitted.fit.redundant))
    for note in filter(None, notes):
        warn(note, DataWarning)
    return TableModel(
        scorer_of(fitted), Facts.of(fitted), fitted, is_dask(data) or library(data) == "pandas"
    )


def _run(recipe: Recipe, data: Any, options: ReadOptions, budget: Budget, scheduler: Any) -> Fitted:
    paths = matching_files(data) if isinstance(data, str | os.PathLike) else []
    files = [str(Path(path).absolute()) for path in paths]
    if scheduler is None and not is_dask(data) and budget.holds(data, options):
        return recipe.run(MemoryRows(read_table(data, options), files))
    from oddsmith.tables.dask_frames import DaskFrame
    from oddsmith.tables.partitions import Files
    from oddsmith.tables.stored import StoredRows

    if not (paths or is_dask(data)):
        raise ValueError(
            "scheduler serves files and Dask frames, and this table is in memory; leave it out"
        )
    client = connect(scheduler) if isinstance(scheduler, str) else scheduler
    rows = (
        Files(paths, options, budget.batch_bytes, client)
        if paths
        else DaskFrame(data, options, client or default_client())
    )
    room = budget.room if paths and client is None else inf
    with ExitStack() as on_failure:
        on_failure.callback(rows.close)
        fitted = recipe.run(StoredRows(rows, files, room))
        on_failure.pop_all()
    return fitted
