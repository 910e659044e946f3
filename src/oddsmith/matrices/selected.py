"""Some rows of a block, gathered only when they are used."""

from collections.abc import Sequence
from typing import Any, Self

from oddsmith.arrays import Floats, Integers
from oddsmith.matrices.block import Block


class Selected(Block):
    """The rows `index` of `block`, without a copy of them all at once."""

    def __init__(self, block: Block, index: Integers) -> None:
        self.block = block
        self.index = index
        self.shape = (len(index), block.shape[1])

    @property
    def entries(self) -> int:
        return self.block.entries * self.shape[0] // self.block.shape[0]

    def loaded(self) -> Block:
        return self.block.rows(self.index).loaded()

    def rounded(self, keep: bool = False) -> Block:
        return self.block.rows(self.index).rounded()

    def matmul(self, coefficients: Floats) -> Floats:
        return self.loaded().matmul(coefficients)

    def rmatmul(self, values: Floats) -> Floats:
        return self.loaded().rmatmul(values)

    def gram(self, weights: Floats) -> Floats:
        return self.loaded().gram(weights)

    def gram_diagonal(self, weights: Floats) -> Floats:
        return self.loaded().gram_diagonal(weights)

    def rows(self, index: Integers | slice) -> Block:
        if isinstance(index, slice):
            return Selected(self.block, self.index[index])
        return self.block.rows(self.index[index])

    def columns(self, index: Integers) -> Block:
        return self.block.columns(index).rows(self.index)

    def to_dense(self) -> Floats:
        return self.loaded().to_dense()

    def to_sparse(self) -> Any:
        return self.loaded().to_sparse()

    @classmethod
    def stack(cls, blocks: Sequence[Self]) -> Block:
        gathered = [block.loaded() for block in blocks]
        return type(gathered[0]).stack(gathered)

    def shifted(self, centers: Floats) -> "Selected":
        return Selected(self.block.shifted(centers), self.index)
