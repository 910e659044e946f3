"""Values put aside on disk."""

import pickle
import tempfile
import weakref
from collections.abc import Callable
from functools import partial
from threading import Lock
from typing import Any, TypeVar

T = TypeVar("T")


class Spill:
    """A temporary file without a name, so that nothing is left of it however the process ends.

    No other process can open it, so what is unpickled is what `keep` wrote.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="oddsmith-", buffering=0)  # noqa: SIM115
        self._lock = Lock()
        self.close = weakref.finalize(self, self._file.close)

    def keep(self, value: T) -> Callable[[], T]:
        """Write a value, and give the function that reads it back."""
        arrays: list[pickle.PickleBuffer] = []
        head = pickle.dumps(value, 5, buffer_callback=arrays.append)
        pieces = [memoryview(head), *(array.raw() for array in arrays)]
        try:
            with self._lock:
                start = self._file.seek(0, 2)
                for piece in pieces:
                    while piece:
                        piece = piece[self._file.write(piece) :]
        except OSError as error:
            raise OSError(
                f"cannot put the parsed rows aside in {tempfile.gettempdir()} ({error.strerror}); "
                "set TMPDIR to a folder with more room, or convert the file to Parquet"
            ) from None
        return partial(self._read, start, [len(piece) for piece in pieces])

    def _read(self, start: int, sizes: list[int]) -> Any:
        with self._lock:
            self._file.seek(start)
            head, *arrays = [self._file.read(size) for size in sizes]
        return pickle.loads(head, buffers=arrays)
