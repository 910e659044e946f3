"""The table interface against R."""

import numpy as np
import pandas as pd
import pytest
from cases import DATA, EXAMPLES, reference_case
from numpy.testing import assert_allclose

import oddsmith as od

GLM = sorted(p.stem for p in (DATA / "reference").glob("*.json") if p.stem[:3] in ("glm", "cou"))


def fitted(name, **options):
    case = reference_case(name)
    roles = {role: case[role] for role in ("trials", "offset") if role in case}
    path = DATA / "reference" / case["data"]
    return case, path, od.fit(path, case["formula"], **roles, **options)


def close(found, expected, tolerance=1e-5):
    assert_allclose(np.asarray(found), expected, rtol=tolerance, atol=0)


@pytest.mark.parametrize("name", GLM)
def test_glm(name):
    case, path, fit = fitted(name)
    table = fit.coefficients()
    assert table["term"].to_list() == case["terms"]
    for column, key in [("estimate", "coef"), ("std_error", "se"), ("statistic", "z")]:
        close(table[column], case[key])
    close(table["p_value"], case["p"])
    close(table["odds_ratio"], np.exp(case["coef"]))
    close(table["conf_low", "conf_high"], case["ci_wald"])
    close(fit.coefficients("profile")["conf_low", "conf_high"], case["ci_profile"], 1e-4)
    close([fit.log_likelihood, fit.aic, fit.bic], [case["loglik"], case["aic"], case["bic"]])
    assert (fit.rows_used, fit.rows_dropped) == (case["n"], 0)
    close(fit.predict_proba(path), case["fitted"])
    close(fit.influence()["leverage"], case["hat"])
    close(fit.influence()["cooks_distance"], case["cooks"])
    tests = fit.term_tests()
    assert tests["term"].to_list() == case["drop1"]["terms"]
    assert tests["df"].to_list() == case["drop1"]["df"]
    close(tests["statistic"], case["drop1"]["lr"])
    close(tests["p_value"], case["drop1"]["p"])


@pytest.mark.parametrize("name", [name for name in GLM if name.startswith("glm")])
def test_robust_errors_and_marginal_effects(name):
    case, _, fit = fitted(name)
    for kind in ("HC0", "HC1", "HC3"):
        close(fit.coefficients(cov=kind)["std_error"], case[f"se_{kind.lower()}"])
    effects = {row["term"]: row for row in fit.marginal_effects().to_dicts()}
    close([effects[term]["estimate"] for term in case["ame"]["terms"]], case["ame"]["estimate"])
    close([effects[term]["std_error"] for term in case["ame"]["terms"]], case["ame"]["se"])


def test_the_effect_of_a_level_is_the_mean_change_in_probability():
    _, path, fit = fitted("glm_birthwt_interaction")
    rows = pd.read_csv(path)
    white, black = (fit.predict_proba(rows.assign(race=race)) for race in ("white", "black"))
    effects = dict(fit.marginal_effects()["term", "estimate"].rows())
    close(effects["race[T.white]"], (white - black).mean(), 1e-10)


def test_clusters_by_any_column_or_from_the_fit():
    case, _, fit = fitted("glm_bacteria_cluster")
    close(fit.coefficients(cluster="child")["std_error"], case["se_cluster"])
    close(fit.coefficients(cov="HC1", cluster="child")["std_error"], case["se_cluster_hc1"])
    clustered = fitted("glm_bacteria_cluster", cluster="child")[2]
    close(clustered.coefficients()["std_error"], case["se_cluster"])
    close(clustered.coefficients(cov="model")["std_error"], case["se"])


@pytest.mark.parametrize("name", ["firth_crabs", "firth_endometrial"])
def test_separated_data_get_firth(name):
    with pytest.warns(od.DataWarning, match="separation.*Firth"):
        case, _, fit = fitted(name)
    table = fit.coefficients()
    close(table["estimate"], case["coef"])
    close(table["std_error"], case["se"])
    close(table["p_value"], case["p_lr"])
    close(table["conf_low", "conf_high"], case["ci_profile"], 1e-4)
    close(fit.log_likelihood, case["loglik"])
    assert "Firth" in " ".join(str(fit.summary()).splitlines()[1:5])
    with pytest.raises(od.SeparationError) as caught:
        fitted(name, penalty=0)
    assert case["separation"].startswith(caught.value.kind)


@pytest.mark.parametrize("name", ["multinomial_fgl", "multinomial_housing"])
def test_multinomial(name):
    case, path, fit = fitted(name)
    table = fit.coefficients()
    assert fit.classes == case["classes"]
    assert table["class"].unique(maintain_order=True).to_list() == case["classes"][1:]
    for column, key in [("estimate", "coef"), ("std_error", "se"), ("p_value", "p")]:
        close(table[column], np.ravel(case[key]))
    close([fit.log_likelihood, fit.aic, fit.bic], [case["loglik"], case["aic"], case["bic"]])
    likeliest = fit.predict_proba(path).argmax(axis=1)
    assert fit.predict(path).tolist() == [case["classes"][at] for at in likeliest]


def test_the_credit_example():
    fit = od.fit(pd.read_csv(EXAMPLES / "credit.csv"), target="status", event="bad")
    table = fit.coefficients().set_index("term")
    assert (len(table), fit.rows_used, fit.rows_dropped) == (23, 4039, 415)
    rows = table.loc[["Intercept", "seniority", "records[T.yes]", "assets"]]
    close(rows["estimate"], [-0.81201296, -0.081330116, 1.8183995, -2.7034348e-05], 1e-7)
    close(rows["std_error"], [0.75751687, 0.0082138729, 0.10947705, 7.9254184e-06])
    close(fit.log_likelihood, -1682.095491, 1e-9)
