"""Every workload. Likely winners come first among the peers, as they set the others' time limit."""

from dataclasses import replace
from functools import partial
from math import inf

import numpy as np

from . import generators, ours, peers
from .workload import Contender, Workload


def _each(name, prepare, tolerance, *solvers, **options):
    return tuple(Contender(name, prepare, solver, tolerance, **options) for solver in solvers)


def _tight(contender, tolerance=1e-11):
    return replace(contender, tolerance=tolerance)


_sklearn = partial(_each, "scikit-learn", peers.sklearn, 1e-2)
_glum = partial(_each, "glum", peers.glum, 1e-2)
_liblinear = partial(_each, "LIBLINEAR", peers.liblinear, 1e-1, compiles=True)
_threads = ("n_threads=1", "n_threads=2")

LBFGS, CG, CHOLESKY = _sklearn("lbfgs", "newton-cg", "newton-cholesky")
CD, CD_GRAM, SAGA = _sklearn("newton-cd", "newton-cd-gram", "saga")
GLUM, GLUM_CD = _glum("irls-ls", "irls-cd")
DUAL, PRIMAL, NEW_GLMNET = _liblinear("dual", "primal", "newGLMNET")
SKGLM = Contender("skglm", peers.skglm, "prox-newton", 1e-3, compiles=True)
ADELIE = _each("adelie", peers.adelie, 1e-7, *_threads, environment="adelie")
EXACT = _tight(replace(CHOLESKY, prepare=peers.sklearn_in_float64))

# Each kind of job: our call, the peers, and the reference.
DENSE = ours.fit, (LBFGS, CHOLESKY, CG, GLUM), EXACT
UNSCALED = ours.fit, (GLUM, CHOLESKY, LBFGS, CG), EXACT
WIDE = ours.fit, (CG, LBFGS), _tight(CG, 1e-9)
SOFTMAX = ours.fit, (CG, LBFGS, CHOLESKY), _tight(CG, 1e-9)
SPARSE = ours.fit, (CG, DUAL, PRIMAL, LBFGS), _tight(CG)
SPARSE_LASSO = ours.fit, (NEW_GLMNET, SKGLM, CD), _tight(NEW_GLMNET, 1e-8)
DENSE_LASSO = ours.fit, (CD_GRAM, GLUM_CD, CD, SKGLM, *ADELIE), _tight(CD_GRAM)
SOFTMAX_LASSO = ours.fit, (CD_GRAM, CD, *ADELIE, SAGA), _tight(CD_GRAM)
_sklearn_path = partial(_each, "scikit-learn", peers.sklearn_path, 1e-3)
WIDE_PATH = ours.path, (*ADELIE, *_sklearn_path("newton-cd")), _tight(ADELIE[0], 1e-15)
TALL_PATH = (
    ours.path,
    (
        *ADELIE,
        *_sklearn_path("newton-cd-gram"),
        Contender("glum", peers.glum_path, "irls-cd", 1e-3),
    ),
    _tight(ADELIE[0], 1e-15),
)
_sklearn_cv = partial(_each, "scikit-learn", peers.sklearn_cross_validation, 1e-3)
RIDGE_CV = (
    ours.cross_validation,
    _sklearn_cv("lbfgs", "lbfgs, n_jobs=2", "newton-cholesky", "newton-cg"),
    _tight(*_sklearn_path("newton-cholesky")),
)
LASSO_CV = (
    ours.cross_validation,
    _each("adelie", peers.adelie_cross_validation, 1e-7, *_threads, environment="adelie")
    + _sklearn_cv("newton-cd-gram"),
    _tight(ADELIE[0], 1e-15),
)
_pipelines = _each("scikit-learn", peers.sklearn_table, 1e-3, "newton-cg", "lbfgs")
TABLE = (
    ours.table,
    (*_pipelines, Contender("glum", peers.glum_table, "irls-ls", 1e-2)),
    _tight(_pipelines[0], 1e-10),
)
_statsmodels = _each("statsmodels", peers.statsmodels, 1e-1, "newton", "lbfgs")
ERRORS = (
    ours.standard_errors,
    (Contender("glum", peers.glum_standard_errors, "irls-ls", 1e-2), *_statsmodels),
    _tight(_statsmodels[0], 1e-8),
)
_firthmodels = _each("firthmodels", peers.firthmodels, 1e-1, "numba", "numpy", compiles=True)
FIRTH = ours.firth, _firthmodels, _tight(_firthmodels[0], 1e-7)
_script = Contender("pandas + statsmodels", peers.statsmodels_script, "newton", 1e-1)
COMMAND = ours.command, (_script,), _tight(_script, 1e-8)
_dask_ml = partial(_each, "dask-ml", peers.dask_ml, compiles=True)  # the workers import it
# Its L-BFGS tolerance applies to the gradient of the summed loss, so it starts far higher.
DASK = ours.fit, _dask_ml(1e3, "lbfgs") + _dask_ml(1e-1, "newton", "admm"), EXACT
COLD = ours.cold, (replace(LBFGS, prepare=peers.sklearn_cold),), EXACT


def _exact(our_call, prepare, solver=""):
    """A job with no tolerance, where scikit-learn's result is also the reference."""
    peer = Contender("scikit-learn", prepare, solver)
    return our_call, (peer,), peer


def _metric(our_name, their_name):
    return _exact(partial(ours.metric, name=our_name), peers.sklearn_metric, their_name)


ROC_AUC = _metric("roc_auc", "roc_auc_score")
PRECISION = _metric("average_precision", "average_precision_score")
LOG_LOSS = _metric("log_loss", "log_loss")
ROW = _exact(partial(ours.predict, one_row=True), partial(peers.sklearn_predict, one_row=True))
BATCH = _exact(ours.predict, peers.sklearn_predict)
DICT = _exact(ours.predict_dict, peers.sklearn_predict_dict, "pipeline")

dense, variant = partial(partial, generators.dense), partial(partial, generators.variant)
small, tall, medium = dense(600, 12), dense(1_000_000, 50), dense(20_000, 400)
raw = partial(generators.raw, 400_000, 90)
softmax = partial(generators.spectrum, 30_000, 256, classes=10)
text = partial(generators.text, 150_000, 80_000)
wide, long = dense(400, 20_000, active=20, signal=4.0), dense(50_000, 150, active=40)
scores = partial(generators.probabilities, 10_000_000)
loans = partial(generators.table, 4000)
W = Workload

# fmt: off
HEADLINE = [
    W("small", "small: 600 x 12", small, *DENSE, 3),
    W("tall", "tall: 1M x 50, correlated", tall, *DENSE, 5),
    W("raw", "raw: 400k x 90, unscaled, skewed, 4% events", raw, *UNSCALED, 8),
    W("medium", "medium: 20k x 400", medium, *DENSE, 3),
    W("softmax", "softmax: 30k x 256, 10 classes", softmax, *SOFTMAX, 10),
    W("mnist", "MNIST: 5,000 x 784, 10 classes", generators.mnist, *WIDE, 3),
    W("text-ridge", "text ridge: 150k x 80k, C = 10", text, *SPARSE, 5, C=10),
    W("imdb-ridge", "IMDB ridge: 25k x 75k, C = 10", generators.imdb, *SPARSE, 3, C=10),
    W("text-lasso", "text lasso", text, *SPARSE_LASSO, 3, l1_ratio=1),
    W("imdb-lasso", "IMDB lasso, C = 4", generators.imdb, *SPARSE_LASSO, 3, C=4, l1_ratio=1),
    W("wide-path", "lasso path: 400 x 20k", wide, *WIDE_PATH, 3, l1_ratio=1, grid=(100, 1e-2)),
    W("tall-path", "elastic-net path: 50k x 150", long, *TALL_PATH, 3, l1_ratio=0.5,
      grid=(100, 1e-4)),
]
MAIN = [
    *HEADLINE,
    W("flights", "flights: 327k rows, 4,000-level category", generators.flights, *TABLE, 10),
    W("errors", "fit with standard errors: 1M x 50", tall, *ERRORS, 10, C=inf),
    W("firth", "Firth with profile intervals: 20k x 40", dense(20_000, 40, events=0.1), *FIRTH, 3,
      C=inf),
    W("roc-auc", "ROC-AUC: 10M rows", scores, *ROC_AUC, 8),
    W("average-precision", "average precision: 10M rows", scores, *PRECISION, 8),
    W("log-loss", "log-loss: 10M rows", scores, *LOG_LOSS, 8),
    W("predict-row", "probability of one array row", small, *ROW, 10),
    W("predict-dict", "probability of one dict", loans, *DICT, 100, C=inf),
    W("predict-batch", "probabilities of 1M x 50", tall, *BATCH, 2),
    W("command-4k", "whole command: CSV of 4k rows", loans, *COMMAND, 3, C=inf),
    W("command-1m", "whole command: CSV of 1M rows", partial(generators.table, 1_000_000),
      *COMMAND, 3, C=inf),
    W("cv", "5-fold ridge: 50k x 150, 10 penalties", long, *RIDGE_CV, 3, grid=(10, 1e-6)),
    W("softmax-lasso", "multinomial lasso: 10k x 200, 5 classes, C = 0.05",
      dense(10_000, 200, classes=5, active=40), *SOFTMAX_LASSO, 3, C=0.05, l1_ratio=1),
    # Unpenalised, because dask-ml would penalise the intercept.
    W("dask", "Dask: 1M x 50, two worker processes", tall, *DASK, 3, C=inf, cluster=True),
]
NEIGHBOURS = [
    W("two-columns", "1M x 2", dense(1_000_000, 2), *DENSE),
    W("many-columns", "5,000 x 5,000", dense(5000, 5000), *WIDE),
    W("square", "3,000 x 1,000", dense(3000, 1000, seed=4), *DENSE),
    W("wide-ridge", "400 x 20k", wide, *WIDE),
    W("small-wide", "100 x 300", dense(100, 300, seed=7), *WIDE),
    W("raw-wide", "300 x 1,000, unscaled", partial(generators.raw, 300, 1000), *UNSCALED[:2],
      _tight(CG, 1e-15)),
    W("square-softmax", "400 x 400, 5 classes", dense(400, 400, classes=5, seed=7), *WIDE),
    W("digits", "digits: 1,797 x 64, 10 classes", generators.digits, *WIDE),
    W("many-classes", "20k x 64, 100 classes",
      partial(generators.spectrum, 20_000, 64, classes=100), *WIDE),
    W("float32", "tall, float32", variant(tall, dtype=np.float32), *DENSE),
    W("column-major", "tall, column-major", variant(tall, order="F"), *DENSE),
    W("sorted", "raw, sorted by label", variant(raw, sort=True), *UNSCALED),
    W("weights", "tall, weighted", variant(tall, weighted=True), *DENSE),
    W("data-frame", "tall, as a pandas frame", tall, *DENSE, as_frame=True),
    W("tall-tenth", "100k x 50", dense(100_000, 50, seed=1), *DENSE),
    W("tall-fivefold", "5M x 50", dense(5_000_000, 50, seed=2), *DENSE),
    W("small-tenfold", "6,000 x 12", dense(6000, 12, seed=3), *DENSE),
    W("softmax-tenth", "softmax: 3,000 x 256",
      partial(generators.spectrum, 3000, 256, classes=10, seed=1), *SOFTMAX),
    W("text-tenth", "text ridge: 15k x 80k", partial(generators.text, 15_000, 80_000, seed=1),
      *SPARSE, C=10),
    W("weak-penalty", "IMDB ridge, C = 1,000", generators.imdb, *SPARSE, C=1000),
    W("strong-penalty", "medium, C = 0.001", medium, *DENSE, C=1e-3),
    W("no-penalty", "medium, no penalty", medium, *DENSE, C=inf),
    W("khan", "Khan genes: 83 x 2,308, 4 classes", generators.khan, *WIDE),
    W("khan-path", "Khan genes, lasso path", generators.khan, *WIDE_PATH, l1_ratio=1,
      grid=(100, 1e-2)),
    W("adapter-small", "scikit-learn adapter: small", small, ours.adapter, *DENSE[1:]),
    W("adapter-tall", "scikit-learn adapter: tall", tall, ours.adapter, *DENSE[1:]),
    W("dense-lasso", "lasso: 50k x 150, C = 0.01", long, *DENSE_LASSO, C=0.01, l1_ratio=1),
    W("lasso-cv", "5-fold lasso: 5,000 x 500, 50 penalties", dense(5000, 500, active=30),
      *LASSO_CV, l1_ratio=1, grid=(50, 1e-2)),
    W("sparse-softmax", "text: 20k x 30k, 10 classes, C = 10",
      partial(generators.text, 20_000, 30_000, classes=10), *WIDE, C=10),
    W("cold", "a new process: import, load and fit 600 x 12", small, *COLD),
]
# fmt: on

SUITES = {"headline": HEADLINE, "main": MAIN, "neighbours": NEIGHBOURS, "all": MAIN + NEIGHBOURS}
WORKLOADS = {workload.name: workload for workload in SUITES["all"]}
