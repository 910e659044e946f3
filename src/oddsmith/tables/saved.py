"""The model file: versioned JSON, with no training rows and no code."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from oddsmith import __version__
from oddsmith.arrays import Floats
from oddsmith.files import replacing
from oddsmith.inference import Columns, Estimates, Statistics
from oddsmith.inference.estimates import with_odds_ratios
from oddsmith.tables.classes import class_values
from oddsmith.tables.design import Design, design_from_data, design_to_data
from oddsmith.tables.design.saving import field, finite, require, texts
from oddsmith.tables.reading import matching_files
from oddsmith.tables.record import Facts, Record
from oddsmith.tables.scoring import Scorer

FORMAT = "oddsmith-model"
VERSION = 1
MAX_BYTES = 1 << 30
COVARIANCE_LIMIT = 500
"""The most coefficients whose covariance is saved, as it grows with their square."""

_FIGURES = ("std_error", "statistic", "p_value", "conf_low", "conf_high")
_UNBOUNDED = {"inf": np.inf, "-inf": -np.inf, None: np.nan}


def save(path: str | os.PathLike[str], scorer: Scorer, facts: Facts, record: Record) -> None:
    """Write a model file, whole or not at all."""
    estimates, correction, base_rate = record.estimates, scorer.correction, scorer.base_rate
    factor = estimates.factor if scorer.coefficients.size <= COVARIANCE_LIMIT else None
    data = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"oddsmith {__version__}",
        "fit": asdict(facts),
        "design": design_to_data(scorer.design),
        "terms": list(estimates.terms),
        "coefficients": scorer.coefficients.tolist(),
        "shares": scorer.shares.tolist(),
        "correction": None if correction is None else correction.to_dict(),
        "base_rate": None if base_rate is None else base_rate.to_dict(),
        "threshold": scorer.threshold,
        "header": record.header,
        "notes": record.notes,
        "statistics": record.statistics._asdict(),
        "level": record.level,
        "table": {name: _plain(record.table[name]) for name in _FIGURES},
        "redundant": [int(column) for column in estimates.redundant],
        "centers": estimates.centers.tolist(),
        "covariance_factor": None if factor is None else factor.tolist(),
    }
    # One line for each field keeps the file readable, and lets the fast encoder write it.
    lines = [f' "{key}": {json.dumps(value, allow_nan=False)}' for key, value in data.items()]
    with replacing(path) as draft:
        draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def _plain(values: Floats) -> list[float | str | None]:
    return [None if v != v else str(v) if abs(v) == np.inf else v for v in values.tolist()]


def read(path: str | os.PathLike[str]) -> tuple[Scorer, Facts, Record]:
    """What `save` wrote. Any other file raises ValueError."""
    data = _parsed(path)
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ValueError(f"{path} is not an oddsmith model; give a file that a fit saved")
    try:
        version = field(data, "version", int)
        require(version >= 1, f"its version is {version}")
        if version <= VERSION:
            scorer = _scorer(data, design_from_data(data.get("design")))
            return scorer, _facts(field(data, "fit", dict)), _record(data, scorer)
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from None
    raise ValueError(
        f"{path} is a version {version} model, from a newer oddsmith; this one ({__version__}) "
        f"reads up to version {VERSION}, so upgrade it"
    )


def _parsed(path: str | os.PathLike[str]) -> object:
    file = Path(path).expanduser()
    if not file.exists():
        matching_files(path)
    with file.open("rb") as stream:
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_BYTES >> 30} GB for a model file")
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        if FORMAT.encode() not in content[:200] and len(content) > 40:
            return None
        raise ValueError(
            f"{path} is cut short or damaged, and is not valid JSON ({error}); copy or save the "
            "model again"
        ) from None


def _array(data: dict[str, Any], key: str, shape: tuple[int, ...], gaps: bool = False) -> Floats:
    values = field(data, key, list)
    require(len(values) == shape[0], f"{key!r} should have {shape[0]:,} entries")
    if len(shape) == 2:
        require(
            all(type(row) is list and len(row) == shape[1] for row in values), f"{key!r} is ragged"
        )
        values = [value for row in values for value in row]
    found = [_UNBOUNDED[v] if gaps and v in (None, "inf", "-inf") else finite(v) for v in values]
    return np.array(found, dtype=np.float64).reshape(shape)


def _scorer(data: dict[str, Any], design: Design) -> Scorer:
    terms = ("Intercept",) * design.intercept + tuple(design.columns)
    require(texts(data, "terms") == terms and terms, "its terms are not those of its design")
    count = len(design.outcome.classes)
    shape = (count, len(terms)) if design.outcome.event is None else (len(terms),)
    scorer = Scorer(
        design,
        _array(data, "coefficients", shape),
        _array(data, "shares", (count,)),
        _correction(data, "correction", ("platt", "isotonic", "temperature")[2 * (count > 2) :]),
        _correction(data, "base_rate", ("base_rate",)),
    )
    if scorer.base_rate is not None:
        _array(data["base_rate"], "factors", (count,))
    require("threshold" in data, "it lacks 'threshold'")
    return scorer.with_threshold(data["threshold"])


def _correction(data: dict[str, Any], key: str, kinds: tuple[str, ...]) -> Any:
    require(key in data, f"it lacks {key!r}")
    if data[key] is None:
        return None
    from oddsmith.calibration import from_dict

    require(field(data[key], "kind", str) in kinds, f"{key!r} is of a kind that does not apply")
    return from_dict(data[key])


def _facts(data: dict[str, Any]) -> Facts:
    cells = field(data, "empty_cells", dict)
    return Facts(
        field(data, "rows_used", int),
        field(data, "rows_dropped", int),
        "firth" if data.get("penalty") == "firth" else finite(data.get("penalty")),
        finite(data.get("l1_ratio")),
        {name: field(cells, name, int) for name in cells},
    )


def _record(data: dict[str, Any], scorer: Scorer) -> Record:
    terms, size = list(texts(data, "terms")), scorer.coefficients.size
    redundant = field(data, "redundant", list)
    require(all(type(c) is int and 0 <= c < len(terms) for c in redundant), "'redundant' is wrong")
    factor = None
    if data.get("covariance_factor") is not None:
        rows = field(data, "covariance_factor", list)
        width = len(rows[0]) if rows and type(rows[0]) is list else 0
        factor = _array(data, "covariance_factor", (size, width))
    centers, classes = _array(data, "centers", (len(terms),)), class_values(scorer.design.outcome)
    estimates = Estimates(terms, classes, scorer.coefficients, redundant, centers, factor)
    table = _table(field(data, "table", dict), estimates)
    statistics = _statistics(field(data, "statistics", dict))
    header, notes = list(texts(data, "header")), list(texts(data, "notes"))
    return Record(header, notes, table, estimates, statistics, finite(data.get("level")))


def _table(data: dict[str, Any], estimates: Estimates) -> Columns:
    shape = estimates.values.shape
    figures = {name: _array(data, name, shape, gaps=True) for name in _FIGURES}
    return with_odds_ratios(estimates.table() | figures)


def _statistics(data: dict[str, Any]) -> Statistics:
    def optional(key: str) -> float | None:
        return None if data.get(key) is None else finite(data[key])

    return Statistics(
        finite(data.get("n_observations")),
        field(data, "weighting", str),
        None if data.get("n_parameters") is None else field(data, "n_parameters", int),
        finite(data.get("log_likelihood")),
        finite(data.get("null_log_likelihood")),
        finite(data.get("deviance")),
        finite(data.get("null_deviance")),
        optional("aic"),
        optional("bic"),
    )
