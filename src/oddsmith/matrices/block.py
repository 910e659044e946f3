"""What every storage offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from oddsmith.arrays import Floats, Integers


class Block(ABC):
    """Some rows of a matrix X, with n rows and d columns. Blocks are never changed in place.

    Coefficients have shape (d,) or (K, d), and values for the rows (n,) or (K, n).
    """

    shape: tuple[int, int]
    is_column_major = False

    @property
    @abstractmethod
    def entries(self) -> int:
        """How many values are stored, which measures the cost of a product."""

    @abstractmethod
    def matmul(self, coefficients: Floats) -> Floats:
        """`coefficients @ X.T`, as a new array."""

    @abstractmethod
    def rmatmul(self, values: Floats) -> Floats:
        """`values @ X`, as a new array."""

    @abstractmethod
    def gram_diagonal(self, weights: Floats) -> Floats:
        """`weights @ X**2`."""

    @abstractmethod
    def rows(self, index: Integers | slice) -> "Block":
        """Some rows. A slice shares memory with this block."""

    @abstractmethod
    def columns(self, index: Integers) -> "Block":
        """The columns at the increasing positions `index`."""

    @abstractmethod
    def to_sparse(self) -> Any:
        """The values as a SciPy CSR array, to be read only."""

    @classmethod
    @abstractmethod
    def stack(cls, blocks: Sequence[Self]) -> "Block":
        """The rows of several blocks of one layout, in order."""

    def to_dense(self) -> Floats:
        """The values as a float64 array, to be read only. The caller bounds its size."""
        values: Floats = self.to_sparse().toarray()
        return values

    def gram(self, weights: Floats) -> Floats:
        """`X.T @ diag(weights) @ X` for weights that are not negative, as a dense array.

        Weights in single precision allow a result in single precision.
        """
        return self.cross(self, weights)

    def gram_and_sums(self, weights: Floats) -> tuple[Floats, Floats]:
        """`gram`, and `weights @ X`."""
        return self.gram(weights), self.rmatmul(weights)

    def cross(self, other: "Block", weights: Floats) -> Floats:
        """`X.T @ diag(weights) @ other`, as a dense array."""
        if other.is_dense:
            return self.rmatmul(np.multiply(other.to_dense().T, weights, order="C")).T
        if self.is_dense:
            return other.rmatmul(np.multiply(self.to_dense().T, weights, order="C"))
        product = self.to_sparse().T @ other.to_sparse().multiply(weights[:, None]).tocsr()
        return np.asarray(product.toarray())

    def to_columns(self) -> Any:
        """The values as a SciPy CSC array, to be read only."""
        return self.to_sparse().tocsc()

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """`weights @ X`, and a `gram_diagonal` that need only be good enough for scaling."""
        return self.rmatmul(weights), self.gram_diagonal(weights)

    def sandwich(self, weights: Floats, vector: Floats, constant: float) -> tuple[Floats, float]:
        """`v @ X` and `sum(v)` for `v = weights * (X @ vector + constant)`."""
        values = self.matmul(vector)
        values += constant
        values *= weights
        return self.rmatmul(values), float(values.sum())

    @property
    def is_dense(self) -> bool:
        """Whether `to_dense` takes about as much memory as the block does."""
        return 2 * self.entries >= self.shape[0] * self.shape[1]

    def disjoint_columns(self) -> Integers:
        """The most columns that are known never to share a row, as a category's do."""
        return np.arange(0)

    def shifted(self, centers: Floats) -> "Block":
        """The block less `centers` in every row. Most centers are expected to be zero."""
        if not centers.any():
            return self
        from scipy import sparse

        from oddsmith.matrices.sparse import Sparse

        ones = sparse.csr_array(np.ones((self.shape[0], 1)))
        return Sparse(self.to_sparse() - ones @ sparse.csr_array(centers[None]))

    def loaded(self) -> "Block":
        """The same values in the form that is quickest for a few products in a row."""
        return self

    def rounded(self, keep: bool = False) -> "Block":
        """The values in single precision where that is quicker. Only for shaping directions.

        With `keep`, the copy is made once and lives as long as this block.
        """
        return self
