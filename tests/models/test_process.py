"""Fits among threads, forks, terminals and installations."""

import multiprocessing
import os
import pty
import runpy
import select
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cases import EXAMPLES, draw
from threadpoolctl import threadpool_info, threadpool_limits

import oddsmith as od
from oddsmith.threads import serial_blas

SETUP = """
import sys, numpy as np, oddsmith as od
random = np.random.default_rng(0)
X = random.standard_normal((30_000, 40))
y = (X[:, :3] + random.gumbel(size=(len(X), 3))).argmax(axis=1)
"""


def run(script, **environment):
    command = [sys.executable, "-c", SETUP + script]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def bits(l1_ratio):
    model = od.LogisticRegressor(penalty=1e-3, l1_ratio=l1_ratio).fit(*draw(0, 30_000, 40))
    return model.coef_.tobytes()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forks_give_the_same_bits_and_leave_blas_alone():
    expected = [bits(0), bits(1)]
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(bits, [0, 1, 0, 1])) == 2 * expected
    assert threadpool_info() == before
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put([bits(0), bits(1)]), daemon=True)
    child.start()
    assert results.get(timeout=120) == expected
    child.join()


def test_any_thread_can_begin_or_end_the_hold_on_blas():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    bits(1)
    with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        pool.submit(serial_blas.__enter__).result()
        held = counts()
        serial_blas.__exit__()
        assert (held, counts()) == ({1}, {2})


def test_dense_fits_without_l1_import_no_numba_and_print_nothing():
    script = """
import oddsmith.progress
oddsmith.progress._DELAY = 0
for rows in (300, len(X)):
    od.LogisticRegressor().fit(X[:rows], y[:rows] > 0).predict(X)
    od.SoftmaxRegressor(penalty=0.01).fit(X[:rows], y[:rows])
od.LogisticRegressor(penalty="cv", penalties=3).fit(X[:300], y[:300] > 0)
od.LogisticRegressor(penalty=0.01, solver="newton-cg").fit(X.astype("f4"), y > 0)
print("numba" in sys.modules)
"""
    assert run(script) == ["False"]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    package = tmp_path / "oddsmith"
    shutil.copytree(Path(od.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in the place of each cache folder stops the superuser too, as permissions do not.
    for module in package.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    blocked = str(package / "__pycache__")
    script = """
model = od.LogisticRegressor(penalty=0.1, l1_ratio=1).fit(X[:500], y[:500] == 0)
print(od.__file__, np.flatnonzero(model.coef_)[0], "numba" in sys.modules)
"""
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    found = run(script, PYTHONPATH=str(tmp_path), **folders)
    assert found == [str(package / "__init__.py"), "0", "True"]


@pytest.mark.parametrize("penalty", ["0.01", "'cv'"])
def test_a_terminal_shows_progress_and_ctrl_c_ends_the_fit(penalty):
    script = f"""
import signal, oddsmith.progress
signal.signal(signal.SIGINT, signal.default_int_handler)
oddsmith.progress._DELAY = 0.1
endless = dict(solver="gd", learning_rate=1e-9, max_iter=10**9, tol=1e-300)
od.LogisticRegressor({penalty}, **endless).fit(X, y > 0)
"""
    terminal, device = pty.openpty()
    command, shown = [sys.executable, "-c", SETUP + script], b""
    child = subprocess.Popen(command, stderr=device, env=os.environ | {"TERM": "xterm"})
    try:
        while b"gd step" not in shown:
            assert select.select([terminal], [], [], 30)[0], shown
            shown += os.read(terminal, 4096)
        child.send_signal(signal.SIGINT)
        give_up = time.monotonic() + 30
        while child.poll() is None and time.monotonic() < give_up:
            if select.select([terminal], [], [], 0.05)[0]:
                shown += os.read(terminal, 4096)
        assert child.poll() == -signal.SIGINT
        assert b"Fitting" in shown
    finally:
        child.kill()
        os.close(terminal)
        os.close(device)


def test_the_comparison_example(capsys):
    runpy.run_path(str(EXAMPLES / "softmax_or_one_vs_rest.py"), run_name="__main__")
    rows = [line.rsplit(maxsplit=3) for line in capsys.readouterr().out.splitlines()[1:]]
    loss = {row[0]: float(row[1]) for row in rows}
    assert max(loss["softmax"], loss["one-vs-rest"]) < loss["class shares"]
