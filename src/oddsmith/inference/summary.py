"""A model's summary, as aligned text for a terminal and as HTML for a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from math import isnan

from oddsmith.inference.frames import Columns
from oddsmith.inference.likelihood import Statistics
from oddsmith.text import line_width, number, paragraphs, printable, ratio, text_width

_WIDTH = 100
_GAP = "  "


@dataclass(frozen=True, repr=False)
class Summary:
    """Header lines, a coefficient table, fit statistics and notes. Printing it gives the text.

    The first line of `header` names the event, and one states the penalty (see `penalty_line`).
    """

    header: Sequence[str]
    table: Columns
    statistics: Statistics | None = None
    notes: Sequence[str] = ()
    level: float = 0.95

    def __repr__(self) -> str:
        sections = self._sections()
        rows = [row for _, section in sections for row in section]
        titles = self._titles()
        widths = [max(map(text_width, cells)) for cells in zip(titles, *rows, strict=True)]
        # A name that is too long for its column gets a line of its own, so none is cut short.
        room = max(line_width(_WIDTH) - sum(widths[1:]) - len(_GAP) * (len(widths) - 1), 12)
        widths[0] = max(size for row in (titles, *rows) if (size := text_width(row[0])) <= room)
        rule = "-" * (sum(widths) + len(_GAP) * (len(widths) - 1))
        lines = paragraphs(self.header)
        for heading, section in sections:
            lines += ["", *paragraphs([heading]), _aligned(titles, widths), rule]
            lines += [_aligned(row, widths) for row in section]
        return "\n".join([*lines, "", *paragraphs(self._footer())]).rstrip()

    def __contains__(self, text: str) -> bool:
        return text in str(self)

    def _repr_html_(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            sides = ["left"] + ["right"] * (len(cells) - 1)
            inner = "".join(
                f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
                for side, cell in zip(sides, cells, strict=True)
            )
            return f"<tr>{inner}</tr>"

        def prose(lines: Sequence[str]) -> str:
            return f"<p>{'<br>'.join(escape(printable(line)) for line in lines)}</p>"

        tables = [
            f"{prose([heading]) if heading else ''}<table><thead>{row('th', self._titles())}"
            f"</thead><tbody>{''.join(row('td', cells) for cells in section)}</tbody></table>"
            for heading, section in self._sections()
        ]
        # The classes keep MathJax from reading names with dollar signs as formulas.
        body = prose(self.header) + "".join(tables) + prose(self._footer())
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

    @property
    def _has_errors(self) -> bool:
        return not all(value is None or isnan(value) for value in self.table["std_error"])

    def _titles(self) -> list[str]:
        if not self._has_errors:
            return ["term", "estimate", "odds ratio"]
        percent = f"{100 * self.level:g}%"
        return ["term", "estimate", "std error", "p-value", "odds ratio", f"{percent} low", "high"]

    def _sections(self) -> list[tuple[str, list[list[str]]]]:
        """The cells of each class's table, under its heading."""
        table, sections = self.table, dict[str, list[list[str]]]()
        names = ["estimate", "odds_ratio"]
        if self._has_errors:
            names[1:] = "std_error", "p_value", "odds_ratio", "odds_ratio_low", "odds_ratio_high"
        for row, term in enumerate(table["term"]):
            cells = [_FORMATS.get(name, ratio)(table[name][row]) for name in names]
            cells[0] = cells[0] or "not estimable"
            heading = f"Class {table['class'][row]}" if "class" in table else ""
            sections.setdefault(heading, []).append([printable(term), *cells])
        return list(sections.items())

    def _footer(self) -> list[str]:
        return [self.fit_line, *self.notes] if self.fit_line else list(self.notes)

    @property
    def fit_line(self) -> str:
        """The figures of the whole fit, if there are any."""
        if (figures := self.statistics) is None:
            return ""
        line = (
            f"Log-likelihood {_total(figures.log_likelihood)} "
            f"(null {_total(figures.null_log_likelihood)}), deviance {_total(figures.deviance)}"
        )
        if figures.aic is not None and figures.bic is not None:
            line += f", AIC {_total(figures.aic)}, BIC {_total(figures.bic)}"
        return line


def penalty_line(penalty: float | str, l1_ratio: float = 0.0) -> str:
    """A summary's statement of the penalty and its convention."""
    if isinstance(penalty, str):
        return (
            "Penalty: Firth's. The fit maximises log-likelihood + log det(X'WX) / 2, "
            "with no L1 or L2 penalty."
        )
    strength = f"{penalty:.4g}, l1_ratio {l1_ratio:g}" if penalty else "0 (maximum likelihood)"
    return (
        f"Penalty: {strength}. The fit minimises the weighted mean loss + penalty * "
        "sum(f * (l1_ratio * |coef| + (1 - l1_ratio) / 2 * coef**2)), with penalty factors f; "
        "the intercept is never penalised."
    )


def _p_value(value: float | None) -> str:
    if value is None or isnan(value):
        return ""
    return "<1e-300" if value < 1e-300 else f"{value:.1e}" if value < 1e-4 else f"{value:.4f}"


_FORMATS = {"estimate": number, "std_error": number, "p_value": _p_value}


def _total(value: float) -> str:
    return f"{value:.2f}" if 0.1 <= abs(value) < 1e10 else f"{value:.4g}"


def _aligned(cells: Sequence[str], widths: Sequence[int]) -> str:
    spare = widths[0] - text_width(cells[0])
    name = cells[0] + (" " * spare if spare >= 0 else "\n" + " " * widths[0])
    return _GAP.join([name, *map(str.rjust, cells[1:], widths[1:])]).rstrip()
