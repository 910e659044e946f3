"""Indicator columns held as one code for each row."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.matrices.block import Block


class Codes(Block):
    """`width` columns with at most one entry in each row.

    Row i holds `values[i]` (1 by default) in column `codes[i]`. The code `width` marks a row
    without an entry, such as one at the reference level.
    """

    def __init__(self, codes: Integers, width: int, values: Floats | None = None) -> None:
        self.codes = codes.astype(np.intp, copy=False)
        self.values = values
        self.shape = (len(codes), width)

    @property
    def entries(self) -> int:
        return self.shape[0]

    def _scaled(self, values: Floats) -> Floats:
        return values if self.values is None else values * self.values

    def matmul(self, coefficients: Floats) -> Floats:
        padded = np.zeros((*coefficients.shape[:-1], self.shape[1] + 1))
        padded[..., :-1] = coefficients
        return self._scaled(padded.take(self.codes, axis=-1))

    def rmatmul(self, values: Floats) -> Floats:
        if values.ndim > 1:
            sums = [self.rmatmul(row) for row in values]
            return np.array(sums).reshape(len(values), self.shape[1])
        sums_by_code = np.bincount(self.codes, self._scaled(values), self.shape[1] + 1)
        return sums_by_code[:-1].astype(np.float64, copy=False)

    def gram(self, weights: Floats) -> Floats:
        return np.diag(self.gram_diagonal(weights))

    def cross(self, other: Block, weights: Floats) -> Floats:
        if not isinstance(other, Codes):
            return super().cross(other, weights)
        shape = (self.shape[1] + 1, other.shape[1] + 1)
        pairs = self.codes * shape[1] + other.codes
        sums = np.bincount(pairs, self._scaled(other._scaled(weights)), shape[0] * shape[1])
        return sums.reshape(shape)[:-1, :-1].astype(np.float64, copy=False)

    def disjoint_columns(self) -> Integers:
        return np.arange(self.shape[1])

    def gram_diagonal(self, weights: Floats) -> Floats:
        return self.rmatmul(self._scaled(weights))

    def rows(self, index: Integers | slice) -> "Codes":
        values = None if self.values is None else self.values[index]
        return Codes(self.codes[index], self.shape[1], values)

    def columns(self, index: Integers) -> "Codes":
        if len(index) == self.shape[1]:
            return self
        renumbered = np.full(self.shape[1] + 1, len(index))
        renumbered[index] = np.arange(len(index))
        return Codes(renumbered[self.codes], len(index), self.values)

    def to_dense(self) -> Floats:
        values = np.zeros((self.shape[0], self.shape[1] + 1))
        values[np.arange(self.shape[0]), self.codes] = 1 if self.values is None else self.values
        return values[:, :-1]

    def to_sparse(self) -> Any:
        from scipy import sparse

        present = self.codes < self.shape[1]
        values = self._scaled(np.ones(self.shape[0]))[present]
        starts = np.concatenate([[0], np.cumsum(present)])
        return sparse.csr_array((values, self.codes[present], starts), self.shape)

    @classmethod
    def stack(cls, blocks: Sequence[Self]) -> "Codes":
        values = [block.values for block in blocks if block.values is not None]
        codes = np.concatenate([block.codes for block in blocks])
        return Codes(codes, blocks[0].shape[1], np.concatenate(values) if values else None)
