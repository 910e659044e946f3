"""The `oddsmith` command. Each subcommand has a file, and imports the library only when it runs."""

import gc
from typing import Annotated

import typer

from oddsmith import __version__
from oddsmith.cli import evaluate, export, fit, predict
from oddsmith.cli.console import guarded

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (fit.fit, predict.predict, evaluate.evaluate, export.export):
    app.command(no_args_is_help=True)(guarded(command))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"oddsmith {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Logistic regression, from a raw table to odds ratios and a deployed model.

    \b
    Examples:
      oddsmith fit loans.csv --target status --event bad --out model.json
      oddsmith predict model.json new.csv --out scored.csv
      oddsmith evaluate model.json held-out.csv --report report.html
      oddsmith export model.json --sql applications
    """


def main() -> None:
    """Run the command."""
    # A short run is mostly imports, whose objects the collector would search again and again,
    # and once more at exit.
    gc.set_threshold(200_000)
    try:
        app(prog_name="oddsmith")
    finally:
        gc.freeze()
