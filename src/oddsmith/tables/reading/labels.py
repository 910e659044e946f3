"""A column as text: one code for each row, and the distinct texts."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from oddsmith.arrays import Floats, Integers
from oddsmith.tables.reading.table import Table, parsed_once

# "NA" counts in capitals only, since "Na" and "na" are codes too. "None" is a common level.
MISSING_EXACTLY = "NA"
MISSING_WORDS = ("", "n/a", "#n/a", "nan", "null", "<na>")


@dataclass(frozen=True)
class Labels:
    """Row i holds `texts[codes[i]]`, or nothing where the code is -1.

    The texts are trimmed, so they can repeat, and a subset of rows need not use them all.
    """

    codes: Integers
    texts: pl.Series
    ordered: bool = False

    def take(self, rows: Integers | slice, /) -> "Labels":
        return replace(self, codes=self.codes[rows])

    def counts(self, weights: Floats | None = None) -> Floats:
        """The rows, or their weight, for each text."""
        totals = np.bincount(self.codes + 1, weights, len(self.texts) + 1)
        return totals[1:].astype(np.float64)

    def spread(self, values: Floats) -> Floats:
        """One value for each text as one for each row, with NaN in empty rows."""
        return np.append(values, np.nan)[self.codes]

    @classmethod
    def of_numbers(cls, values: Floats) -> "Labels":
        """Numbers as labels, in their own order."""
        distinct = np.sort(pl.Series(values).drop_nans().unique().to_numpy())
        if len(distinct) == 2:  # The usual target, for which a search is several times slower.
            codes = (values > distinct[0]).astype(np.intp)
        else:
            codes = np.searchsorted(distinct, values)
        codes[np.isnan(values)] = -1
        return cls(codes, pl.Series([number_text(v) for v in distinct.tolist()], dtype=pl.String))


def number_text(value: float) -> str:
    """A number as a level: 2.0 is "2"."""
    return str(int(value)) if value.is_integer() and abs(value) < 1e18 else repr(value)


def _coded(cells: pl.Series) -> tuple[Integers, pl.Series]:
    """Each cell's position among the distinct texts, or -1, and those texts."""

    def stored(column: pl.Series) -> Integers:
        return column.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()

    if isinstance(cells.dtype, pl.Enum):
        return stored(cells), cells.dtype.categories
    if not isinstance(cells.dtype, pl.Categorical):
        texts = cells.unique().drop_nulls().cast(pl.String)
        return stored(cells.cast(pl.String).cast(pl.Enum(texts))), texts
    # Stored numbers are shared with other columns, so a row that holds each one gives its text.
    codes = stored(cells)
    holders = np.full(codes.max(initial=0) + 2, -1)
    holders[codes] = np.arange(len(codes))
    used = holders[:-1] >= 0
    positions = np.append(used.cumsum() - 1, -1)
    return positions[codes], cells.gather(holders[:-1][used]).cast(pl.String)


@parsed_once
def labels(table: Table, name: str) -> Labels:
    """Read a column as text, without stray spaces, and with `NA` and its like as empty."""
    cells = table.cells[name]
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        raise ValueError(
            f"column {name!r} holds {cells.dtype} values; turn it into numbers, dates or text, "
            "or leave it out"
        )
    if cells.dtype.is_float():
        return Labels.of_numbers(cells.cast(pl.Float64).to_numpy())
    codes, distinct = _coded(cells)
    texts = distinct.str.normalize("NFC").str.replace_all("[\u00a0\u202f]", " ")
    texts = texts.str.strip_chars(" \t\r\n\0\u3000\u200b\ufeff")
    present = ~(texts.str.to_lowercase().is_in(MISSING_WORDS) | (texts == MISSING_EXACTLY))
    if not present.all():
        kept = present.to_numpy()
        codes = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)[codes]
    return Labels(codes, texts.filter(present), isinstance(cells.dtype, pl.Enum))
