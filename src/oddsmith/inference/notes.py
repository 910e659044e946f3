"""Sentences on how a coefficient table was made, and on what it lacks."""

from collections.abc import Sequence

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.errors import listing
from oddsmith.models.fitting import Fit
from oddsmith.solvers.routes import HESSIAN_LIMIT

WEIGHTING = {
    "none": None,
    "frequency": "The weights are whole numbers, and count as repeated rows.",
    "sampling": "Fractional weights and class weights count as sampling weights.",
}


def obstacle(fit: Fit, terms: Sequence[str], bounds: tuple[Floats, Floats] | None) -> str | None:
    """Why there are no standard errors, if there are none."""
    if fit.is_shrunk:
        return (
            "An L1 or L2 penalty shrinks the estimates by an unknown amount, so standard "
            'errors, intervals and p-values would mislead; use penalty=0 or "firth" for them.'
        )
    if bounds is not None and (held := (fit.coefficients == np.array(bounds)[:, None])).any():
        columns = np.flatnonzero(held.any(axis=(0, 1))).tolist()
        return (
            f"A bound holds {listing([terms[column] for column in columns])}, where the "
            "usual theory fails, so there are no standard errors, intervals or p-values; "
            "remove the bound or the term for them."
        )
    if (count := fit.coefficients.size) > HESSIAN_LIMIT:
        return (
            f"Standard errors serve up to {HESSIAN_LIMIT:,} coefficients, and this model has "
            f"{count:,}; merge rare levels or use fewer columns for them."
        )
    return None


def methods(
    fit: Fit, terms: Sequence[str], kind: str, clustered: bool, profiled: Integers, wald: bool
) -> str:
    """The kinds of errors, intervals and tests. `wald` is whether profiles were ruled out."""
    errors = "model-based" if kind == "model" else f"robust ({kind})"
    opening = f"Standard errors are {'cluster-robust' if clustered else errors}."
    firth, profile = fit.penalty == "firth", "come from the penalised profile likelihood"
    if not firth and len(profiled):
        return f"{opening} Intervals come from the profile likelihood, and p-values are Wald's."
    if not firth or wald:
        return f"{opening} Intervals and p-values are Wald's."
    if len(profiled) == len(terms) - len(fit.solution.redundant):
        return f"{opening} Intervals and p-values {profile}."
    chosen = listing([terms[row] for row in profiled]) or "none here"
    return (
        f"{opening} On a table this large, intervals and p-values {profile} only for separated or "
        f'nearly separated terms ({chosen}), and are otherwise Wald\'s; interval="profile" '
        "profiles every term."
    )


def not_estimable(terms: Sequence[str]) -> str:
    return f"Not estimable (constant, or determined by earlier terms): {listing(terms)}."


def caveats(fit: Fit, terms: Sequence[str]) -> list[str]:
    redundant = [terms[column] for column in fit.solution.redundant]
    notes = [not_estimable(redundant)] if redundant else []
    if not fit.solution.convergence.converged:
        notes.append("The fit did not converge, so every figure is approximate.")
    return notes
