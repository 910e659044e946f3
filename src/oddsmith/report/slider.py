"""The counts behind the threshold slider: exact at each of a bounded set of thresholds."""

from math import ceil, log10
from typing import Any

import numpy as np

from oddsmith import metrics
from oddsmith.plots.thinning import largest
from oddsmith.report.subject import Subject
from oddsmith.tables.predictions import Predictions

_STEPS, _MOST_CLASSES = 1000, 10


def slider_data(subject: Subject, rows: Predictions, threshold: float | None) -> dict[str, Any]:
    """For the event, or each common class against the rest, the weight flagged at each step."""
    start, names = subject.scorer.cut(threshold), subject.classes
    if rows.is_binary:
        series = {1: (names[0], rows.probabilities)}
    else:
        common = sorted(largest(rows.totals, _MOST_CLASSES).tolist())
        series = {k: ("other", rows.probabilities[:, k]) for k in common}
    # Rare events need finer steps, over a shorter slider.
    usual = max(np.quantile(p, 0.999) for _, p in series.values())
    zeros = -ceil(log10(max(usual, 1e-9)))
    steps = np.arange(1, _STEPS)
    thresholds = np.unique([start, *(steps / _STEPS), *(steps / (_STEPS * 10**zeros))])
    classes = []
    for k, (other, p) in series.items():
        found = metrics.sweep(rows.labels == k, p, rows.weights, thresholds=np.r_[0, thresholds])
        tp, fp = ([float(f"{v:.12g}") for v in part] for part in (found.tp, found.fp))
        counts = {"events": tp[0], "others": fp[0], "tp": tp[1:], "fp": fp[1:]}
        classes.append({"name": names[k], "other": other, **counts})
    step = 1 / (_STEPS * 10**zeros)
    return {
        "thresholds": thresholds.tolist(),
        "classes": classes,
        "start": start,
        "step": step,
        "last": (_STEPS - 1) / (_STEPS * 10**zeros),
        "cost_fn": float(f"{(1 - start) / start:.6g}"),
    }
