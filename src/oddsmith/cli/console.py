"""Warnings and errors, in the command's own words, on standard error."""

import io
import os
import re
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any

import typer

from oddsmith.text import printable

_OPTIONS = (
    "event|penalty|l1_ratio|missing|unseen|decimal|day_first|separator|encoding|cluster|interval"
    "|cov|solver|memory"
)
# Quoted names and cells are matched first, so that the user's own text is left alone.
_KEYWORDS = re.compile(
    rf"""(?<!\w)'[^']*'|\b({_OPTIONS})=("[^"]*"|'[^']*'|[-+\w]+(?:\.\d+)?)"""
    r"|\b(l1_ratio|penalty_factor|class_weight|cost_fp|cost_fn|day_first)\b(?! \d| \*|\) /)"
)


def in_flags(message: str) -> str:
    """A message of the library, with its keyword arguments spelled as the command's options."""

    def flag(match: re.Match[str]) -> str:
        if not (name := match[1] or match[3]):
            return match[0]
        option, value = f"--{name.replace('_', '-')}", match[2]
        if value in (None, "True", "False"):
            return "--month-first" if value == "False" else option
        word = value.strip("\"'")
        return f"{option} {word if word.isalnum() else value}"

    return _KEYWORDS.sub(flag, message)


def tell(message: str, label: str = "warning") -> None:
    """Write one line to standard error. Control characters in it are shown, never obeyed."""
    print(f"{label}: {printable(in_flags(message))}", file=sys.stderr)


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """A command whose bad input ends in a short message, and whose warnings are single lines."""

    @wraps(command)
    def run(*args: Any, **kwargs: Any) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        if sys.stdout is None:
            tell("standard output is closed; send it to a file or to /dev/null", "error")
            raise typer.Exit(1)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("always", UserWarning)
                warnings.showwarning = _show_warning
                command(*args, **kwargs)
            sys.stdout.flush()
        except BrokenPipeError:
            _drop_output()
            raise typer.Exit(141) from None
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            tell(f"{place}{error.strerror}" if error.strerror else str(error), "error")
            _drop_output()
            raise typer.Exit(1) from None
        except (ValueError, ArithmeticError, MemoryError) as error:
            tell(str(error) or "there is not enough memory; use fewer rows or columns", "error")
            raise typer.Exit(1) from None

    return run


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    tell(str(message))


def _drop_output() -> None:
    """Keep the interpreter's last flush from failing on the same closed pipe or full disk."""
    if sys.__stdout__ is not None and sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.__stdout__.fileno())
