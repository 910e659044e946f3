import subprocess
import sys

import mpmath
import numpy as np
import pytest
from scipy import stats

from oddsmith import distributions


@pytest.mark.parametrize("z", [-8, -1, 0, 0.5, 6, 20, 37])
def test_normal_tail_keeps_relative_accuracy(z):
    exact = float(2 * mpmath.ncdf(-abs(z)))
    assert distributions.two_sided_p_value(z) == pytest.approx(exact, rel=1e-12, abs=0)


@pytest.mark.parametrize("level", [0.01, 0.5, 0.95, 1 - 1e-12])
def test_critical_values_match_scipy(level):
    exact = stats.norm.isf((1 - level) / 2)
    assert distributions.critical_value(level) == pytest.approx(exact, rel=1e-13, abs=0)


@pytest.mark.parametrize("df", [1, 2, 9, [1, 2, 3, 4]])
def test_chi_squared_matches_scipy(df):
    x = np.array([-1e-12, 0.3, 12, 900])
    np.testing.assert_allclose(
        distributions.chi_squared_tail(x, df), stats.chi2.sf(x, df), rtol=1e-12
    )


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
