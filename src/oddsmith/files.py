"""Writing a file so that it is either whole or untouched, and never over an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import copymode
from tempfile import TemporaryDirectory


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` if the block succeeds."""
    target = Path(path).expanduser().resolve()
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
