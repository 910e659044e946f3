"""Products that are cut up for speed, against the plain formulas."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit, softmax

from oddsmith.families import Binary, Softmax
from oddsmith.matrices import Dense, Sparse, WithIntercept
from oddsmith.solvers.hessians import Submatrix, block_hessian

LAYOUTS = {
    "rows": lambda X: X,
    "columns": np.asfortranarray,
    "every other row": lambda X: X.repeat(2, axis=0)[::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "single": lambda X: X.astype(np.float32),
}


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 6000), st.integers(1, 90), st.integers(1, 30), st.sampled_from(list(LAYOUTS)))
def test_dense_products(n_rows, width, n_vectors, layout):
    random = np.random.default_rng(n_rows)
    X = LAYOUTS[layout](random.standard_normal((n_rows, width)))
    block, design = WithIntercept(Dense(X)), np.column_stack([np.ones(n_rows), X])
    vectors, values = random.random((n_vectors, width + 1)), random.random((n_vectors, n_rows))
    np.testing.assert_allclose(block.matmul(vectors), vectors @ design.T, atol=1e-12)
    np.testing.assert_allclose(block.rmatmul(values), values @ design, atol=1e-10)
    gram = design.T @ (design * values[0, :, None])
    np.testing.assert_allclose(block.gram(values[0]), gram, atol=1e-10)
    np.testing.assert_allclose(block.gram(values[0].astype(np.float32)), gram, atol=1e-6 * n_rows)


def test_a_large_transpose_sums_repeated_entries():
    random = np.random.default_rng(0)
    starts = np.append(0, random.integers(0, 200, 12_001).cumsum())
    entries = random.random(starts[-1]), random.integers(0, 500, starts[-1]), starts
    X = sparse.csr_array(entries, (12_001, 510))
    columns = Sparse(X).to_columns()
    assert columns.nnz == np.count_nonzero(X.toarray())
    np.testing.assert_allclose(columns.toarray(), X.toarray())


@pytest.mark.parametrize("width", [3, 50])
@pytest.mark.parametrize("spread", [0.0, 2.0])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_softmax_hessian_is_a_sum_of_kronecker_products(width, spread, weighted):
    random = np.random.default_rng(0)
    X, weights = random.standard_normal((40, width)), 1 + weighted * random.random(40)
    scores = np.arange(4.0)[:, None] + spread * random.standard_normal((4, 40))
    curvature = Softmax(4).evaluate(scores, np.arange(40) % 4, weights, True).curvature
    expected = sum(
        weight * np.kron(np.diag(p) - np.outer(p, p), np.outer(row, row))
        for weight, p, row in zip(weights, softmax(scores, axis=0).T, X, strict=True)
    )
    np.testing.assert_allclose(block_hessian(Dense(X), curvature), expected, atol=1e-12)
    for count in (1, width, 4 * width):
        chosen = random.permutation(4 * width)[:count]
        part = Submatrix(chosen, (4, width), is_dense=True)
        found = part.picked(part.of_block(Dense(X), curvature))
        np.testing.assert_allclose(found, expected[np.ix_(chosen, chosen)], atol=1e-12)


@pytest.mark.parametrize("n_rows", [0, 1, 513, 20_000])
@pytest.mark.parametrize("margin", [0.0, 4.0, 40.0])
@pytest.mark.parametrize("weighted", [False, True])
def test_stacked_binary_losses_keep_their_digits(n_rows, margin, weighted):
    random = np.random.default_rng(0)
    signs = random.choice([-1.0, 1.0], n_rows)
    margins = margin + random.standard_normal((5, n_rows)) * np.arange(5)[:, None] / 4
    scores, weights = signs * margins, 1 + weighted * random.random(n_rows)
    losses = Binary().losses(scores, (signs + 1) / 2, weights if weighted else None)
    expected = [math.fsum(row) for row in np.logaddexp(0, -margins) * weights]
    np.testing.assert_allclose(losses, expected, rtol=1e-13)
    np.testing.assert_allclose(scores, -signs * weights * expit(-margins), rtol=1e-13)
