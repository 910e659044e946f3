"""Writing a file so that it is either whole or untouched."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import copymode
from tempfile import TemporaryDirectory


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` if the block succeeds."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist; create it first")
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot write {path}: it is not a regular file; give a file's name")
    with TemporaryDirectory(dir=target.parent, prefix=".oddsmith-") as folder:
        draft = Path(folder, target.name)
        yield draft
        if target.exists():
            copymode(target, draft)
        draft.replace(target)
