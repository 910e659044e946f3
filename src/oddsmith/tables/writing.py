"""A table's own cells with the model's columns added, and their way into a file."""

import gzip
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, cast

import numpy as np
import polars as pl

from oddsmith.errors import listing
from oddsmith.files import replacing
from oddsmith.tables.design import Unseen
from oddsmith.tables.predicting import Account
from oddsmith.tables.reading import Table
from oddsmith.tables.scoring import Scorer, account

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\uff1d", "\uff0b", "\uff0d", "\uff20")
_UNWRITTEN = (".xlsx", ".xls", ".xlsm", ".ods", ".json", ".feather", ".arrow")
_WRITTEN_ROWS = 100_000


class ScoredTables:
    """Scores one table after another as it is iterated, and keeps account of the problems."""

    def __init__(
        self, scorer: Scorer, tables: Iterable[Table], unseen: Unseen = "empty", prefix: str = ""
    ) -> None:
        self._scorer, self._tables, self._unseen = scorer, tables, unseen
        classes = scorer.design.outcome.classes
        names = ["probability"] if scorer.is_binary else [f"probability_{c}" for c in classes]
        self._names = [inert(prefix + name) for name in (*names, "prediction")]
        labels = classes if scorer.design.outcome.category.levels else ("0", "1")
        are_numbers = type(scorer.classes[0]) in (int, float)
        self._labels = pl.Series([*(scorer.classes if are_numbers else map(inert, labels)), None])
        self._account = Account([], [], 0, 0)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        scorer = self._scorer
        for table in self._tables:
            if taken := [name for name in self._names if name in table.names]:
                raise ValueError(
                    f"the table already has {listing(taken)}, which scoring adds; rename it, or "
                    "give the new columns a prefix, as with --prefix new_"
                )
            scored = scorer.score(table, self._unseen)
            probabilities = scorer.probabilities(scored.scores)
            decisions = scorer.decisions(probabilities)
            self._account = self._account.merge(Account.of(table, scored))
            added = [pl.Series(part, nan_to_null=True) for part in np.atleast_2d(probabilities.T)]
            added.append(self._labels.gather(decisions))
            yield table.cells.hstack(list(map(pl.Series.alias, added, self._names)))

    def account(self) -> list[str]:
        """Sentences on the tables so far."""
        problems, notes, unscored, total = self._account
        return [*notes, *account(problems, unscored, total)]


def inert(text: str) -> str:
    """The text in a form that no spreadsheet opens as a formula."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def write_tables(frames: Iterable[pl.DataFrame], path: str | None) -> None:
    """Write frames as one table, in the format that the name asks for, or to standard output."""
    if path is None:
        _write_delimited(frames, sys.stdout.buffer, ",")
        return
    name = path.lower()
    if name.endswith(_UNWRITTEN):
        raise ValueError(f"cannot write {path}; name a .csv, .tsv, .csv.gz or .parquet file")
    separator = "\t" if name.removesuffix(".gz").endswith((".tsv", ".tab")) else ","
    with replacing(path) as draft:
        if name.endswith((".parquet", ".pq")):
            _write_parquet(frames, draft)
            return
        with gzip.open(draft, "wb", 3) if name.endswith(".gz") else draft.open("wb") as stream:
            _write_delimited(frames, cast("IO[bytes]", stream), separator)


def _write_parquet(frames: Iterable[pl.DataFrame], draft: Path) -> None:
    """Several frames go through files beside the draft, so that few are ever in memory."""
    parts = []
    for number, frame in enumerate(frames):
        parts.append(draft.with_name(f"{number}-{draft.name}"))
        frame.write_parquet(parts[-1])
    if len(parts) == 1:
        parts[0].replace(draft)
        return
    scans = [pl.scan_parquet(part, glob=False) for part in parts]
    pl.concat(scans, how="vertical_relaxed", parallel=False).sink_parquet(draft)


def _write_delimited(frames: Iterable[pl.DataFrame], stream: IO[bytes], separator: str) -> None:
    header = True
    for frame in frames:
        flat = frame.with_columns(_as_text(column) for column in frame if _is_unwritable(column))
        for start in range(0, max(len(flat), 1), _WRITTEN_ROWS):
            part = flat.slice(start, _WRITTEN_ROWS)
            stream.write(part.write_csv(include_header=header, separator=separator).encode())
            header = False


def _is_unwritable(column: pl.Series) -> bool:
    return column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object)


def _as_text(column: pl.Series) -> pl.Series:
    texts = [None if cell is None else inert(str(cell)) for cell in column.to_list()]
    return pl.Series(column.name, texts, pl.String)
