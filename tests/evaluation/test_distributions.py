import subprocess
import sys

import mpmath
import numpy as np
import pytest
from scipy import stats

from oddsmith import distributions


@pytest.mark.parametrize("z", [-8, -1, 0, 0.5, 6, 20, 37])
def test_normal_tail_keeps_relative_accuracy(z):
    exact = float(mpmath.ncdf(-z))
    assert distributions.normal_tail(z) == pytest.approx(exact, rel=1e-12, abs=0)


def test_normal_quantile_matches_scipy_to_the_ends():
    p = np.array([[0, 1e-300, 1e-20, 0.025], [0.5, 1 - 1e-12, 1, np.nan]])
    np.testing.assert_allclose(distributions.normal_quantile(p), stats.norm.ppf(p), rtol=1e-13)


@pytest.mark.parametrize("df", [1, 2, 9, [1, 2, 3, 4]])
def test_chi_squared_matches_scipy(df):
    x, p = np.array([-1e-12, 0.3, 12, 900]), np.array([1e-9, 0.5, 0.95, 1])
    tail, quantile = distributions.chi_squared_tail, distributions.chi_squared_quantile
    np.testing.assert_allclose(tail(x, df), stats.chi2.sf(x, df), rtol=1e-12)
    np.testing.assert_allclose(quantile(p, df), stats.chi2.ppf(p, df), rtol=1e-12)


def test_a_level_given_in_per_cent_is_refused():
    with pytest.raises(ValueError, match="level is 95"):
        distributions.critical_value(95)


def test_wald_tests_do_not_import_scipy():
    code = (
        "import sys; from oddsmith.distributions import *; "
        "two_sided_p_value([1, 2]); critical_value(0.9); chi_squared_tail(2.0, 1); "
        "assert 'scipy' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
