"""`oddsmith export`."""

import sys
from typing import Annotated

from oddsmith.cli import options
from oddsmith.cli.options import text


def export(
    model: options.Model,
    sql: Annotated[str, text("TABLE", "The table to score, such as risk.applications.")],
    out: Annotated[str | None, text("FILE", "Write here instead of to standard output.")] = None,
    threshold: options.Threshold = None,
    cost_fp: options.CostFp = None,
    cost_fn: options.CostFn = None,
    unseen: options.UnseenLevels = "empty",
) -> None:
    """Print a model as a SELECT for DuckDB and SQLite.

    \b
    Examples:
      oddsmith export model.json --sql applications > score.sql
      oddsmith export model.json --sql risk.loans --threshold 0.2
    """
    from oddsmith.files import replacing
    from oddsmith.tables.model import load

    options.check_outputs([out], None, model)
    loaded = load(model)
    if (threshold, cost_fp, cost_fn) != (None, None, None):
        loaded.set_threshold(threshold, cost_fp=cost_fp, cost_fn=cost_fn)
    query = f"{loaded.to_sql(sql, unseen=unseen)}\n".encode()
    if out is None:
        sys.stdout.buffer.write(query)
        return
    with replacing(out) as draft:
        draft.write_bytes(query)
