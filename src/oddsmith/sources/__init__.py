"""Where rows live, and how a function is summed over them."""

from oddsmith.sources.batch import Batch
from oddsmith.sources.parts import MemoryParts, Parts, add
from oddsmith.sources.source import Source

__all__ = ["Batch", "MemoryParts", "Parts", "Source", "add"]
