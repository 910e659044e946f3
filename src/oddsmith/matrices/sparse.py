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

    def gram(self, weights: Floats) -> Floats:
        return super().gram(weights)

    def gram_diagonal(self, weights: Floats) -> Floats:
        matrix = self.matrix
        squares = type(matrix)((np.square(matrix.data), matrix.indices, matrix.indptr), self.shape)
        return Sparse(squares).rmatmul(weights)

    def rows(self, index: Integers | slice) -> "Sparse":
        return Sparse(self.matrix[index])

    def columns(self, index: Integers) -> "Sparse":
        return Sparse(self.matrix[:, index])

    def to_sparse(self) -> Any:
        return self.matrix

    @classmethod
    def stack(cls, blocks: Sequence[Self]) -> "Sparse":
        from scipy import sparse

        return Sparse(sparse.vstack([block.matrix for block in blocks], format="csr"))
