"""scikit-learn's `LogisticRegressionCV`."""

from inspect import signature
from numbers import Integral
from typing import Any, Self

import numpy as np
import sklearn
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from oddsmith import progress
from oddsmith.arrays import Array, Floats, Integers
from oddsmith.models.settings import Settings
from oddsmith.sklearn.classifier import UNSET, Classifier
from oddsmith.sklearn.fitting import Rows, fit_alphas
from oddsmith.sklearn.logistic import LogisticRegression

_LEGACY_BY_DEFAULT = sklearn.__version__.startswith("1.9.")


class LogisticRegressionCV(Classifier):
    """`LogisticRegression` with its penalty chosen on held-out rows.

    Parameters
    ----------
    alphas, Cs : int or list of float, default 10
        Set one of them. A count is spread evenly in logarithm from 1e-4 to 1e4.
    l1_ratios : list of float, optional
    cv : int, splitter or (train, test) pairs, optional
        By default, 5 stratified folds; fewer if no class has 5 rows.
    scoring : str or callable, default accuracy
    refit : bool, default True
        If false, the result is the mean of each fold's best fit.
    use_legacy_attributes : bool, optional
        Whether results are repeated for each class. The default is the installed scikit-learn's.

    The other parameters are those of `LogisticRegression`.

    Attributes
    ----------
    alpha_, C_, l1_ratio_ : float
    alphas_, Cs_, l1_ratios_ : arrays
    scores_, n_iter_ : arrays, folds x l1_ratios x alphas
    coefs_paths_ : array, folds x l1_ratios x alphas x scores x columns, with the intercept last

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [0, 0, 1, 0, 1, 1]
    >>> LogisticRegressionCV(Cs=3, cv=3).fit(X, y).alphas_.tolist()
    [10000.0, 1.0, 0.0001]
    """

    def __init__(
        self,
        *,
        alphas: Any = 10,
        Cs: Any = 10,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool | str = False,
        penalty: str | None = UNSET,
        scoring: Any = None,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float | str = 1.0,
        multi_class: str = "auto",
        random_state: Any = None,
        use_legacy_attributes: bool | str = UNSET,
    ) -> None:
        self.alphas = alphas
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.multi_class = multi_class
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose the penalty and fit. `params`, such as `groups`, go to the splitter or scorer."""
        alphas, Cs, by_C = self._grid()
        mixes = self._mixes()
        rows, classes = self._rows(X, y, sample_weight)
        for_splitter, for_scorer = params, {"sample_weight": rows.weights}
        if sklearn.get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", sample_weight=sample_weight, **params)
            for_splitter, for_scorer = routed.splitter.split, routed.scorer.score
        default = int(np.bincount(rows.codes).max().clip(2, 5))
        splitter = check_cv(default if self.cv is None else self.cv, rows.codes, classifier=True)
        folds = list(splitter.split(rows.X, rows.codes, **for_splitter))
        with progress.watching("Fitting"):
            paths, iterations, scores = self._search(rows, folds, alphas, mixes, for_scorer)
            # Ties go to the earliest alpha, and rounding must not break them.
            ranked = (scores.mean(axis=0)[None] if self.refit else scores).swapaxes(1, 2).round(12)
            best = np.nanargmax(ranked.reshape(len(ranked), -1), axis=1)
            at, mix = np.divmod(best, len(mixes))
            coefficients = paths[np.arange(len(folds)), mix, at].mean(axis=0)
            if self.refit:
                settings = mixes[mix[0]]
                path, _ = fit_alphas(rows, alphas[at], settings, self.multi_class, coefficients)
                coefficients = path[0]
        self._keep(coefficients, classes)
        self.alphas_, self.Cs_ = alphas, Cs
        self.l1_ratios_ = np.array([settings.l1_ratio for settings in mixes])
        chosen = float((Cs if by_C else alphas)[at].mean())
        inverse = 1 / chosen if chosen else np.inf
        self.alpha_: Any = inverse if by_C else chosen
        self.C_: Any = chosen if by_C else inverse
        self.l1_ratio_: Any = float(self.l1_ratios_[mix].mean())
        self.coefs_paths_: Any = paths
        self.scores_: Any = scores
        self.n_iter_ = iterations
        legacy = self.use_legacy_attributes
        if _LEGACY_BY_DEFAULT if isinstance(legacy, str) else legacy:
            self._repeat_for_classes()
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        """The value of `scoring` on these rows."""
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        return float(self._scorer()(self, X, y, **params))

    def get_metadata_routing(self) -> Any:
        """Where metadata go when scikit-learn's routing is on."""
        to_splitter = MethodMapping().add(caller="fit", callee="split")
        to_scorer = MethodMapping()
        for caller in ("fit", "score"):
            to_scorer.add(caller=caller, callee="score")
        router = MetadataRouter(owner=self).add_self_request(self)
        router.add(method_mapping=to_splitter, splitter=self.cv)
        return router.add(method_mapping=to_scorer, scorer=self._scorer())

    def _scorer(self) -> Any:
        return get_scorer("accuracy" if self.scoring in (None, "warn") else self.scoring)

    def _grid(self) -> tuple[Floats, Floats, bool]:
        """The alphas, the Cs, and whether the caller chose in terms of Cs."""
        has_alphas, has_Cs = (
            not (np.isscalar(given) and given in (10, UNSET)) for given in (self.alphas, self.Cs)
        )
        if has_alphas and has_Cs:
            raise ValueError("alphas and Cs are both set; set only one")
        by_C = has_Cs or (_LEGACY_BY_DEFAULT and not has_alphas)
        given = self.Cs if has_Cs else self.alphas
        if isinstance(given, Integral):
            given = np.logspace(*((-4, 4) if by_C else (4, -4)), max(int(given), 0))
        values = np.array(given, dtype=np.float64)
        with np.errstate(divide="ignore"):
            alphas, Cs = (1 / values, values) if by_C else (values, 1 / values)
        if values.ndim != 1 or not values.size or not ((alphas >= 0) & (Cs > 0)).all():
            raise ValueError(
                f"{'Cs' if has_Cs else 'alphas'} is {given!r}; give a count or a list of "
                "positive numbers"
            )
        return alphas, Cs, by_C

    def _mixes(self) -> list[Settings]:
        if self.penalty in (None, "none"):
            raise ValueError("there is no penalty to choose; use LogisticRegression(penalty=None)")
        if (
            self.l1_ratios is None
            or isinstance(self.l1_ratios, str)
            or self.penalty in ("l1", "l2")
        ):
            return [self._settings(None)]
        if np.ndim(self.l1_ratios) != 1 or not len(self.l1_ratios):
            raise ValueError(f"l1_ratios is {self.l1_ratios!r}; give a list of numbers from 0 to 1")
        return [self._settings(ratio) for ratio in self.l1_ratios]

    def _search(
        self,
        rows: Rows,
        folds: list[tuple[Array, Array]],
        alphas: Floats,
        mixes: list[Settings],
        for_scorer: dict[str, Any],
    ) -> tuple[Floats, Integers, Floats]:
        """Coefficients, iterations and scores, each led by folds x l1_ratios x alphas."""
        results = []
        for number, (train, test) in enumerate(folds):
            progress.note("fold", "fold {} of {}", number + 1, len(folds))
            fitted, tested = rows.take(train), rows.take(test)
            metadata = {k: np.asarray(v)[test] for k, v in for_scorer.items() if v is not None}
            for settings in mixes:
                path, iterations = fit_alphas(fitted, alphas, settings, self.multi_class)
                results.append((path, iterations, self._held_out(path, tested, metadata)))
        paths, counts, scores = (
            np.reshape(part, (len(folds), len(mixes), *np.shape(part[0])))
            for part in zip(*results, strict=True)
        )
        return paths, counts, scores

    def _held_out(self, path: Floats, rows: Rows, metadata: dict[str, Any]) -> list[float]:
        model = LogisticRegression(fit_intercept=self.fit_intercept, multi_class=self.multi_class)
        scorer, weights = self._scorer(), metadata.get("sample_weight")
        if not {"sample_weight", "kwargs"} & set(signature(scorer).parameters):
            metadata = {name: value for name, value in metadata.items() if name != "sample_weight"}

        def score(coefficients: Floats) -> float:
            model._keep(coefficients, np.arange(rows.n_classes))
            # These two are quicker here than through a scorer, and serve a fold without a class.
            if self.scoring in (None, "warn", "accuracy"):
                return float(np.average(model.predict(rows.X) == rows.codes, weights=weights))
            if self.scoring == "neg_log_loss":
                own = model.predict_log_proba(rows.X)[np.arange(len(rows.codes)), rows.codes]
                return float(np.average(own, weights=weights))
            return float(scorer(model, rows.X, rows.codes, **metadata))

        return [score(coefficients) for coefficients in path]

    def _repeat_for_classes(self) -> None:
        """The shapes up to scikit-learn 1.9: an entry for each class, and alphas before ratios."""
        labels = self.classes_[-len(self.coef_) :]
        unmixed = _LEGACY_BY_DEFAULT and (self.l1_ratios is None or self.penalty in ("l1", "l2"))

        def legacy(values: Array) -> Array:
            return values[:, 0] if unmixed else values.swapaxes(1, 2)

        paths = self.coefs_paths_
        self.coefs_paths_ = {label: legacy(paths[..., at, :]) for at, label in enumerate(labels)}
        self.scores_ = dict.fromkeys(labels, legacy(self.scores_))
        self.n_iter_ = legacy(self.n_iter_)[None]
        self.alpha_, self.C_, self.l1_ratio_ = (
            np.full(len(labels), value) for value in (self.alpha_, self.C_, self.l1_ratio_)
        )
