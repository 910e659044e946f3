"""The arguments and options that several subcommands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option


def text(metavar: str, help: str, *names: str) -> Any:
    """An option whose value is described by a word."""
    return Option(*names, metavar=metavar, help=help, show_default=False)


Data = Annotated[
    str,
    Argument(
        metavar="DATA", help="CSV or TSV (gzipped too), Parquet or Excel; - is standard input."
    ),
]
Model = Annotated[str, Argument(metavar="MODEL", help="A file that `fit --out` wrote.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Report = Annotated[str | None, text("FILE", "Write a report, as one HTML page.")]
UnseenLevels = Annotated[
    Literal["empty", "reference", "commonest"],
    Option(
        help="Give a row with a level that training did not see no probability, or that level's."
    ),
]
Threshold = Annotated[float | None, text("T", "Decide for the event from this probability up.")]
CostFp = Annotated[float | None, text("A", "The cost of a false positive; sets the threshold.")]
CostFn = Annotated[float | None, text("B", "The cost of a false negative.")]
Separator = Annotated[str | None, text("CHAR", "The separator, or `tab`, if it is misread.")]
Encoding = Annotated[str | None, text("NAME", "The text encoding, such as cp1252.")]
Decimal = Annotated[str | None, text("MARK", "The decimal mark, a point or a comma.")]
DayFirst = Annotated[
    bool | None,
    Option("--day-first/--month-first", help="How to read 01/02/2024.", show_default=False),
]
Memory = Annotated[str | None, text("SIZE", "Read in batches to stay within this, such as 1GB.")]
Sheet = Annotated[str | None, text("NAME", "The sheet of a workbook.")]


def reading(
    separator: str | None,
    encoding: str | None,
    decimal: str | None,
    day_first: bool | None,
    sheet: str | None,
) -> dict[str, Any]:
    """The library's keyword arguments for reading a file."""
    return {
        "separator": "\t" if separator in ("tab", r"\t") else separator,
        "encoding": encoding,
        "decimal": decimal,
        "day_first": day_first,
        "sheet": sheet,
    }


def check_outputs(outputs: Iterable[str | None], data: str | None, *others: str) -> None:
    """Before the work starts, refuse outputs that are inputs, the same file, or in no folder."""
    from oddsmith.files import refuse_overwriting
    from oddsmith.tables.reading import matching_files

    inputs = [*others, *([] if data is None else matching_files(data))]
    paths = [Path(output).expanduser() for output in outputs if output is not None]
    for path in paths:
        refuse_overwriting(path, inputs)
        if path.is_dir() or not path.resolve().parent.is_dir():
            fault = "it is a folder" if path.is_dir() else "its folder does not exist"
            raise ValueError(f"cannot write {path}: {fault}; give a file in a folder that exists")
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError("two outputs are the same file; give each a name of its own")
