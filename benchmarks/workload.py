"""What a workload is, and its data, generated once and kept under build/."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
BUILD = ROOT / "build" / "benchmarks"


@dataclass(frozen=True)
class Contender:
    """One way to do a job.

    `prepare(workload, solver, tolerance)` returns the call to time, and a function that turns
    its result into an `Answer` off the clock.
    """

    name: str
    prepare: Callable
    solver: str = ""
    tolerance: float | None = None  # where a peer's search starts; None if it has no tolerance
    environment: str = "main"
    compiles: bool = False


@dataclass(frozen=True)
class Workload:
    """A job, its data, and who competes. `reference` runs once, at a tight tolerance."""

    name: str
    title: str
    generator: Callable
    ours: Callable
    peers: tuple[Contender, ...]
    reference: Contender
    target: float = 1
    C: float = 1
    l1_ratio: float = 0
    grid: tuple[int, float] | None = None  # how many penalties, and the last over the first
    as_frame: bool = False
    cluster: bool = False

    @cached_property
    def folder(self):
        """Where the data are kept; the name changes with the generator's arguments."""
        return BUILD / "data" / _digest(self.generator)

    @property
    def fingerprint(self):
        """Changes whenever a cached search for the fastest peer stops applying."""
        peers = [(peer.name, peer.solver) for peer in self.peers]
        return _digest((self.folder.name, self.C, self.l1_ratio, self.grid, peers))

    def generate(self):
        """Write the data unless they are there. The labels go last and mark a whole folder."""
        if (self.folder / "y.npy").exists():
            return
        from scipy import sparse

        self.folder.mkdir(parents=True, exist_ok=True)
        for name, value in sorted(self.generator().items()):
            if name == "frame":
                value.to_parquet(self.folder / "frame.parquet")
                value.to_csv(self.folder / "frame.csv", index=False)
            elif sparse.issparse(value):
                sparse.save_npz(self.folder / "X.npz", value.sorted_indices(), compressed=False)
            else:
                np.save(self.folder / f"{name}.npy", value)

    def _path(self, name):
        self.generate()
        return self.folder / name

    @cached_property
    def X(self):
        if self._path("frame.parquet").exists():
            return self.frame.drop(columns="y")
        if self._path("X.npz").exists():
            from scipy.sparse import load_npz

            return load_npz(self._path("X.npz"))
        X = np.load(self._path("X.npy"))
        if self.as_frame:
            import pandas as pd

            return pd.DataFrame(X).add_prefix("x")
        return X

    @cached_property
    def y(self):
        return np.load(self._path("y.npy"))

    @cached_property
    def weights(self):
        path = self._path("weights.npy")
        return np.load(path) if path.exists() else None

    @cached_property
    def frame(self):
        import pandas as pd

        return pd.read_parquet(self._path("frame.parquet"))

    @cached_property
    def classes(self):
        return int(self.y.max()) + 1

    @cached_property
    def penalty(self):
        return 1 / (self.C * len(self.y))

    @cached_property
    def penalties(self):
        """The grid, down from the largest useful penalty; for ridge, down from 1."""
        if self.grid is None:
            return np.array([self.penalty])
        largest = 1.0
        if self.l1_ratio:
            events = np.eye(self.classes)[self.y]
            gradient = self.X.T @ (events - events.mean(axis=0)) / len(self.y)
            largest = np.abs(gradient).max() / self.l1_ratio
        count, ratio = self.grid
        return largest * np.geomspace(1, ratio, count)

    @cached_property
    def folds(self):
        """Five (train, test) pairs, the same for every contender."""
        fold = np.random.default_rng(0).permutation(len(self.y)) % 5
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(5)]


def _digest(value):
    def describe(part):
        if hasattr(part, "func"):
            return part.func.__name__, [describe(each) for each in part.args], part.keywords
        return getattr(part, "__name__", part)

    return hashlib.sha256(repr(describe(value)).encode()).hexdigest()[:12]
