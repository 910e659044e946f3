"""The subprocess that does the timing: `python -m benchmarks.worker JOB OUTPUT`.

It appends one JSON line per result, so that what it learnt survives a time limit.
"""

import ctypes
import json
import multiprocessing
import resource
import signal
import sys
import time
import timeit
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from . import accuracy
from .workloads import WORKLOADS

COMPILE_SECONDS = 120
TIGHTEST = 1e-15


def timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def best_time(call, estimate, seconds=2.0, least=3):
    """The best of several warm repeats. Very short calls are timed in batches."""
    number = max(1, int(0.005 / estimate))
    repeat = int(np.clip(seconds / (number * estimate), least, 30))
    return min(timeit.repeat(call, number=number, repeat=repeat)) / number


def added_memory(call):
    """Bytes by which a call raises the resident size, or its own process's peak. Linux only."""
    if sys.platform != "linux":
        return None

    def peak():
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])

    # Memory that the allocator kept from earlier calls would hide this call's needs.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak()
    is_process = isinstance(call(), bytes)
    children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return 1024 * (children if is_process else peak() - before)


def read_time(X):
    """The quickest way found to read every value once: BLAS, or one sum per core."""
    vector, parts = np.ones(X.shape[1]), np.array_split(X, multiprocessing.cpu_count())
    with ThreadPoolExecutor() as pool:
        calls = [lambda: list(pool.map(np.sum, parts)), lambda: X @ vector]
        return min(min(timeit.repeat(call, number=1, repeat=10)) for call in calls)


def time_ours(workload, report, first_only=False):
    if not (workload.folder / "frame.csv").exists():
        workload.X, workload.y  # noqa: B018  (loaded off the clock)
    setup, (call, read) = timed(lambda: workload.ours(workload))
    first, result = timed(call)
    found = {"first_seconds": setup + first, "uses_numba": "numba" in sys.modules}
    if not first_only:
        found["added_bytes"] = added_memory(call)
        found["seconds"] = best_time(call, timed(call)[0])
        found["answer"] = read(result)
        if workload.name == "tall":
            found["read_seconds"] = read_time(workload.X)
    report(found)


def time_peers(workload, report, choices):
    for choice in choices:
        peer = workload.peers[choice["peer"]]
        call, read = peer.prepare(workload, peer.solver, choice["tolerance"])
        first, result = timed(call)
        seconds = best_time(call, first, choice["effort"], least=choice["repeats"])
        report(choice | {"seconds": min(first, seconds), "answer": read(result)})


def solve_reference(workload, report):
    reference = workload.reference
    call, read = reference.prepare(workload, reference.solver, reference.tolerance)
    report(read(call()))


def search(workload, report, among, reference, limit, best):
    """Find each peer's loosest sufficient tolerance, giving up on those slower than the best."""
    context = multiprocessing.get_context("fork")
    best = context.Value("d", best, lock=False)
    for index, peer in enumerate(workload.peers):
        if peer.environment != among:
            continue
        if not workload.cluster:
            peer.prepare(workload, peer.solver, peer.tolerance)  # load and import once for all
        arguments = workload, index, accuracy.Answer(*reference), limit, best, report
        child = context.Process(target=_tighten, args=arguments)
        child.start()
        child.join()
        if child.exitcode:
            outcome = "too slow" if child.exitcode == -signal.SIGALRM else "failed"
            report({"peer": index, "outcome": outcome})


def _tighten(workload, index, reference, limit, best, report):
    peer = workload.peers[index]

    def attempt(tolerance, allowance=0.0):
        call, read = peer.prepare(workload, peer.solver, tolerance)
        # Unhandled, the alarm ends this process, even inside compiled code.
        signal.setitimer(signal.ITIMER_REAL, allowance + min(limit, 1.5 * best.value + 0.1))
        seconds, result = timed(call)
        signal.setitimer(signal.ITIMER_REAL, 0)
        answer = read(result)
        reached = accuracy.is_accurate(answer, reference, accuracy.PEER_GAP)
        if reached and (allowance or seconds < 1):
            seconds = best_time(call, seconds, 0.5, least=1)
        if reached:
            best.value = min(best.value, seconds)
        gap = accuracy.gap(answer, reference)
        found = {"peer": index, "tolerance": tolerance, "seconds": seconds, "gap": gap}
        report(found | {"outcome": "reached" if reached else "short"})
        return reached, gap

    tolerance = peer.tolerance
    reached, gap = attempt(tolerance, COMPILE_SECONDS if peer.compiles else 1.0)
    if tolerance is None:
        return
    while reached and tolerance < 100 * peer.tolerance:
        tolerance = _rounded(tolerance * 10)
        reached, gap = attempt(tolerance)
    gaps = [gap]
    if tolerance > peer.tolerance:
        tolerance = _rounded(tolerance / 10)
    else:
        # The same gap four times over means that the solver has stalled.
        while not reached and tolerance > TIGHTEST and gaps[-4:] != [gap] * 4:
            # Half steps once near, so that no tighter and slower run meets the time limit first.
            tolerance = _rounded(tolerance / (10 if gap > 100 * accuracy.PEER_GAP else 10**0.5))
            reached, gap = attempt(tolerance)
            gaps.append(gap)
        if not reached or gaps[-2] <= 100 * accuracy.PEER_GAP:
            return
    attempt(_rounded(tolerance * 10**0.5))


def _rounded(tolerance):
    """The nearest of 1, 3, 10, 30 and so on."""
    return float(f"{10 ** (round(2 * np.log10(tolerance)) / 2):.0e}")


def main():
    job, output = json.loads(sys.argv[1]), Path(sys.argv[2])

    def report(found):
        with output.open("a") as lines:
            print(json.dumps(found), file=lines)

    actions = {each.__name__: each for each in (time_ours, time_peers, solve_reference, search)}
    action, workload = actions[job.pop("action")], WORKLOADS[job.pop("workload")]
    if action is not time_ours:
        warnings.simplefilter("ignore")
    action(workload, report, **job)


if __name__ == "__main__":
    main()
