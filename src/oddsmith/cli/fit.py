"""`oddsmith fit`."""

import json
import sys
import warnings
from math import inf
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from oddsmith.cli import options
from oddsmith.cli.console import in_flags, tell
from oddsmith.cli.options import text

if TYPE_CHECKING:
    from oddsmith.inference import Summary
    from oddsmith.tables.model import TableModel

Names = list[str] | None


def fit(
    data: options.Data,
    target: Annotated[
        str | None, text("COLUMN", "The outcome; all other columns predict it.")
    ] = None,
    formula: Annotated[str | None, text("TEXT", 'Such as "low ~ age + race*smoke".')] = None,
    event: Annotated[str | None, text("LEVEL", "The label that counts as the event.")] = None,
    penalty: Annotated[str, text("P", "auto (the default), a number, cv or firth.")] = "auto",
    l1_ratio: Annotated[float, text("R", "0 (the default) is ridge, and 1 is the lasso.")] = 0.0,
    out: Annotated[str | None, text("FILE", "Save the model as JSON.")] = None,
    report: options.Report = None,
    as_json: options.Json = False,
    missing: Annotated[
        Literal["drop", "indicator"], Option(help="Drop rows with empty cells, or fill and flag.")
    ] = "drop",
    weights: Annotated[str | None, text("COLUMN", "Row weights.")] = None,
    offset: Annotated[str | None, text("COLUMN", "A column that adds to the score.")] = None,
    trials: Annotated[str | None, text("COLUMN", "Trials; the target counts successes.")] = None,
    cluster: Annotated[str | None, text("COLUMN", "Groups, for cluster errors and folds.")] = None,
    categorical: Annotated[Names, text("COLUMN", "Read as levels. May be repeated.")] = None,
    numeric: Annotated[Names, text("COLUMN", "Read as numbers. May be repeated.")] = None,
    exclude: Annotated[Names, text("COLUMN", "Leave out. May be repeated.")] = None,
    interval: Annotated[str | None, text("KIND", "wald or profile.")] = None,
    cov: Annotated[str | None, text("KIND", "model, or HC0 to HC3 for robust errors.")] = None,
    level: Annotated[float, text("L", "The intervals' confidence; 0.95 by default.")] = 0.95,
    standardize: Annotated[bool, Option(help="Scale numbers under an L1 or L2 penalty.")] = True,
    penalty_factor: Annotated[Names, text("COLUMN=F", "Scale a column's penalty.")] = None,
    positive: Annotated[Names, text("COLUMN", "Keep its coefficients at 0 or above.")] = None,
    negative: Annotated[Names, text("COLUMN", "Keep its coefficients at 0 or below.")] = None,
    class_weight: Annotated[Names, text("LEVEL=W", "A class's weight, or `balanced`.")] = None,
    cv: Annotated[str, text("N", "Folds (5 by default), or a column of them.")] = "5",
    rule: Annotated[Literal["best", "one_se"], Option(help="Which penalty cv takes.")] = "best",
    seed: Annotated[int, text("N", "The seed of the folds.")] = 0,
    calibrate: Annotated[
        str | None, text("METHOD", "platt, isotonic or temperature, on cross-fitted rows.")
    ] = None,
    base_rate: Annotated[
        float | None, text("RATE", "The event rate where it will be used.")
    ] = None,
    threshold: options.Threshold = None,
    cost_fp: options.CostFp = None,
    cost_fn: options.CostFn = None,
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    day_first: options.DayFirst = None,
    sheet: options.Sheet = None,
    memory: options.Memory = None,
    scheduler: Annotated[str | None, text("ADDRESS", "Fit on this Dask cluster.")] = None,
) -> None:
    """Fit a table, and print its coefficients and odds ratios.

    \b
    Examples:
      oddsmith fit loans.csv --target status --event bad --out model.json
      oddsmith fit births.xlsx --formula "low ~ age + race*smoke" --cov HC3
      oddsmith fit genes.parquet --target tumour --penalty cv --l1-ratio 1
    """
    from oddsmith.tables import fitting

    if (target is None) == (formula is None):
        raise ValueError('give either --target COLUMN, or --formula such as "y ~ a + b"')
    options.check_outputs([out, report], data)
    if calibrate is not None:
        _require_memory(data, memory, scheduler, separator, encoding, decimal, day_first, sheet)
    signs = dict.fromkeys(positive or (), (0.0, inf))
    signs |= {name: (signs.get(name, (-inf,))[0], 0.0) for name in negative or ()}
    balanced = class_weight == ["balanced"]
    with warnings.catch_warnings(record=True) as caught:
        model = fitting.fit(
            data,
            formula,
            target=target,
            event=event,
            penalty=_number_or_word(penalty),
            l1_ratio=l1_ratio,
            standardize=standardize,
            missing=missing,
            weights=weights,
            offset=offset,
            trials=trials,
            cluster=cluster,
            class_weight="balanced" if balanced else _named("--class-weight", class_weight),
            penalty_factor=_named("--penalty-factor", penalty_factor),
            bounds=signs or None,
            categorical=categorical or (),
            numeric=numeric or (),
            exclude=exclude or (),
            cv=(folds := int(cv) if cv.isdecimal() else cv),
            rule=rule,
            memory=memory,
            scheduler=scheduler,
            seed=seed,
            **options.reading(separator, encoding, decimal, day_first, sheet),
        )
    model.set_threshold(threshold, cost_fp=cost_fp, cost_fn=cost_fn)
    if calibrate is not None:
        model.calibrate(method=calibrate.lower(), cv=folds, seed=seed)
    if base_rate is not None:
        model.set_base_rate(base_rate)
    summary = model.summary(interval, cov, level=level)
    # One screen need not show a sentence both as a warning and in the summary.
    one_screen = not as_json and sys.stdout.isatty() and sys.stderr.isatty()
    for message in (str(warning.message) for warning in caught):
        if not (one_screen and message in (*summary.header, *summary.notes)):
            tell(message)
    if out is not None:
        model.save(out, interval, cov, level=level)
    if report is not None:
        model.report(report, interval=interval, cov=cov, level=level)
    print(_as_json(model, summary, interval, cov) if as_json else _as_text(summary))


def _require_memory(data: str, memory: str | None, scheduler: str | None, *reading: Any) -> None:
    from oddsmith.tables.budget import Budget
    from oddsmith.tables.reading import ReadOptions

    if scheduler or not Budget.of(memory).holds(data, ReadOptions(**options.reading(*reading))):
        raise ValueError(
            "--calibrate refits on resamples, which need the rows in memory, and these would be "
            "streamed or on a cluster; leave it out, or fit a sample"
        )


def _number_or_word(value: str) -> float | str:
    try:
        return float(value)
    except ValueError:
        return value.lower()


def _named(option: str, pairs: Names) -> dict[str, float] | None:
    found = {}
    for pair in pairs or ():
        name, _, value = pair.rpartition("=")
        number = _number_or_word(value)
        if not name or isinstance(number, str):
            raise ValueError(f"{option} is {pair!r}; give a name and a number, as in NAME=2")
        found[name] = number
    return found or None


def _as_text(summary: "Summary") -> str:
    from dataclasses import replace

    return str(replace(summary, notes=[in_flags(note) for note in summary.notes]))


def _as_json(model: "TableModel", summary: "Summary", interval: str | None, cov: str | None) -> str:
    from oddsmith.inference import to_records

    table = model.record(interval, cov, level=summary.level).table
    figures = to_records({key: [value] for key, value in model.statistics._asdict().items()})[0]
    result: dict[str, Any] = {
        "target": model.target,
        "event": model.event,
        "classes": model.classes,
        "rows_used": model.rows_used,
        "rows_dropped": model.rows_dropped,
        "empty_cells": model.empty_cells,
        "penalty": model.penalty,
        "threshold": model.threshold,
        **figures,
        "coefficients": to_records(table),
        "notes": [in_flags(line) for line in (*summary.header, *summary.notes)],
    }
    return json.dumps(result, indent=2, allow_nan=False)
