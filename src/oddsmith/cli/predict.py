"""`oddsmith predict`."""

from contextlib import nullcontext
from typing import Annotated

from oddsmith.cli import options
from oddsmith.cli.console import tell
from oddsmith.cli.options import text


def predict(
    model: options.Model,
    data: options.Data,
    out: Annotated[
        str | None, text("FILE", "Write here: .csv, .tsv, either with .gz, or .parquet.")
    ] = None,
    threshold: options.Threshold = None,
    cost_fp: options.CostFp = None,
    cost_fn: options.CostFn = None,
    unseen: options.UnseenLevels = "empty",
    prefix: Annotated[str, text("TEXT", "Put this before the added columns' names.")] = "",
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    day_first: options.DayFirst = None,
    sheet: options.Sheet = None,
    memory: options.Memory = None,
) -> None:
    """Add a probability and a prediction to every row.

    The result is CSV on standard output. A row that cannot be scored keeps its place, with
    empty cells, and the causes go to standard error.

    \b
    Examples:
      oddsmith predict model.json new.csv > scored.csv
      oddsmith predict model.json new.xlsx --cost-fp 1 --cost-fn 4 --out out.csv
    """
    from oddsmith import progress
    from oddsmith.tables.budget import Budget
    from oddsmith.tables.reading import ReadOptions
    from oddsmith.tables.saved import read
    from oddsmith.tables.scoring import chosen_threshold
    from oddsmith.tables.writing import ScoredTables, write_tables

    out = None if out in ("-", "/dev/stdout") else out
    options.check_outputs([out], data, model)
    scorer = read(model)[0]
    if (cut := chosen_threshold(threshold, cost_fp, cost_fn)) is not None:
        scorer = scorer.with_threshold(cut)
    reading = options.reading(separator, encoding, decimal, day_first, sheet)
    tables = Budget.of(memory).tables(data, ReadOptions(**reading, keep_blank_rows=True))
    scored = ScoredTables(scorer, tables, unseen, prefix)
    with progress.watching("Scoring") if out else nullcontext():
        write_tables(scored, out)
    for sentence in scored.account():
        tell(sentence)
