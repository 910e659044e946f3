"""A formula's terms. Formulaic gives the syntax tree, and the expansion here has limits."""

import ast
import keyword
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from oddsmith.tables.design.factors import Factor, read_factor
from oddsmith.tables.reading import find_name

MAX_CHARACTERS = 100_000
MAX_NESTING = 20
MAX_TERMS = 10_000
MAX_ORDER = 6

Factors = tuple[Factor, ...]
_Terms = dict[frozenset[Factor], Factors]

_RESERVED = "|".join(sorted(set(keyword.kwlist) - {"in", "True", "False", "None"}))
_PIECE = re.compile(rf"""("[^"]*"|'[^']*')|`([^`]*)`|(?<![\w.])({_RESERVED})(?![\w.])|\^""")
_STAND_IN = re.compile(r"_quoted(\d+)_")


@dataclass(frozen=True)
class Formula:
    """An expanded formula.

    `named` holds the columns that it spells out, as a dot does not. `categories` holds each use
    of C(), which applies to its column throughout.
    """

    target: Factor
    terms: list[Factors]
    intercept: bool = True
    offsets: Factors = ()
    named: frozenset[str] = frozenset()
    event: str | None = None
    categories: Factors = ()


def parse_formula(text: str, names: Collection[str], reserved: Collection[str]) -> Formula:
    """Expand a formula over the columns `names`. A dot stands for those not `reserved`."""
    depths = accumulate((mark in "([{") - (mark in ")]}") for mark in _PIECE.sub("", text))
    if len(text) > MAX_CHARACTERS or max(depths, default=0) > MAX_NESTING:
        raise ValueError(
            f"the formula is over the limit of {MAX_CHARACTERS:,} characters or {MAX_NESTING} "
            "nested brackets; use . for all other columns, or compute a column in the table"
        )
    try:
        return _Expansion(names, reserved).formula(text)
    except (RecursionError, MemoryError):
        raise ValueError("the formula nests too deeply; compute a column in the table") from None


class _Expansion:
    def __init__(self, names: Collection[str], reserved: Collection[str]) -> None:
        self.names = names
        self.reserved = set(reserved)
        self.quoted: list[str] = []
        self.named: set[str] = set()
        self.categories: list[Factor] = []
        self.intercept = True
        self.work = 0

    def formula(self, text: str) -> Formula:
        left, right = self._sides(text)
        target, event = self._target(left)
        self.reserved.update(target.columns)
        terms = list(self._expand(right).values())
        offsets = [term for term in terms if any(factor.basis == "offset" for factor in term)]
        if any(len(term) > 1 for term in offsets):
            raise ValueError("an offset cannot be part of an interaction; add it with +")
        offset_factors = tuple(term[0] for term in offsets)
        return Formula(
            target,
            [term for term in terms if term not in offsets],
            self.intercept,
            offset_factors,
            frozenset(self.named),
            event,
            tuple(self.categories),
        )

    def _sides(self, text: str) -> list[Any]:
        from formulaic.errors import FormulaParsingError
        from formulaic.parser import DefaultFormulaParser

        parser = DefaultFormulaParser(include_intercept=False)
        try:
            tree: Any = parser.get_ast(_PIECE.sub(self._plain, text))
        except (FormulaParsingError, SyntaxError) as error:
            reason = self._restored(str(error).splitlines()[0])
            raise ValueError(
                f"cannot read the formula {text[:200]!r}: {reason} (quote a name that has "
                "spaces or signs with backticks, as in `my column`)"
            ) from None
        if _symbol(tree) != "~" or len(tree.args) != 2 or _symbol(tree.args[0]):
            raise ValueError(
                f'the formula {text[:200]!r} needs one outcome left of ~, as in "y ~ a + b"'
            )
        return list(tree.args)

    def _plain(self, piece: re.Match[str]) -> str:
        """Spell a piece so that Python can parse it, and so that ^ binds as a power does."""
        if piece[1]:
            return piece[1]
        if piece[0] == "^":
            return "**"
        self.quoted.append(piece[3] or piece[2])
        return f"_quoted{len(self.quoted) - 1}_"

    def _restored(self, text: str, quote: str = "`") -> str:
        def name(found: re.Match[str]) -> str:
            known = int(found[1]) < len(self.quoted)
            return f"{quote}{self.quoted[int(found[1])]}{quote}" if known else found[0]

        return _STAND_IN.sub(name, text)

    def _column(self, identifier: str) -> str:
        name = find_name(self._restored(identifier, ""), self.names)
        self.named.add(name)
        return name

    def _target(self, token: Any) -> tuple[Factor, str | None]:
        if token.kind.value == "python":
            match ast.parse(token.token.strip(), mode="eval").body:
                case ast.Call(
                    ast.Name("I"), [ast.Compare(left, [ast.Eq()], [ast.Constant(str() as event)])]
                ):
                    return Factor.of_column(self._column(ast.unparse(left))), event
        factor = self._factor(token)
        if factor.basis not in ("column", "levels", "value"):
            raise ValueError(f"{factor.label} cannot be the outcome; name a column left of ~")
        return factor, None

    def _factor(self, token: Any) -> Factor:
        text: str = token.token
        if token.kind.value != "python":
            if token.kind.value == "value" and text[0] not in "\"'":
                raise ValueError(
                    f"the number {text} cannot be a term; put arithmetic inside I(), and a "
                    "column's name between backticks"
                )
            return Factor.of_column(self._column(text.strip("\"'")))
        node = ast.parse(text.strip(), mode="eval").body
        factor = read_factor(node, self._restored(text), self._column)
        if factor.basis == "levels":
            self.categories.append(factor)
        if text.startswith("Q(") and factor.expression[0] == "column":
            return Factor.of_column(factor.expression[1])
        if factor.basis == "value" and not isinstance(node, ast.Call):
            return replace(factor, label=f"I({factor.label})")
        return factor

    def _expand(self, node: Any) -> _Terms:
        # A long sum leans left, so it is walked with a loop.
        steps = []
        while _symbol(node) in ("+", "-"):
            steps.append((_symbol(node), node.args[-1]))
            node = node.args[0] if len(node.args) == 2 else None
        if node is not None:
            steps.append(("+", node))
        terms: _Terms = {}
        for sign, part in reversed(steps):
            if not _symbol(part) and part.token == "1":
                self.intercept = sign == "+"
                continue
            found = self._expand(part) if _symbol(part) in ("+", "-") else self._product(part)
            for key, factors in found.items():
                if sign == "+":
                    terms.setdefault(key, factors)
                else:
                    terms.pop(key, None)
        return terms

    def _product(self, node: Any) -> _Terms:
        symbol = _symbol(node)
        if not symbol:
            return _distinct([(self._factor(node),)])
        if symbol == ".":
            return _distinct((Factor.of_column(n),) for n in self.names if n not in self.reserved)
        if symbol not in (":", "*", "/", "in", "**"):
            raise ValueError(f"a formula cannot use {symbol} here; join terms with + - * : / or **")
        if symbol == "**":
            return self._power(self._expand(node.args[0]), node.args[1])
        left, right = (self._expand(side) for side in node.args)
        if not left or not right:
            raise ValueError(
                f"one side of {symbol} in the formula has no term; name a column there"
            )
        if symbol in ("/", "in"):
            outer, inner = (left, right) if symbol == "/" else (right, left)
            whole = _distinct([tuple(dict.fromkeys(f for term in outer.values() for f in term))])
            return _union(outer, self._crossed(whole, inner))
        crossed = self._crossed(left, right)
        return crossed if symbol == ":" else _union(left, right, crossed)

    def _power(self, base: _Terms, exponent: Any) -> _Terms:
        order = "" if _symbol(exponent) else exponent.token
        if order not in [str(count) for count in range(1, MAX_ORDER + 1)]:
            raise ValueError(f"the power in (a + b)**2 is a whole number, at most {MAX_ORDER}")
        if len(base) == 1:
            label = ":".join(factor.label for factor in next(iter(base.values())))
            raise ValueError(f"{label}**{order} is just {label}; write I({label}**{order})")
        terms = base
        for _ in range(int(order) - 1):
            terms = _union(terms, self._crossed(terms, base))
        return terms

    def _crossed(self, left: _Terms, right: _Terms) -> _Terms:
        self.work += len(left) * len(right)
        if self.work <= 10 * MAX_TERMS:
            pairs = (a + b for a in left.values() for b in right.values())
            terms = _distinct(tuple(dict.fromkeys(pair)) for pair in pairs)
            if len(terms) <= MAX_TERMS and all(len(term) <= MAX_ORDER for term in terms):
                return terms
        raise ValueError(
            f"the formula expands past the limit of {MAX_TERMS:,} interactions, each of at most "
            f"{MAX_ORDER} factors; cross fewer columns"
        )


def _symbol(node: Any) -> str:
    return str(node.operator.symbol) if hasattr(node, "operator") else ""


def _distinct(terms: Iterable[Factors]) -> _Terms:
    found: _Terms = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
    return found


def _union(*groups: _Terms) -> _Terms:
    return _distinct(term for group in groups for term in group.values())
