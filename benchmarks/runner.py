"""Run a workload's sides in subprocesses, and remember which peer won."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

from . import accuracy
from .accuracy import Answer
from .inputs import SCHEDULER_VARIABLE
from .workload import BUILD, ROOT, Workload

TIMEOUT_VARIABLE = "OPENBLAS_THREAD_TIMEOUT"
# These hold BLAS to older instructions, or make every new process compile its imports again.
UNSET_VARIABLES = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"}
UNSET_VARIABLES |= {TIMEOUT_VARIABLE}
CONTENDING = 1.3  # peers this near the best are timed under the other BLAS setting too


class NotMeasured(Exception):
    """A side could not run; the message says why."""


@dataclass
class Runner:
    workload: Workload
    adelie: Path
    limit: float

    def _run(self, action, environment="main", variables=(), **job):
        python = self.adelie if environment == "adelie" else Path(sys.executable)
        if not python.exists():
            raise NotMeasured(f"{python} is missing: name adelie's Python with --adelie")
        inherited = {key: value for key, value in os.environ.items() if key not in UNSET_VARIABLES}
        job = json.dumps(job | {"action": action, "workload": self.workload.name})
        with tempfile.NamedTemporaryFile("r") as output:
            command = [python, "-m", "benchmarks.worker", job, output.name]
            if subprocess.run(command, cwd=ROOT, env=inherited | dict(variables)).returncode:
                raise NotMeasured(f"{action} failed with the error above")
            return [json.loads(line) for line in output]

    def _environment(self, choice):
        return self.workload.peers[choice["peer"]].environment

    def _time_peer(self, choice, effort, repeats):
        variables = {TIMEOUT_VARIABLE: "1"} if choice["thread_timeout"] else {}
        choices = [choice | {"effort": effort, "repeats": repeats}]
        return self._run("time_peers", self._environment(choice), variables, choices=choices)[0]

    def fastest_peer(self, retune):
        """The cached search for the best peer, solver, tolerance and BLAS setting, or a new one."""
        workload = self.workload
        path = BUILD / "peers" / f"{workload.name}-{workload.fingerprint}.json"
        if retune or not path.exists():
            found = json.dumps(self._search(), indent=1)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(found)
        return json.loads(path.read_text())

    def _search(self):
        variables = {TIMEOUT_VARIABLE: "1"}
        (reference,) = self._run("solve_reference", self.workload.reference.environment, variables)
        attempts, reached = [], []
        for environment in dict.fromkeys(peer.environment for peer in self.workload.peers):
            best = min((each["seconds"] for each in reached), default=self.limit)
            job = {"reference": reference, "limit": self.limit, "best": best}
            attempts += self._run("search", environment, variables, among=environment, **job)
            reached = [each for each in attempts if each["outcome"] == "reached"]
        short = [each for each in attempts if each["outcome"] == "short"]
        if not reached and not short:
            raise NotMeasured(f"no peer finished within {self.limit:g} s")
        finishers = reached or [min(short, key=lambda each: each["gap"])]
        finishers = sorted(finishers, key=lambda each: each["seconds"])
        best_of_each = {each["peer"]: each for each in reversed(finishers)}
        choices = []
        for each in best_of_each.values():
            if each["seconds"] <= CONTENDING * finishers[0]["seconds"]:
                choices.append(each | {"thread_timeout": True})
                choices.append(self._time_peer(each | {"thread_timeout": False}, 0.5, 1))
        winner = min(choices, key=lambda each: each["seconds"])
        return {"winner": winner, "reference": reference, "attempts": attempts}

    def measure(self, *, retune=False, time_ours=True, time_peer=True):
        """One row of results. A peer that is not timed now is shown with its cached time."""
        workload = self.workload
        workload.generate()
        with _cluster(workload):
            search = self.fastest_peer(retune)
            choice, best = search["winner"], Answer(*search["reference"])
            answers = {}
            if time_peer:
                choice = self._time_peer(choice, 2.0, 3)
                answers["peer"] = Answer(*choice["answer"])
            peer = workload.peers[choice["peer"]]
            row = {"name": workload.name, "title": workload.title, "target": workload.target}
            row["peer"] = {"name": peer.name, "solver": peer.solver, "cached": not time_peer}
            row["peer"] |= {key: choice[key] for key in ("tolerance", "thread_timeout", "seconds")}
            row["peer"] |= {"gap": choice["gap"], "bound": choice["outcome"] != "reached"}
            if time_ours:
                (row["ours"],) = self._run("time_ours")
                answers["ours"] = Answer(*row["ours"].pop("answer"))
                if time_peer and row["ours"]["uses_numba"]:
                    row["ours"]["compiling_seconds"] = self._time_compiling()
        best = accuracy.best_of(best, *answers.values())
        for side, answer in answers.items():
            row[side]["gap"] = accuracy.gap(answer, best)
        # A reference that stopped short would have let the peer stop short too.
        row["peer"]["bound"] |= bool(row["peer"]["gap"] > accuracy.PEER_GAP)
        if time_ours:
            row["ours"]["difference"] = accuracy.difference(answers["ours"], best)
            row["ours"]["accurate"] = accuracy.is_accurate(answers["ours"], best, accuracy.OUR_GAP)
            row["ratio"] = row["peer"]["seconds"] / row["ours"]["seconds"]
        return row

    def _time_compiling(self):
        with tempfile.TemporaryDirectory() as empty:
            (found,) = self._run("time_ours", "main", {"NUMBA_CACHE_DIR": empty}, first_only=True)
        return found["first_seconds"]


@contextmanager
def _cluster(workload):
    """One cluster of separate processes on loopback, which both sides of a Dask workload use."""
    if not workload.cluster:
        yield
        return
    if not find_spec("dask_ml"):
        raise NotMeasured("dask-ml is not installed")
    from distributed import LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    # Dask sets thread limits in this process's environment, which later workloads would inherit.
    with (
        patch.dict(os.environ),
        LocalCluster(host="127.0.0.1", processes=True, **options) as cluster,
    ):
        os.environ[SCHEDULER_VARIABLE] = cluster.scheduler_address
        yield
