"""What both sides are handed besides plain arrays: a model, a row, a cluster, a new process."""

import json
import os
import subprocess
import sys

import numpy as np

from . import accuracy

SCHEDULER_VARIABLE = "BENCHMARK_SCHEDULER"
PARTITIONS = 8


def coefficients(w):
    columns = w.X.shape[1]
    return -0.5, np.random.default_rng(0).standard_normal(columns) / np.sqrt(columns)


def first_row(w):
    return w.X.head(1).to_dict("records")[0]


def on_cluster(w):
    """Dask arrays, loaded by the workers of the runner's cluster before the clock starts."""
    import dask.array as da
    from distributed import Client, wait

    client = Client(os.environ[SCHEDULER_VARIABLE])
    edges = np.linspace(0, len(w.y), PARTITIONS + 1).astype(int)

    def load(name, whole):
        def part(block_id=None):
            rows = slice(edges[block_id[0]], edges[block_id[0] + 1])
            return np.array(np.load(path, mmap_mode="r")[rows])

        path = w.folder / name
        chunks = (tuple(np.diff(edges).tolist()), *((size,) for size in whole.shape[1:]))
        return da.map_blocks(part, chunks=chunks, dtype=whole.dtype, meta=whole[:0].copy())

    arrays = client.persist([load("X.npy", w.X), load("y.npy", w.y)])
    wait(arrays)
    return arrays


def process(*command):
    """A call that runs a command and returns what it printed."""
    return lambda: subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def fit_script(w, module, estimator):
    """A new process that imports a library, loads the arrays and fits them."""
    script = f"""
import json, sys, numpy as np, {module}
model = {module}.{estimator}.fit(np.load(sys.argv[1]), np.load(sys.argv[2]))
print(json.dumps([np.ravel(model.intercept_).tolist(), model.coef_.tolist()]))
"""
    return (
        process(sys.executable, "-c", script, w.folder / "X.npy", w.folder / "y.npy"),
        lambda output: accuracy.of_fit(w, *json.loads(output)),
    )
