"""Problems that break other libraries, against optima computed at 60 digits."""

import numpy as np
import pytest
from cases import HARD, hard_case, split_into_copies
from scipy import sparse

import oddsmith as od

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.DataWarning")


@pytest.mark.parametrize("form", ["dense", "sparse", "copies", "sparse copies"])
@pytest.mark.parametrize("name", HARD)
def test_hard_case(name, form):
    case = hard_case(name)
    X, y = np.array(case["X"], dtype=case.get("dtype", "float64")), np.array(case["y"])
    weights, offset = (
        np.array(case[k]) if k in case else None for k in ("sample_weight", "offset")
    )
    data = split_into_copies(X, y, weights, offset) if "copies" in form else (X, y, weights, offset)
    if "sparse" in form:
        data = (sparse.csr_array(data[0]), *data[1:])
    kind = od.SoftmaxRegressor if y.max() > 1 else od.LogisticRegressor
    model = kind(penalty=case["penalty"], l1_ratio=case["l1_ratio"])
    expected = case["expect"]
    if expected["outcome"] == "separation":
        with pytest.raises(od.SeparationError) as caught:
            model.fit(*data)
        assert caught.value.kind == expected["kind"]
        assert len(caught.value.columns) == 1
        assert od.check_separation(*data[:3]) == (expected["kind"], caught.value.columns)
        return
    model.fit(*data)
    tolerance = 1e-5 if "copies" in form else 1e-6
    np.testing.assert_allclose(
        model.predict_proba(X, offset=offset), expected["proba"], rtol=0, atol=tolerance
    )
    assert model.convergence_.objective == pytest.approx(expected["objective"], rel=1e-7)
    if "coef" in expected and "copies" not in form:
        np.testing.assert_allclose(model.coef_, expected["coef"], rtol=1e-5, atol=1e-12)
