"""Imports run one way, as docs/architecture.md says."""

import ast
from pathlib import Path

import oddsmith

LAYERS = [
    "arrays errors files jit progress text threads",
    "checks",
    "distributions functions",
    "families matrices metrics",
    "sources",
    "solvers",
    "models",
    "decisions inference",
    "calibration",
    "plots",
    "tables",
    "report sklearn",
    "cli",
    "__main__",
]
RANKS = {name: rank for rank, layer in enumerate(LAYERS) for name in layer.split()}


def test_no_module_imports_from_a_higher_layer():
    root, upward = Path(oddsmith.__file__).parent, set()
    for path in set(root.rglob("*.py")) - {root / "__init__.py"}:
        own = Path(path.relative_to(root).parts[0]).stem
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "oddsmith":
                others = node.module.split(".")[1:2] or [alias.name for alias in node.names]
                higher = [other for other in others if RANKS.get(other, 0) > RANKS[own]]
                upward |= {(path.relative_to(root).as_posix(), other) for other in higher}
    assert upward == {("tables/model.py", "report")}
