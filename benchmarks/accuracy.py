"""The harness's own objective, which shares no code with any contender."""

from typing import NamedTuple

import numpy as np

OUR_GAP = 1e-8
PEER_GAP = 1e-6
FIGURE_GAP = 1e-4


class Answer(NamedTuple):
    """The objective at each penalty (NaN where not fitted), and any other figures asked for."""

    objective: list[float] = ()
    figures: list[float] = ()


def objective(workload, logits, coef, penalty):
    """Mean log-loss plus the elastic-net penalty, in float64."""
    from scipy.special import logsumexp

    y = workload.y
    if logits.shape[1] == 1:
        losses = np.logaddexp(0, (1 - 2 * y) * logits[:, 0])
    else:
        losses = logsumexp(logits - logits[np.arange(len(y)), y][:, None], axis=1)
    size = workload.l1_ratio * np.abs(coef).sum() + (1 - workload.l1_ratio) * np.sum(coef**2) / 2
    return float(np.average(losses, weights=workload.weights) + penalty * size)


def of_path(workload, intercepts, coefs, penalties):
    """Score one fit per penalty. Penalties of the workload's grid that are left out get NaN."""
    values = np.full(len(workload.penalties), np.nan)
    for intercept, coef, penalty in zip(intercepts, coefs, penalties, strict=True):
        coef = np.asarray(coef, dtype=np.float64).reshape(-1, workload.X.shape[1])
        logits = np.asarray(workload.X @ coef.T) + np.ravel(intercept)
        place = np.argmin(np.abs(workload.penalties - penalty))
        values[place] = objective(workload, logits, coef, workload.penalties[place])
    return Answer(values.tolist())


def of_fit(workload, intercept, coef, figures=()):
    answer = of_path(workload, [intercept], [coef], [workload.penalty])
    return answer._replace(figures=np.ravel(figures).tolist())


def of_logits(workload, logits, coef):
    """Score a fit whose encoding of the table is its own."""
    logits = np.reshape(logits, (-1, 1))
    return Answer([objective(workload, logits, np.asarray(coef), workload.penalty)])


def of_firth(workload, intercept, coef, bounds):
    design = np.column_stack([np.ones(len(workload.y)), workload.X])
    p = 1 / (1 + np.exp(-design @ np.append(intercept, coef)))
    log_determinant = np.linalg.slogdet((design.T * (p * (1 - p))) @ design)[1]
    answer = of_fit(workload, intercept, coef, bounds)
    return answer._replace(objective=[answer.objective[0] - log_determinant / (2 * len(p))])


def of_terms(workload, rows):
    """Score a coefficient table, whose terms are spelled `Intercept`, `x0` and `job[T.job1]`."""
    logits = np.zeros(len(workload.y))
    for row in rows:
        name, _, level = row["term"].removesuffix("]").partition("[T.")
        column = 1 if name == "Intercept" else workload.frame[name]
        logits += row["estimate"] * np.asarray(column == level if level else column)
    errors = [row["std_error"] for row in sorted(rows, key=lambda row: row["term"])]
    return of_logits(workload, logits, [])._replace(figures=errors)


def of_figures(figures):
    """Keep at most about a thousand evenly spaced values."""
    figures = np.ravel(figures)
    return Answer(figures=figures[:: len(figures) // 1000 + 1].tolist())


def best_of(reference, *answers):
    """The lowest objective that anyone found at each penalty, with the reference's figures."""
    objectives = [answer.objective for answer in (reference, *answers)]
    return reference._replace(objective=np.fmin.reduce(objectives).tolist())


def gap(answer, best):
    """The worst relative excess of the objective; without one, the figures' difference."""
    if not len(best.objective):
        return difference(answer, best)
    if np.isnan(answer.objective).all():
        return float("inf")
    return float(np.nanmax(np.subtract(answer.objective, best.objective) / np.abs(best.objective)))


def difference(answer, best):
    """The largest difference between figures, relative to the largest figure."""
    if not len(best.figures):
        return 0.0
    return float(
        np.abs(np.subtract(answer.figures, best.figures)).max() / np.abs(best.figures).max()
    )


def is_accurate(answer, best, limit):
    return gap(answer, best) <= limit and difference(answer, best) <= FIGURE_GAP
