"""`oddsmith evaluate`."""

import json
import sys
import warnings
from dataclasses import replace

from oddsmith.cli import options
from oddsmith.cli.console import in_flags


def evaluate(
    model: options.Model,
    data: options.Data,
    report: options.Report = None,
    as_json: options.Json = False,
    threshold: options.Threshold = None,
    cost_fp: options.CostFp = None,
    cost_fn: options.CostFn = None,
    unseen: options.UnseenLevels = "empty",
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    day_first: options.DayFirst = None,
    sheet: options.Sheet = None,
    memory: options.Memory = None,
) -> None:
    """Judge a saved model on labelled rows.

    \b
    Examples:
      oddsmith evaluate model.json held-out.csv --report report.html
      oddsmith evaluate model.json held-out.csv --cost-fp 1 --cost-fn 4 --json
    """
    from oddsmith.tables.model import load

    options.check_outputs([report], data, model)
    loaded = load(model)
    if (threshold, cost_fp, cost_fn) != (None, None, None):
        loaded.set_threshold(threshold, cost_fp=cost_fp, cost_fn=cost_fn)
    reading = options.reading(separator, encoding, decimal, day_first, sheet)
    if not as_json and sys.stdout.isatty() and sys.stderr.isatty():
        # The printed notes say the same, on the same screen.
        warnings.filterwarnings("ignore", ".* rows got no probability|Scored all the same")
    found = loaded.evaluate(data, unseen=unseen, memory=memory, **reading)
    if report is not None:
        loaded.report(report, found)
    found = replace(found, notes=[in_flags(note) for note in found.notes])
    outcome = {"target": loaded.target, "event": loaded.event, "classes": loaded.classes}
    print(json.dumps(outcome | found.to_dict(), indent=2, allow_nan=False) if as_json else found)
