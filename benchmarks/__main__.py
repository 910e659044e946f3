"""Time oddsmith against the fastest peer of each workload."""

import argparse
import json
import os
import platform
import sys
from importlib.metadata import distributions
from pathlib import Path

from . import report
from .runner import NotMeasured, Runner
from .workload import BUILD, ROOT
from .workloads import SUITES, WORKLOADS

PACKAGES = (
    "oddsmith numpy scipy numba scikit-learn glum skglm liblinear-official statsmodels "
    "firthmodels dask-ml adelie"
)


def parse_arguments():
    names = f"Suites: {', '.join(SUITES)}. Workloads: {', '.join(WORKLOADS)}."
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__, epilog=names)
    add = parser.add_argument
    add("names", nargs="*", default=["main"], help="suites or workloads (default: main)")
    sides = parser.add_mutually_exclusive_group().add_argument
    sides("--ours", action="store_true", help="time oddsmith only, against cached peer times")
    sides("--peers", action="store_true", help="only find the fastest peers")
    add("--retune", action="store_true", help="search for the fastest peer again")
    add("--limit", type=float, default=60, help="seconds allowed to a peer's fit (default: 60)")
    adelie = os.environ.get("ADELIE_PYTHON", ROOT / ".venv-adelie/bin/python")
    add("--adelie", type=Path, default=adelie, help="adelie's Python (or set ADELIE_PYTHON)")
    add("--json", type=Path, default=BUILD / "results.json", help="the results file to update")
    add("--markdown", action="store_true", help="print the saved results, and time nothing")
    add("--chart", type=Path, help="draw the saved results to this file, and time nothing")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*SUITES, *WORKLOADS}:
        parser.error(f"unknown name {', '.join(sorted(unknown))}. {names}")
    if (arguments.markdown or arguments.chart) and not arguments.json.exists():
        parser.error(f"{arguments.json} does not exist: run the benchmarks first")
    return arguments


def save(row, path, adelie):
    """Put a row in the results file, in place of that workload's earlier one."""
    saved = json.loads(path.read_text())["rows"] if path.exists() else []
    rows = {each["name"]: each for each in [*saved, row]}
    folders = [*map(str, adelie.parent.parent.glob("lib/*/site-packages")), *sys.path]
    installed = {each.name.replace("_", "-"): each.version for each in distributions(path=folders)}
    cores = f"{os.cpu_count()} {platform.machine()} cores"
    results = {
        "machine": f"{cores}, Python {platform.python_version()}",
        "versions": {name: installed[name] for name in PACKAGES.split() if name in installed},
        "rows": [rows[name] for name in WORKLOADS if name in rows],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(results, indent=1) + "\n")


def show_saved(arguments, names):
    results = json.loads(arguments.json.read_text())
    results["rows"] = [row for row in results["rows"] if row["name"] in names]
    if arguments.markdown:
        print(report.markdown(results))
    if arguments.chart:
        report.draw_chart(results, arguments.chart)


def main():
    arguments = parse_arguments()
    groups = (SUITES.get(name) or [WORKLOADS[name]] for name in arguments.names)
    workloads = {workload.name: workload for group in groups for workload in group}
    if arguments.markdown or arguments.chart:
        show_saved(arguments, workloads)
        return
    print(report.line(report.COLUMNS), flush=True)
    rows = []
    for name, workload in workloads.items():
        try:
            row = Runner(workload, arguments.adelie.absolute(), arguments.limit).measure(
                retune=arguments.retune,
                time_ours=not arguments.peers,
                time_peer=not (arguments.ours or arguments.peers),
            )
        except NotMeasured as reason:
            print(report.line([name, f"skipped: {reason}"]), flush=True)
            continue
        print(report.line(report.cells(row, "name")), flush=True)
        rows.append(row)
        if not arguments.peers:
            save(row, arguments.json, arguments.adelie)
    print(report.summary(rows))


if __name__ == "__main__":
    main()
