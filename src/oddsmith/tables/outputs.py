"""Checks on a file that is about to be written, made before the work that fills it."""

import os
from collections.abc import Iterable
from pathlib import Path


def refuse_overwriting(output: str | os.PathLike[str], inputs: Iterable[str | Path]) -> None:
    """Refuse an output that is one of the inputs, under any name or link."""
    target = Path(output).expanduser()
    if not target.exists():
        return
    for source in inputs:
        path = Path("/dev/stdin" if source == "-" else source)
        if path.exists() and path.samefile(target):
            name = "that is redirected here" if source == "-" else source
            raise ValueError(
                f"writing {output} would overwrite the input {name}; give another name"
            )
