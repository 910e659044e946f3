"""Progress of long work, shown on a terminal and nowhere else."""

import sys
from contextvars import ContextVar
from threading import Lock
from time import monotonic
from typing import Any

_DELAY = 2.0
_current: ContextVar["watching | None"] = ContextVar("progress", default=None)


class watching:
    """A context in which notes appear on standard error once the work has lasted a while.

    Inside another such context it does nothing, so the outermost title stands. Threads that are
    still at work when it ends, as after Ctrl-C, are interrupted at their next note.
    """

    def __init__(self, title: str) -> None:
        self._title = title
        self._notes: dict[str, str] = {}
        self._status: Any = None
        self._ended = False
        self._lock = Lock()

    def __enter__(self) -> None:
        self._due = monotonic() + _DELAY
        self._token = _current.set(_current.get() or self)

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)
        with self._lock:
            self._ended = True
            if self._status is not None:
                self._status.stop()

    def show(self, topic: str, template: str, values: tuple[object, ...]) -> None:
        if self._ended:
            raise KeyboardInterrupt
        if monotonic() < self._due:
            return
        if sys.stderr is None or not sys.stderr.isatty():
            self._due = float("inf")
            return
        from rich.console import Console
        from rich.text import Text

        with self._lock:
            self._notes[topic] = template.format(*values)
            text = Text(f"{self._title}: {'; '.join(self._notes.values())}")
            if self._status is not None:
                self._status.update(text)
            elif not self._ended:
                self._status = Console(stderr=True).status(text)
                self._status.start()


def note(topic: str, template: str, *values: object) -> None:
    """Replace the note on `topic`. The text is only formatted if it is shown."""
    if (watcher := _current.get()) is not None:
        watcher.show(topic, template, values)
