"""The hard cases, where a solver sees all the rows only through passes."""

import dask
import dask.array as da
import numpy as np
import pytest
from cases import HARD, hard_case

import oddsmith as od

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.DataWarning")


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize("name", HARD)
def test_hard_case_in_partitions(name):
    case = hard_case(name)
    X, y = np.array(case["X"], dtype=case.get("dtype", "float64")), np.array(case["y"])
    weights, offset = (
        np.array(case[key]) if key in case else None for key in ("sample_weight", "offset")
    )
    rows = da.from_array(X, (len(X) // 2 + 1, -1), name=False)
    kind = od.SoftmaxRegressor if y.max() > 1 else od.LogisticRegressor
    model, expected = kind(penalty=case["penalty"], l1_ratio=case["l1_ratio"]), case["expect"]
    if expected["outcome"] == "separation":
        with pytest.raises(od.SeparationError) as caught:
            model.fit(rows, y, weights, offset)
        assert caught.value.kind == expected["kind"]
        return
    found = model.fit(rows, y, weights, offset).predict_proba(X, offset=offset)
    np.testing.assert_allclose(found, expected["proba"], rtol=0, atol=1e-6)
