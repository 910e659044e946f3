"""scikit-learn's `LogisticRegression`."""

from math import inf
from typing import Any, Self

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.checks import require_number
from oddsmith.sklearn.classifier import UNSET, Classifier
from oddsmith.sklearn.fitting import Rows, fit_alphas


class LogisticRegression(Classifier):
    """Logistic regression with scikit-learn's parameters, fitted to the optimum.

    A fit minimises the summed loss plus
    `alpha * (l1_ratio * |coef| + (1 - l1_ratio) / 2 * coef**2)`, where `alpha = 1 / C`.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet", None, "none"}, optional
        If it is given, it overrules `l1_ratio`.
    alpha, C : float, default 1
        Set one of them. `alpha=0` and `C=np.inf` mean no penalty.
    l1_ratio : float, default 0
    fit_intercept : bool, default True
    class_weight : dict or "balanced", optional
    warm_start : bool, default False
    multi_class : {"auto", "multinomial", "ovr"}
    tol : float
        It can tighten a fit, at 1e-8 or less, and never loosens one.
    solver, max_iter, dual, intercept_scaling, random_state, verbose, n_jobs
        Accepted, with no effect.

    Attributes
    ----------
    classes_, coef_, intercept_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> model = LogisticRegression(C=10).fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"])
    >>> model.predict_proba([[1.5]]).round(6).tolist()
    [[0.5, 0.5]]
    """

    def __init__(
        self,
        penalty: str | None = UNSET,
        *,
        alpha: float = 1.0,
        C: float | str = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool | str = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float | str = 1,
        class_weight: dict[Any, float] | str | None = None,
        random_state: Any = None,
        solver: str = "auto",
        max_iter: int = 100,
        multi_class: str = "auto",
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.multi_class = multi_class
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a vector of labels. Separation gives a `SeparationWarning` and a usable fit."""
        settings, alphas = self._settings(self.l1_ratio), np.array([self._alpha()])
        rows, classes = self._rows(X, y, sample_weight)
        path, self.n_iter_ = fit_alphas(rows, alphas, settings, self.multi_class, self._start(rows))
        self._keep(path[0], classes)
        return self

    def _alpha(self) -> float:
        require_number("alpha", self.alpha, 0, inf, "a number, zero or more")
        alpha = float(self.alpha)
        if self.C not in (1, UNSET):
            if alpha != 1:
                raise ValueError(f"alpha is {self.alpha!r} and C is {self.C!r}; set only one")
            if inf != self.C:
                require_number("C", self.C, 1e-300, inf, "a positive number")
            alpha = 1 / float(self.C)
        return 0.0 if self.penalty in (None, "none") else alpha

    def _start(self, rows: Rows) -> Floats | None:
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        coef = self._dense_coef()
        if coef.shape != (rows.n_classes if rows.n_classes > 2 else 1, rows.X.shape[1]):
            return None
        intercept = np.broadcast_to(getattr(self, "intercept_", 0.0), len(coef))
        return np.column_stack([coef, intercept]) if self.fit_intercept else coef
