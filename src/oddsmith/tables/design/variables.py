"""What a design knows of each column that it reads."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.errors import listing
from oddsmith.tables.reading import Kind, Labels, Table, labels, numbers, quantities, suggestion

# Databases and data frames turn each of these pairs into another, so a pair accepts them all.
_TRUTHS = (("no", "yes"), ("false", "true"), ("0", "1"))
_LETTER_TRUTHS = (("f", "t"), ("F", "T"), ("n", "y"), ("N", "Y"))


@dataclass(frozen=True)
class Quantity:
    """A column of numbers or dates, with its range and mean in the training rows."""

    name: str
    kind: Kind
    low: float
    high: float
    mean: float

    @property
    def plausible(self) -> tuple[float, float]:
        """The training range, widened on each side by half its width."""
        margin = self.high / 2 - self.low / 2
        return self.low - margin, self.high + margin


@dataclass(frozen=True)
class Category:
    """A column of levels. The first is the reference, and `commonest` is a position."""

    name: str
    kind: Kind
    levels: tuple[str, ...]
    commonest: int

    @cached_property
    def keys(self) -> dict[str, int]:
        """The position of the level that each `level_key` stands for."""
        keys = {level_key(level): position for position, level in enumerate(self.levels)}
        for no, yes in _TRUTHS + _LETTER_TRUTHS:
            if keys.keys() == {no, yes}:
                others = {pair[i]: keys[(no, yes)[i]] for pair in _TRUTHS for i in (0, 1)}
                return keys | others
        return keys

    def position(self, level: str) -> int:
        """The position of a level that the caller names."""
        found = self.keys.get(level_key(level))
        if found is None:
            raise ValueError(
                f"column {self.name!r} has no level {level!r} in the rows used."
                f"{suggestion(level, self.levels)} Its levels are {listing(self.levels, 20)}."
            )
        return found

    def codes(self, column: Labels) -> Integers:
        """Each row's level: -1 where it is empty, and -2 where it is not one of the levels."""
        keys, present = self.keys, np.arange(len(column.texts))
        if len(present) > len(self.levels):
            present = np.flatnonzero(column.counts())
        positions = np.full(len(column.texts) + 1, -1)
        texts = column.texts.gather(present).to_list()
        exact = dict(zip(self.levels, range(len(self.levels)), strict=True))
        positions[present] = [
            exact[text] if text in exact else keys.get(level_key(text), -2) for text in texts
        ]
        return positions[column.codes]


def level_key(text: str) -> str:
    """What spellings of one level share. Case counts only in codes as short as Aa and aa."""
    plain = (text if text.isascii() else unicodedata.normalize("NFKC", text)).rstrip(".") or text
    lower = plain.lower()
    return lower if len(plain) > 2 or lower == "no" else plain


def meaning(text: str) -> str:
    """What a label shares with any other that could be the same, as Y does with yes."""
    lower = text.lower()
    return next((_TRUTHS[0][p.index(lower)] for p in _TRUTHS + _LETTER_TRUTHS if lower in p), lower)


def read_levels(table: Table, name: str, kind: Kind) -> Labels:
    """A column as labels. Those of numbers are spelled one way, so that 1 and 1.0 agree."""
    return Labels.of_numbers(numbers(table, name)) if kind == "number" else labels(table, name)


def learn_category(
    name: str, kind: Kind, weights: Mapping[str, float], order: Sequence[str] = ()
) -> tuple[Category, list[str]]:
    """The levels among some weighted texts, in `order` if there is one, and notes on them."""
    ranked = sorted(sorted(weights, reverse=True), key=weights.__getitem__, reverse=True)
    keys = list(map(level_key, ranked))
    groups = _sharing(ranked, keys)
    totals = dict(weights)
    for commonest, *others in groups:
        totals[commonest] += sum(map(totals.pop, others))
    merged = list(map("/".join, groups))
    if order:
        ranks = {text: rank for rank, text in enumerate(order)}
        levels = sorted(totals, key=ranks.__getitem__)
    elif kind == "number":
        levels = sorted(totals, key=float)
    elif merged or set(keys) in [set(pair) for pair in _TRUTHS]:
        # Which spelling happens to be commonest must not choose the reference.
        levels = sorted(totals, key=lambda level: (level.lower(), level))
    else:
        levels = sorted(totals)
    notes = []
    if merged:
        notes.append(
            f"In column {name!r}, levels that differ only by case or by a final stop were "
            f"merged: {listing(merged)}."
        )
    if apart := list(map("/".join, _sharing(levels, list(map(str.lower, levels))))):
        notes.append(
            f"In column {name!r}, short codes that differ only by case were kept apart, as case "
            f"can carry meaning: {listing(apart)}. If they are the same, spell them alike."
        )
    return Category(
        name, kind, tuple(levels), levels.index(max(levels, key=totals.__getitem__))
    ), notes


def _sharing(texts: list[str], keys: list[str]) -> list[list[str]]:
    """The groups of two or more texts that have the same key."""
    counts, groups = Counter(keys), defaultdict(list)
    for text, key in zip(texts, keys, strict=True):
        if counts[key] > 1:
            groups[key].append(text)
    return list(groups.values())


def readable(table: Table, name: str, kind: Kind) -> Floats:
    """A column of numbers or dates, with NaN where it is empty. Any other cell is an error."""
    values = quantities(table, name, kind)
    stray = np.isinf(values)
    if stray.any():
        count = int(stray.sum())
        wanted = "a date" if kind == "date" else "a finite number"
        like = "written like the rest of the column" if np.isfinite(values).any() else "alone"
        raise ValueError(
            f"{table.cell(int(stray.argmax()), name)}, which is not {wanted} {like}"
            f"{f' ({count:,} such cells in all)' * (count > 1)}; correct or "
            "empty it, or list the column in categorical or exclude"
        )
    return values
