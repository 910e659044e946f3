"""The peers. Each gets the input that we get, so any conversion it needs is on its clock.

Iteration limits are lifted, so that only the tolerance and the time limit stop a peer.
"""

import json
import sys

import numpy as np

from . import accuracy, inputs

ITERATIONS = 100_000


def _sklearn_model(w, solver, tolerance):
    from sklearn.linear_model import LogisticRegression

    options = {"solver": solver, "tol": tolerance, "max_iter": ITERATIONS, "random_state": 0}
    return LogisticRegression(alpha=1 / w.C, l1_ratio=w.l1_ratio, **options)


def _sklearn_pipeline(w, solver, tolerance, drop=None):
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    text = list(w.X.select_dtypes(exclude="number"))
    encoder = make_column_transformer((OneHotEncoder(drop=drop), text), remainder="passthrough")
    return make_pipeline(encoder, _sklearn_model(w, solver, tolerance))


def _fit(w, model):
    return (
        lambda: model.fit(w.X, w.y, **({} if w.weights is None else {"sample_weight": w.weights})),
        lambda fitted: accuracy.of_fit(w, fitted.intercept_, fitted.coef_),
    )


def sklearn(w, solver, tolerance):
    return _fit(w, _sklearn_model(w, solver, tolerance))


def sklearn_in_float64(w, solver, tolerance):
    """The reference for float32 data, which scikit-learn would otherwise fit in float32."""
    model, (_, read) = _sklearn_model(w, solver, tolerance), _fit(w, None)
    return lambda: model.fit(w.X.astype(np.float64), w.y, sample_weight=w.weights), read


def sklearn_table(w, solver, tolerance):
    pipeline = _sklearn_pipeline(w, solver, tolerance)
    return (
        lambda: pipeline.fit(w.X, w.y),
        lambda _: accuracy.of_logits(w, pipeline.decision_function(w.X), pipeline[-1].coef_),
    )


def sklearn_path(w, solver, tolerance):
    def call():
        model = _sklearn_model(w, solver, tolerance).set_params(warm_start=True)
        for penalty in w.penalties:
            model.set_params(alpha=penalty * len(w.y)).fit(w.X, w.y)
            yield model.intercept_.copy(), model.coef_.copy()

    return (
        lambda: list(call()),
        lambda fits: accuracy.of_path(w, *zip(*fits, strict=True), w.penalties),
    )


def sklearn_cross_validation(w, solver, tolerance):
    from sklearn.linear_model import LogisticRegressionCV

    solver, _, jobs = solver.partition(", n_jobs=")
    model = LogisticRegressionCV(
        alphas=w.penalties * len(w.y),
        l1_ratios=(w.l1_ratio,),
        cv=w.folds,
        scoring="neg_log_loss",
        solver=solver,
        tol=tolerance,
        max_iter=ITERATIONS,
        n_jobs=int(jobs or 1),
    )
    return (
        lambda: model.fit(w.X, w.y),
        lambda _: accuracy.of_path(w, [model.intercept_], [model.coef_], [model.alpha_ / len(w.y)]),
    )


def sklearn_metric(w, name, _):
    from sklearn import metrics

    function = getattr(metrics, name)
    return lambda: function(w.y, w.X), accuracy.of_figures


def sklearn_predict(w, _solver, _tolerance, one_row=False):
    model = _sklearn_model(w, "lbfgs", 1)
    intercept, coef = inputs.coefficients(w)
    model.intercept_, model.coef_, model.classes_ = np.array([intercept]), coef[None], np.arange(2)
    X = w.X[:1] if one_row else w.X
    return lambda: model.predict_proba(X), lambda p: accuracy.of_figures(p[:, 1])


def sklearn_predict_dict(w, _solver, _tolerance):
    import pandas as pd

    pipeline = _sklearn_pipeline(w, "newton-cholesky", 1e-12, drop="first").fit(w.X, w.y)
    row = inputs.first_row(w)
    return lambda: pipeline.predict_proba(pd.DataFrame([row])), lambda p: accuracy.of_figures(
        p[:, 1]
    )


def sklearn_cold(w, solver, tolerance):
    estimator = f"LogisticRegression(alpha={1 / w.C}, solver={solver!r}, tol={tolerance})"
    return inputs.fit_script(w, "sklearn.linear_model", estimator)


def _glum_model(w, solver, tolerance, **options):
    from glum import GeneralizedLinearRegressor

    options = {"alpha": w.penalty, "l1_ratio": w.l1_ratio, "max_iter": ITERATIONS} | options
    return GeneralizedLinearRegressor(
        family="binomial", solver=solver, gradient_tol=tolerance, **options
    )


def glum(w, solver, tolerance):
    return _fit(w, _glum_model(w, solver, tolerance))


def glum_table(w, solver, tolerance):
    model = _glum_model(w, solver, tolerance)
    return (
        lambda: model.fit(w.X, w.y),
        lambda _: accuracy.of_logits(w, model.linear_predictor(w.X), model.coef_),
    )


def glum_path(w, solver, tolerance):
    model = _glum_model(w, solver, tolerance, alpha=w.penalties, alpha_search=True)
    return (
        lambda: model.fit(w.X, w.y),
        lambda _: accuracy.of_path(w, model.intercept_path_, model.coef_path_, w.penalties),
    )


def glum_standard_errors(w, solver, tolerance):
    model = _glum_model(w, solver, tolerance, robust=False)

    def call():
        return np.sqrt(np.diag(model.fit(w.X, w.y).covariance_matrix(w.X, w.y, dispersion=1)))

    # glum scales the covariance by n / (n - k), which the others do not.
    scale = np.sqrt(1 - (w.X.shape[1] + 1) / len(w.y))
    return call, lambda errors: accuracy.of_fit(w, model.intercept_, model.coef_, scale * errors)


def skglm(w, _, tolerance):
    from skglm import SparseLogisticRegression

    return _fit(w, SparseLogisticRegression(w.penalty, w.l1_ratio, tolerance, max_iter=1000))


def liblinear(w, solver, tolerance):
    from liblinear.liblinearutil import train

    # The dual solver cannot leave the intercept unpenalised (-R), so it may miss the optimum.
    method = {"primal": "-s 0 -R", "dual": "-s 7", "newGLMNET": "-s 6 -R"}[solver]

    def read(model):
        coef, intercept = model.get_decfun(model.get_labels().index(1))
        return accuracy.of_fit(w, intercept, coef)

    return lambda: train(w.y, w.X, f"{method} -B 1 -c {w.C} -e {tolerance} -q"), read


class _Ungrouped:
    """adelie multiplies its groups by the number of classes; this yields one per coefficient."""

    def __init__(self, columns):
        self.columns = columns

    def __mul__(self, classes):
        return np.arange(self.columns * classes)


def _adelie_path(w, solver, tolerance, penalties, weights=None):
    import adelie

    if w.classes == 2:
        family, groups = adelie.glm.binomial(w.y.astype(float), weights=weights), None
    else:
        family = adelie.glm.multinomial(np.eye(w.classes)[w.y], weights=weights)
        # adelie averages the multinomial loss over the classes too.
        groups, penalties = _Ungrouped(w.X.shape[1]), penalties / w.classes
    threads = int(solver.removeprefix("n_threads="))
    state = adelie.grpnet(
        adelie.matrix.dense(np.asfortranarray(w.X), n_threads=threads),
        family,
        groups=groups,
        alpha=w.l1_ratio,
        lmda_path=penalties,
        tol=tolerance,
        # Its multinomial outer loop converges slowly, so the default would stop it short.
        irls_tol=max(tolerance, 1e-7) if w.classes == 2 else tolerance,
        max_iters=100 * ITERATIONS,
        n_threads=threads,
        early_exit=False,
        progress_bar=False,
    )
    if state.betas.shape[0] < len(penalties):
        raise RuntimeError("adelie stopped before the end of the path")
    return state


def _adelie_answer(w, state, penalties):
    coefs = state.betas[-len(penalties) :].toarray().reshape(len(penalties), w.X.shape[1], -1)
    intercepts = state.intercepts[-len(penalties) :]
    return accuracy.of_path(w, intercepts, coefs.transpose(0, 2, 1), penalties)


def adelie(w, solver, tolerance):
    import adelie as _  # noqa: F401  (imported off the clock)

    return (
        lambda: _adelie_path(w, solver, tolerance, w.penalties),
        lambda state: _adelie_answer(w, state, w.penalties),
    )


def adelie_cross_validation(w, solver, tolerance):
    """adelie's own cross-validation takes neither folds nor a grid, so this loops over paths."""
    import adelie as _  # noqa: F401  (imported off the clock)

    def call():
        losses = 0
        for train, test in w.folds:
            weights = np.bincount(train, minlength=len(w.y)) / len(train)
            state = _adelie_path(w, solver, tolerance, w.penalties, weights)
            logits = state.betas @ w.X[test].T + state.intercepts[:, None]
            losses += np.logaddexp(0, (1 - 2 * w.y[test]) * logits).sum(axis=1)
        penalties = w.penalties[: np.argmin(losses) + 1]
        return _adelie_path(w, solver, tolerance, penalties), penalties[-1:]

    return call, lambda result: _adelie_answer(w, *result)


def statsmodels(w, solver, tolerance):
    import statsmodels.api as sm

    def call():
        model = sm.Logit(w.y, sm.add_constant(w.X))
        option = "pgtol" if solver == "lbfgs" else "tol"
        fitted = model.fit(method=solver, maxiter=1000, disp=False, **{option: tolerance})
        return fitted.params[0], fitted.params[1:], fitted.bse

    return call, lambda result: accuracy.of_fit(w, *result)


def statsmodels_script(w, _, tolerance):
    script = f"""
import sys, pandas as pd, statsmodels.formula.api as smf
frame = pd.read_csv(sys.argv[1])
formula = "y ~ " + " + ".join(frame.columns.drop("y"))
fitted = smf.logit(formula, frame).fit(disp=False, tol={tolerance})
rows = pd.DataFrame(dict(estimate=fitted.params, std_error=fitted.bse, p_value=fitted.pvalues))
print(rows.reset_index(names="term").to_json(orient="records", double_precision=15))
"""
    return (
        inputs.process(sys.executable, "-c", script, w.folder / "frame.csv"),
        lambda output: accuracy.of_terms(w, json.loads(output)),
    )


def firthmodels(w, backend, tolerance):
    from firthmodels import FirthLogisticRegression

    model = FirthLogisticRegression(backend=backend, max_iter=1000, gtol=tolerance, xtol=tolerance)
    return (
        lambda: model.fit(w.X, w.y).conf_int(method="pl", max_iter=1000, tol=tolerance),
        lambda bounds: accuracy.of_firth(w, model.intercept_, model.coef_, np.roll(bounds, 1, 0)),
    )


def dask_ml(w, solver, tolerance):
    from dask_glm import algorithms
    from dask_ml.linear_model import LogisticRegression
    from scipy.optimize import fmin_l_bfgs_b

    # dask-glm 0.4 passes an option that SciPy 1.18 removed, which would rule out its L-BFGS.
    algorithms.fmin_l_bfgs_b = lambda *args, iprint, **options: fmin_l_bfgs_b(*args, **options)
    X, y = inputs.on_cluster(w)
    options = {"abstol": tolerance, "reltol": tolerance} if solver == "admm" else None
    model = LogisticRegression(
        C=w.C, solver=solver, tol=tolerance, max_iter=ITERATIONS, solver_kwargs=options
    )
    return lambda: model.fit(X, y), lambda _: accuracy.of_fit(w, model.intercept_, model.coef_)
