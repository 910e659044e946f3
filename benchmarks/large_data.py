"""The figures of docs/large-data.md: `python -m benchmarks.large_data [stream|csv|cluster]`.

The stream's tables are written to the temporary folder, where the largest takes 4 GB.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

COLUMNS = 50
CHUNK_ROWS = 250_000

# A process of its own, so that the peak is that of the fit alone.
FIT = """
import json, re, sys, time
began = time.perf_counter()
import oddsmith as od
fit = od.fit(sys.argv[1], target="y", memory=sys.argv[2])
fit.summary()
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
print(json.dumps([time.perf_counter() - began, peak, fit.traffic.passes]))
"""


def chunk(number, n_rows=CHUNK_ROWS):
    """Correlated columns, and labels from one fixed model."""
    random = np.random.default_rng(number)
    X = random.standard_normal((n_rows, COLUMNS)) + random.standard_normal((n_rows, 1)) / 2
    coefficients = np.cos(np.arange(COLUMNS)) / 4
    return X, (X @ coefficients - 1 + random.logistic(size=n_rows) > 0).astype(np.int8)


def table(number):
    X, y = chunk(number)
    regions = np.array([f"region {level}" for level in range(8)])[np.arange(len(y)) % 8]
    return pa.table({"y": y, "region": regions} | {f"x{i}": X[:, i] for i in range(COLUMNS)})


def write(path, n_rows):
    writer = csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter
    with writer(path, table(0).schema) as file:
        for number in range(n_rows // CHUNK_ROWS):
            file.write_table(table(number))


def stream(suffix, sizes, memory):
    print("| Rows | File | Passes | Time | Peak resident size |\n|---|---|---|---|---|")
    for n_rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, f"rows{suffix}"), n_rows)
            command = [sys.executable, "-c", FIT, path, memory]
            seconds, peak, passes = json.loads(subprocess.check_output(command))
            size = path.stat().st_size
        print(
            f"| {n_rows:,} | {size / 1e9:.2f} GB | {passes} | {seconds:.1f} s "
            f"| {peak / 1e6:.0f} MB |"
        )


def cluster(sizes):
    from distributed import Client, LocalCluster

    print("| Rows | Workers | Partitions | Passes | Time | Sent | Returned |\n" + "|---" * 7 + "|")
    for workers in (1, 2):
        options = {"n_workers": workers, "threads_per_worker": 1, "dashboard_address": None}
        with LocalCluster(host="127.0.0.1", **options) as local, Client(local) as client:
            for n_rows in sizes:
                seconds, traffic = _cluster_fit(client, n_rows // CHUNK_ROWS)
                print(
                    f"| {n_rows:,} | {workers} | {n_rows // CHUNK_ROWS} | {traffic.passes} "
                    f"| {seconds:.2f} s | {traffic.bytes_sent / 1e3:.1f} kB "
                    f"| {traffic.bytes_returned / 1e6:.1f} MB |"
                )


def _cluster_fit(client, count):
    import dask
    import dask.array as da
    from distributed import wait

    import oddsmith as od

    pairs = [dask.delayed(chunk, nout=2)(number) for number in range(count)]
    X = da.concatenate([da.from_delayed(x, (CHUNK_ROWS, COLUMNS), float) for x, _ in pairs])
    y = da.concatenate([da.from_delayed(y, (CHUNK_ROWS,), np.int8) for _, y in pairs])
    wait(arrays := client.persist([X, y]))
    times = []
    for _ in range(3):
        began = time.perf_counter()
        model = od.LogisticRegressor().fit(*arrays)
        times.append(time.perf_counter() - began)
    return min(times), model.traffic_


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["stream", "csv", "cluster"])
    parser.add_argument("--rows", type=int, nargs="+", help=f"multiples of {CHUNK_ROWS:,}")
    parser.add_argument("--memory", default="1GB")
    given = parser.parse_args()
    if given.kind == "cluster":
        cluster(given.rows or [1_000_000, 10_000_000])
    elif given.kind == "csv":
        stream(".csv", given.rows or [1_000_000], given.memory)
    else:
        stream(".parquet", given.rows or [1_000_000, 10_000_000], given.memory)


if __name__ == "__main__":
    main()
