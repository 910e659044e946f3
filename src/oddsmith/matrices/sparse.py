"""Rows held in compressed sparse form."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.matrices.block import Block


class Sparse(Block):
    """A SciPy CSR array of floats."""

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix
        self.shape = matrix.shape

    @property
    def entries(self) -> int:
        return int(self.matrix.nnz)

    def matmul(self, coefficients: Floats) -> Floats:
        return np.ascontiguousarray((self.matrix @ coefficients.T).T)

    def rmatmul(self, values: Floats) -> Floats:
        return np.ascontiguousarray((self.matrix.T @ values.T).T)

    def gram_diagonal(self, weights: Floats) -> Floats:
        matrix = self.matrix
        squares = type(matrix)((np.square(matrix.data), matrix.indices, matrix.indptr), self.shape)
        return Sparse(squares).rmatmul(weights)

    def rows(self, index: Integers | slice) -> "Sparse":
        if not isinstance(index, slice) or index.step is not None:
            return Sparse(self.matrix[index])
        first, last, _ = index.indices(self.shape[0])
        starts = self.matrix.indptr[first : last + 1]
        # SciPy's own slices and constructors copy the entries.
        view = type(self.matrix)((last - first, self.shape[1]), dtype=self.matrix.dtype)
        view.indptr = starts - starts[0]
        view.indices = self.matrix.indices[starts[0] : starts[-1]]
        view.data = self.matrix.data[starts[0] : starts[-1]]
        return Sparse(view)

    def columns(self, index: Integers) -> "Sparse":
        return self if len(index) == self.shape[1] else Sparse(self.matrix[:, index])

    def to_sparse(self) -> Any:
        return self.matrix

    @classmethod
    def stack(cls, blocks: Sequence[Self]) -> "Sparse":
        from scipy import sparse

        return Sparse(sparse.vstack([block.matrix for block in blocks], format="csr"))
