"""A deployed model as one SELECT, for DuckDB and SQLite."""

from collections.abc import Sequence
from math import log

from oddsmith.calibration import BaseRate, Correction, Isotonic, Platt, Temperature
from oddsmith.tables.design import Unseen, sql_name, sql_number, sql_scores, sql_text
from oddsmith.tables.scoring import Scorer

MAX_CLASSES = 200
_INPUT = "input"
_SCORE = "oddsmith_score"


def to_sql(scorer: Scorer, table: str | Sequence[str], unseen: Unseen = "empty") -> str:
    """Every column of `table`, with the probabilities, and the decision if there is a threshold.

    A score that is needed more than once is written once, as a column, which stays in the result:
    SQLite has no way to select all columns but one.
    """
    parts = table.split(".") if isinstance(table, str) else list(table)
    if not parts or not all(part.strip() and "\0" not in part for part in parts):
        raise ValueError(f"the table is {table!r}; give a name such as applications or risk.loans")
    source = f"{'.'.join(map(sql_name, parts))} AS {sql_name(_INPUT)}"
    scores = sql_scores(scorer.design, *scorer.parts, _INPUT, unseen)
    if not scorer.is_binary:
        return _multiclass(scorer, scores, source)
    if not scorer.corrections and scorer.threshold is None:
        return _select({"probability": _sigmoid(scores[0])}, source)
    probability = _corrected(scorer, sql_name(_SCORE))
    columns = {"probability": probability}
    if scorer.threshold is not None:
        no, yes = map(_literal, scorer.classes)
        reached = f"{probability} >= {sql_number(scorer.threshold)}"
        columns["prediction"] = f"CASE {reached} WHEN TRUE THEN {yes} WHEN FALSE THEN {no} END"
    return _select(columns, _nested(_select({_SCORE: scores[0]}, source)))


def _select(columns: dict[str, str], source: str) -> str:
    added = "".join(f",\n  {value} AS {sql_name(name)}" for name, value in columns.items())
    return f"SELECT *{added}\nFROM {source}"


def _nested(select: str) -> str:
    return f"(\n{select}\n) AS {sql_name('scored')}"


def _literal(label: object) -> str:
    return sql_text(label) if isinstance(label, str) else str(label).upper()


def _sigmoid(score: str) -> str:
    return f"1e0 / (1e0 + EXP(-{score}))"


def _clipped(value: str, low: float, high: float) -> str:
    least, most = sql_number(low), sql_number(high)
    ends = f"WHEN {value} < {least} THEN {least} WHEN {value} > {most} THEN {most}"
    return f"CASE {ends} ELSE {value} END"


def _corrected(scorer: Scorer, score: str) -> str:
    correction, base_rate = scorer.correction, scorer.base_rate
    if isinstance(correction, Platt):
        clipped = _clipped(score, correction.low_, correction.high_)
        score = (
            f"({sql_number(correction.intercept_)} + {sql_number(correction.slope_)} * {clipped})"
        )
    elif isinstance(correction, Temperature):
        clipped = _clipped(score, -correction.limit_, correction.limit_)
        score = f"({clipped} / {sql_number(correction.temperature_)})"
    no, yes = _factors(base_rate, 2)
    if not isinstance(correction, Isotonic):
        return _sigmoid(score if base_rate is None else f"({score} + {sql_number(log(yes / no))})")
    value = _interpolated(correction, f"({_sigmoid(score)})")
    if base_rate is None:
        return value
    weighted = f"{value} * {sql_number(yes)}"
    return f"{weighted} / ((1e0 - {value}) * {sql_number(no)} + {weighted})"


def _factors(base_rate: Correction | None, count: int) -> list[float]:
    return base_rate.factors_.tolist() if isinstance(base_rate, BaseRate) else [1.0] * count


def _interpolated(isotonic: Isotonic, value: str) -> str:
    knots, levels = isotonic.knots_.tolist(), isotonic.values_.tolist()
    branches = [f"WHEN {value} <= {sql_number(knots[0])} THEN {sql_number(levels[0])}"]
    for left, right, low, high in zip(knots, knots[1:], levels, levels[1:], strict=False):
        along = f"({value} - {sql_number(left)}) / {sql_number(right - left)}"
        rise = f" + {sql_number(high - low)} * ({along})" * (high > low)
        branches.append(f"WHEN {value} < {sql_number(right)} THEN {sql_number(low)}{rise}")
    branches.append(f"WHEN {value} IS NOT NULL THEN {sql_number(levels[-1])}")
    return "CASE " + "\n    ".join(branches) + " END"


def _multiclass(scorer: Scorer, scores: list[str], source: str) -> str:
    classes, correction = scorer.design.outcome.classes, scorer.correction
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"SQL serves up to {MAX_CLASSES} classes, and this model has {len(classes):,}; "
            "score it from its saved file"
        )
    names = [f"{_SCORE}_{position}" for position in range(len(classes))]
    select, columns = _select(dict(zip(names, scores, strict=True)), source), {}
    own = [sql_name(name) for name in names]
    if isinstance(correction, Temperature):
        select, top = _select({f"{_SCORE}_top": _greatest(own)}, _nested(select)), f"{_SCORE}_top"
        gaps = [_clipped(f"({name} - {sql_name(top)})", -correction.limit_, 0.0) for name in own]
        own = [f"{gap} / {sql_number(correction.temperature_)}" for gap in gaps]
    if scorer.base_rate is not None:
        factors = _factors(scorer.base_rate, len(classes))
        own = [f"({z} + {sql_number(log(f))})" for z, f in zip(own, factors, strict=True)]
    for label, score in zip(classes, own, strict=True):
        odds = " + ".join(f"EXP({other} - {score})" for other in own)
        columns[f"probability_{label}"] = f"1e0 / ({odds})"
    return _select(columns, _nested(select))


def _greatest(values: list[str]) -> str:
    """The two databases share no function for this."""
    branches = [
        f"WHEN {' AND '.join(f'{value} >= {later}' for later in values[at + 1 :])} THEN {value}"
        for at, value in enumerate(values[:-1])
    ]
    return f"CASE {' '.join(branches)} ELSE {values[-1]} END"
