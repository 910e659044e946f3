"""From a subject to the finished file."""

import os
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from oddsmith import __version__, progress
from oddsmith.calibration import assess, reliability_table
from oddsmith.files import refuse_overwriting, replacing
from oddsmith.plots.style import shorten
from oddsmith.report import account, tables, words
from oddsmith.report.concerns import concerns
from oddsmith.report.effects import effects
from oddsmith.report.figures import figures
from oddsmith.report.slider import slider_data
from oddsmith.report.subject import Subject
from oddsmith.tables.design import Unseen
from oddsmith.tables.reading import matching_files
from oddsmith.tables.record import render

_MOST_NOTES = 40


def write_report(
    path: str | os.PathLike[str],
    subject: Subject,
    new: Any,
    title: str | None,
    unseen: Unseen,
    reading: dict[str, Any],
) -> None:
    """Judge the subject, and write its page whole or not at all. See `TableModel.report`."""
    inputs = matching_files(new) if isinstance(new, str | os.PathLike) else []
    refuse_overwriting(path, [*inputs, *(subject.fitted.rows.files if subject.fitted else ())])
    environment = Environment(
        loader=PackageLoader("oddsmith.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(decimal=words.decimal, percent=words.percent)
    with replacing(path) as draft, progress.watching("Writing the report"):
        heading = shorten(title or f"A model of {subject.event}", 200)
        contents = _contents(subject.judged(new, unseen, reading))
        page = environment.get_template("report.html").render(contents, title=heading)
        draft.write_text(page, encoding="utf-8")


def _contents(subject: Subject) -> dict[str, Any]:
    found, rows, ratios = subject.evaluation, subject.predictions, effects(subject)
    contents: dict[str, Any] = dict.fromkeys(("calibration", "bins", "classes", "slider"))
    if found is not None and rows is not None:
        table = reliability_table(*rows.arguments, classes=rows.classes)
        contents["bins"] = tables.reliability_grid(table)
        contents["slider"] = slider_data(subject, rows, found.threshold)
        if not rows.is_binary:
            contents["classes"] = tables.class_grids(subject, found, rows)
        elif rows.totals.all():
            contents["calibration"] = assess(*rows.arguments)
    return contents | {
        "subject": subject,
        "version": __version__,
        "opening": account.opening(subject),
        "tiles": found and account.tiles(found),
        "concerns": concerns(subject, contents["calibration"]),
        "effects": ratios,
        "plots": figures(subject, ratios.curves),
        "figures": found and tables.figures_table(found),
        "terms": tables.terms_grid(subject),
        "coefficients": tables.coefficients_grid(subject),
        "methods": _methods(subject),
    }


def _methods(subject: Subject) -> list[str]:
    summary, validation = render(subject.record, subject.scorer), subject.validation
    # The summary's first note can be on its own table, which is cut otherwise than this one.
    notes = [note for note in summary.notes if "the coefficient table has them all" not in note]
    lines = [*summary.header, summary.fit_line, *notes[:_MOST_NOTES]]
    if validation is not None:
        lines += [*validation.header[1:], *validation.notes]
    return [shorten(line, 800) for line in lines]
