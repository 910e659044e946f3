"""Every stored glm, counts, Firth and multinomial case, against R."""

import re

import numpy as np
import pandas as pd
import pytest
from cases import DATA, reference_case
from numpy.testing import assert_allclose

import oddsmith as od
from oddsmith.inference import EffectRows, Inference, Slope
from oddsmith.matrices import Dense
from oddsmith.models.arrays import array_training
from oddsmith.models.fitting import fit_training
from oddsmith.models.settings import Settings


def names(pattern):
    return sorted(path.stem for path in (DATA / "reference").glob(f"{pattern}*.json"))


def design(data, terms):
    def factor(text):
        name, _, level = text.removesuffix("]").partition("[T.")
        return (data[name] == level if level else data[name]).to_numpy(float)

    return pd.DataFrame({t: np.prod([factor(f) for f in t.split(":")], axis=0) for t in terms[1:]})


def load(name):
    case = reference_case(name)
    data = pd.read_csv(DATA / "reference" / case["data"])
    extras = {key: data[case[key]] for key in ("offset", "trials") if key in case}
    return case, data, design(data, case["terms"]), data[case["formula"].split()[0]], extras


def close(found, expected, tolerance=1e-6):
    assert_allclose(np.ravel(found), np.ravel(expected), rtol=tolerance, atol=1e-9)


@pytest.mark.parametrize("name", names("glm") + names("counts"))
def test_glm_and_counts(name):
    case, data, X, y, extras = load(name)
    result = od.infer(od.LogisticRegressor().fit(X, y, **extras), X, y, **extras)
    table = result.coefficients()
    assert table["term"].tolist() == case["terms"]
    columns = {"estimate": "coef", "std_error": "se", "statistic": "z", "p_value": "p"}
    for column, key in columns.items():
        close(table[column], case[key])
    close(table[["conf_low", "conf_high"]], case["ci_wald"])
    close(table[["odds_ratio_low", "odds_ratio_high"]], np.exp(case["ci_wald"]))
    profile = result.coefficients("profile")
    assert_allclose(profile[["conf_low", "conf_high"]], case["ci_profile"], atol=1e-6)
    keys = ("loglik", "null_loglik", "deviance", "null_deviance", "aic", "bic")
    close(result.statistics[3:], [case[key] for key in keys])

    terms = {
        term: [column for column in X if re.sub(r"\[.*?\]", "", column) == term]
        for term in case["drop1"]["terms"]
    }
    tests = result.term_tests(terms)
    assert tests["df"].tolist() == case["drop1"]["df"]
    close(tests["statistic"], case["drop1"]["lr"], 1e-5)
    close(tests["p_value"], case["drop1"]["p"], 1e-5)

    rows = result.influence()
    for column, key in {
        "leverage": "hat",
        "cooks_distance": "cooks",
        "probability": "fitted",
    }.items():
        close(rows[column], case[key])
    close(np.square(rows["deviance_residual"]).sum(), case["deviance"])
    if "trials" in case:
        close(np.square(rows["pearson_residual"]).sum(), case["pearson_chi2"])
        return
    for kind in ("HC0", "HC1", "HC3"):
        close(result.coefficients(cov=kind)["std_error"], case[f"se_{kind.lower()}"])
    if "cluster" in case:
        cluster = data[case["cluster"]]
        close(result.coefficients(cluster=cluster)["std_error"], case["se_cluster"])
        close(result.coefficients(cov="HC1", cluster=cluster)["std_error"], case["se_cluster_hc1"])


@pytest.mark.parametrize("name", names("glm"))
def test_marginal_effects_through_interactions(name):
    case, data, X, y, extras = load(name)
    training, settings = array_training(X, y, **extras), Settings()
    inference = Inference(training, fit_training(training, settings), settings)
    columns = np.arange(1, len(case["terms"]))
    slopes = [
        Slope(
            columns, Dense((design(data.assign(**{v: data[v] + 1}), case["terms"]) - X).to_numpy())
        )
        for v in case["ame"]["terms"]
    ]
    rows = training.source.parts.map(lambda batch: EffectRows(batch, slopes))
    effects = inference.marginal_effects(case["ame"]["terms"], rows)
    close(effects["estimate"], case["ame"]["estimate"])
    close(effects["std_error"], case["ame"]["se"])


@pytest.mark.parametrize("name", names("firth"))
def test_firth(name):
    case, _, X, y, _ = load(name)
    result = od.infer(od.LogisticRegressor(penalty="firth").fit(X, y), X, y)
    table = result.coefficients()
    close(table["estimate"], case["coef"])
    close(table["std_error"], case["se"])
    assert_allclose(table[["conf_low", "conf_high"]], case["ci_profile"], atol=1e-5)
    close(table["statistic"] ** 2, case["lr"])
    assert_allclose(table["p_value"], case["p_lr"], rtol=1e-5)
    close(result.term_tests()["statistic"], case["lr"][1:])
    close(result.log_likelihood, case["loglik"])


@pytest.mark.parametrize("name", names("multinomial"))
def test_multinomial(name):
    case, _, X, y, _ = load(name)
    result = od.infer(od.SoftmaxRegressor().fit(X, y), X, y)
    table = result.coefficients()
    assert table["class"].unique().tolist() == case["classes"][1:]
    for column, key in {"estimate": "coef", "std_error": "se", "p_value": "p"}.items():
        close(table[column], case[key])
    figures = result.statistics
    close(
        [result.log_likelihood, figures.null_log_likelihood, result.aic, result.bic],
        [case[key] for key in ("loglik", "null_loglik", "aic", "bic")],
    )
