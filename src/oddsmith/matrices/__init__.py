"""Products with the rows of a design, however they are stored. A block never sees labels."""

from oddsmith.matrices.block import Block
from oddsmith.matrices.codes import Codes
from oddsmith.matrices.dense import Dense
from oddsmith.matrices.joined import SideBySide, WithIntercept, with_intercept
from oddsmith.matrices.selected import Selected
from oddsmith.matrices.sparse import Sparse

__all__ = [
    "Block",
    "Codes",
    "Dense",
    "Selected",
    "SideBySide",
    "Sparse",
    "WithIntercept",
    "with_intercept",
]
