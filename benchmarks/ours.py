"""oddsmith at its default settings, through its public interface alone."""

import json
import sys
from pathlib import Path

import numpy as np

from . import accuracy, inputs


def _estimator(w):
    import oddsmith as od

    return od.LogisticRegressor if w.classes == 2 else od.SoftmaxRegressor


def fit(w):
    estimator = _estimator(w)
    X, y = inputs.on_cluster(w) if w.cluster else (w.X, w.y)
    return (
        lambda: estimator(penalty=w.penalty, l1_ratio=w.l1_ratio).fit(
            X, y, sample_weight=w.weights
        ),
        lambda model: accuracy.of_fit(w, model.intercept_, model.coef_),
    )


def adapter(w):
    from oddsmith.sklearn import LogisticRegression

    return (
        lambda: LogisticRegression(alpha=1 / w.C, l1_ratio=w.l1_ratio).fit(w.X, w.y),
        lambda model: accuracy.of_fit(w, model.intercept_, model.coef_),
    )


def path(w):
    import oddsmith as od

    return (
        lambda: od.fit_path(w.X, w.y, penalties=w.penalties, l1_ratio=w.l1_ratio),
        lambda fits: accuracy.of_path(w, fits.intercepts, fits.coefs, w.penalties),
    )


def cross_validation(w):
    estimator = _estimator(w)
    options = {"l1_ratio": w.l1_ratio, "cv": w.folds, "penalties": w.penalties}
    return (
        lambda: estimator(penalty="cv", **options).fit(w.X, w.y),
        lambda model: accuracy.of_path(w, [model.intercept_], [model.coef_], [model.penalty_]),
    )


def table(w):
    import oddsmith as od

    def read(fitted):
        estimates = fitted.coefficients()["estimate"].to_numpy()
        return accuracy.of_logits(w, fitted.predict_logit(w.frame), estimates[1:])

    return lambda: od.fit(w.frame, target="y", penalty=w.penalty, standardize=False), read


def standard_errors(w):
    import oddsmith as od

    def read(rows):
        estimates = rows["estimate"].to_numpy()
        return accuracy.of_fit(w, estimates[0], estimates[1:], rows["std_error"].to_numpy())

    return lambda: od.infer(od.LogisticRegressor().fit(w.X, w.y), w.X, w.y).coefficients(), read


def firth(w):
    import oddsmith as od

    def call():
        model = od.LogisticRegressor(penalty="firth").fit(w.X, w.y)
        return od.infer(model, w.X, w.y).coefficients(interval="profile")

    def read(rows):
        estimates = rows["estimate"].to_numpy()
        bounds = np.column_stack([rows["conf_low"], rows["conf_high"]])
        return accuracy.of_firth(w, estimates[0], estimates[1:], bounds)

    return call, read


def metric(w, name):
    import oddsmith as od

    function = getattr(od.metrics, name)
    return lambda: function(w.y, w.X), accuracy.of_figures


def predict(w, one_row=False):
    import oddsmith as od

    model = od.LogisticRegressor.from_coefficients(*inputs.coefficients(w))
    X = w.X[0] if one_row else w.X
    return lambda: model.predict_proba(X), accuracy.of_figures


def predict_dict(w):
    import oddsmith as od

    fitted, row = od.fit(w.frame, target="y"), inputs.first_row(w)
    return lambda: fitted.predict_proba(row), accuracy.of_figures


def command(w):
    program = Path(sys.executable).with_name("oddsmith")
    return (
        inputs.process(program, "fit", w.folder / "frame.csv", "--target", "y", "--json"),
        lambda output: accuracy.of_terms(w, json.loads(output)["coefficients"]),
    )


def cold(w):
    return inputs.fit_script(w, "oddsmith", f"LogisticRegressor(penalty={w.penalty})")
