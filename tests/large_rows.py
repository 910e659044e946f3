"""Rows that are hard to fit in pieces, and the check that the pieces changed nothing."""

import numpy as np
import pandas as pd
import pytest
from loans import loans
from numpy.testing import assert_allclose

FORMULA = "status ~ age + income + home"
OPTIONS = {
    "plain": {"formula": FORMULA},
    "all columns": {"target": "status", "exclude": ["grade", "branch"], "missing": "indicator"},
    "softmax": {"formula": "grade ~ age + income + home", "weights": "count"},
    "sampling weights": {"formula": "status ~ ns(age, 3) + income*home", "weights": "share"},
    "clusters": {"formula": FORMULA, "cluster": "branch", "class_weight": "balanced"},
    "many levels": {"formula": "status ~ age + branch + offset(share)", "penalty": 0.01},
    "firth": {"formula": FORMULA, "penalty": "firth"},
    "ridge cv": {"formula": FORMULA, "penalty": "cv", "penalties": 4, "cv": 3},
    "elastic net cv": {
        "formula": "grade ~ age + income + home",
        "weights": "count",
        "penalty": "cv",
        "l1_ratio": 0.5,
        "penalties": 4,
        "cv": 3,
    },
}


def awkward(n=3000):
    """Sorted by label, with empty cells, weights of zero, and a level in the last rows only."""
    random = np.random.default_rng(1)
    frame = loans(n).assign(
        count=random.integers(0, 4, n),
        share=random.uniform(0.2, 2, n).round(3),
        branch=[f"branch {number}" for number in random.integers(40, size=n)],
    )
    frame.loc[random.integers(n, size=30), "income"] = np.nan
    frame = frame.sort_values("status", kind="stable", ignore_index=True)
    late = frame.sample(30, random_state=0).assign(home="boat")
    return pd.concat([frame, late], ignore_index=True)


def assert_same(found, expected, tolerance=1e-6):
    assert (found.rows_used, found.rows_dropped) == (expected.rows_used, expected.rows_dropped)
    assert found.penalty == expected.penalty or np.isclose(found.penalty, expected.penalty, 1e-9, 0)
    assert found.log_likelihood == pytest.approx(expected.log_likelihood, rel=1e-7)
    assert_same_table(found.coefficients(), expected.coefficients(), tolerance)


def assert_same_table(found, expected, tolerance=1e-6):
    assert list(found["term"]) == list(expected["term"])
    for name in {"estimate", "std_error", "conf_low", "statistic"} & set(expected.columns):
        values = (np.array(table[name], dtype=float) for table in (found, expected))
        assert_allclose(*values, rtol=0 if name == "estimate" else 1e-5, atol=tolerance)
