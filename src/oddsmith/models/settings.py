"""The choices that define a fit, and their checks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.checks import refuse_outside_memory, require_choice, require_number, require_whole
from oddsmith.errors import listing
from oddsmith.models.features import Names
from oddsmith.solvers.penalty import Penalty
from oddsmith.solvers.routes import SOLVERS, Options

ADDITIVE_SCORINGS = ("log_loss", "brier", "error")
SCORINGS = (*ADDITIVE_SCORINGS, "roc_auc")


@dataclass(repr=False, eq=False)
class Settings:
    """The parameters of `LogisticRegressor`, which describes them."""

    penalty: float | str = 0.0
    l1_ratio: float = 0.0
    solver: str = "auto"
    fit_intercept: bool = True
    class_weight: Mapping[Any, float] | str | None = None
    penalty_factor: Any = None
    bounds: tuple[Any, Any] | None = None
    cv: Any = 5
    penalties: Any = None
    rule: str = "best"
    scoring: str | Callable[..., float] = "log_loss"
    tol: float | None = None
    max_iter: int | None = None
    learning_rate: float | None = None
    batch_size: int = 64
    seed: int = 0

    def check(self) -> None:
        if not (isinstance(self.penalty, str) and self.penalty in ("cv", "firth")):
            require_number(
                "penalty", self.penalty, 0, inf, 'a number, zero or more, "cv" or "firth"'
            )
        require_number("l1_ratio", self.l1_ratio, 0, 1, "a number from 0 to 1")
        require_choice("solver", self.solver, SOLVERS)
        require_choice("fit_intercept", self.fit_intercept, (True, False))
        require_choice("rule", self.rule, ("best", "one_se"))
        if not callable(self.scoring):
            require_choice("scoring", self.scoring, SCORINGS)
        for name in ("tol", "learning_rate"):
            if (value := getattr(self, name)) is not None:
                require_number(name, value, 1e-300, inf, "a positive number")
        if self.max_iter is not None:
            require_whole("max_iter", self.max_iter, 1)
        require_whole("batch_size", self.batch_size, 1)
        require_whole("seed", self.seed, 0)

    def check_without_memory(self) -> None:
        """Refuse what cannot work on rows that are streamed or on a cluster."""
        if self.solver in ("sgd", "adam"):
            refuse_outside_memory(f"solver={self.solver!r}", "use solver='auto'")
        if self.penalty == "cv" and not isinstance(self.cv, int | np.integer):
            refuse_outside_memory("cv with folds of your own", "give cv a number of folds")
        if self.penalty == "cv" and self.scoring not in ADDITIVE_SCORINGS:
            name = self.scoring if isinstance(self.scoring, str) else "custom"
            refuse_outside_memory(f"scoring={name!r}", f"use one of {listing(ADDITIVE_SCORINGS)}")

    def options(self) -> Options:
        return Options(
            self.solver, self.tol, self.max_iter, self.learning_rate, self.batch_size, self.seed
        )

    def unit_penalty(self, width: int, names: Names, scales: Floats | None = None) -> Penalty:
        """The penalty of strength 1 on the design's `width` columns.

        With `scales`, it is the penalty on the columns divided by them.
        """
        lead = int(self.fit_intercept)
        factors = _per_column("penalty_factor", self.penalty_factor, 1.0, width - lead, names)
        if self.penalty_factor is not None and not ((factors >= 0) & (factors < inf)).all():
            column = int(np.argmin((factors >= 0) & (factors < inf)))
            raise ValueError(
                f"penalty_factor is {factors[column]} for column {column}; "
                "it must be finite and not negative"
            )
        factors = np.concatenate([[0.0], factors]) if lead else factors
        l1, l2 = (factors, factors) if scales is None else (factors * scales, factors * scales**2)
        has_l1 = self.l1_ratio > 0 and l1.any()
        return Penalty(
            l2 * (1 - self.l1_ratio),
            l1 * self.l1_ratio if has_l1 else None,
            self._bounds(width, names),
        )

    def _bounds(self, width: int, names: Names) -> tuple[Floats, Floats] | None:
        if self.bounds is None:
            return None
        if not hasattr(self.bounds, "__len__") or len(self.bounds) != 2:
            raise ValueError(f"bounds is {self.bounds!r}; it must be a pair (lower, upper)")
        lead = int(self.fit_intercept)
        lower, upper = (
            np.concatenate([[end] * lead, _per_column("bounds", given, end, width - lead, names)])
            for given, end in zip(self.bounds, (-inf, inf), strict=True)
        )
        if not (valid := (lower <= upper) & (lower < inf) & (upper > -inf)).all():
            at = int(valid.argmin())
            raise ValueError(
                f"the bounds of column {at - lead} are ({lower[at]}, {upper[at]}); "
                "the lower must not exceed the upper"
            )
        return (lower, upper) if np.isfinite([lower, upper]).any() else None


def _per_column(name: str, given: Any, default: float, count: int, names: Names) -> Floats:
    """One number for all columns, one for each, or a mapping from some columns' names."""
    if given is None:
        return np.full(count, default)
    if hasattr(given, "keys"):
        keys: list[Any] = names or list(range(count))
        if unknown := [key for key in dict(given) if key not in keys]:
            raise ValueError(
                f"{name} names {listing(unknown)}, but the columns are {listing(keys)}"
            )
        given = [given.get(key) for key in keys]
    if isinstance(given, list | tuple):
        given = [default if value is None else value for value in given]
    values = np.asarray(given, dtype=np.float64)
    if values.shape not in ((), (count,)):
        raise ValueError(
            f"{name} has shape {values.shape}; "
            f"give one value, or one for each of the {count} columns"
        )
    return np.broadcast_to(values, count)
