"""Fits on blocks that outgrow the workers' memory, beside dask-ml.

The blocks are files in a temporary folder. Each fit has a new cluster of two one-thread workers.
"""

import argparse
import logging
import shutil
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple, NoReturn

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

N_ROWS, N_COLUMNS, N_CLUSTERS = 100_000, 100, 8
LIBRARIES = list(filter(find_spec, ["briskit", "dask_ml"]))
BLOCK_BYTES = 8 * N_ROWS * N_COLUMNS
_NEWTON = {"solver": "newton"}  # several times quicker here than lbfgs, or the default, admm


class Job(NamedTuple):
    """One model, as each library spells it."""

    target: str | None
    ours: str
    peer: str
    settings: dict[str, Any]
    peer_settings: dict[str, Any]
    """Beside the common ones."""
    flaw: Callable[[Any, Any, Any], float]
    """Measures a model on one block. Lower is better."""


def _log_loss(model: Any, X: Any, y: Any) -> float:
    margins = X @ np.ravel(model.coef_) + model.intercept_
    return np.logaddexp(0, np.where(y, -margins, margins)).mean()


def _inertia(model: Any, X: Any, _: Any) -> float:
    return np.min([((X - centre) ** 2).sum(axis=1) for centre in model.cluster_centers_], 0).mean()


JOBS = {
    "scaler": Job(
        None,
        "preprocessing.StandardScaler",
        "preprocessing.StandardScaler",
        {},
        {},
        lambda model, X, _: np.abs(X.std(axis=0) / model.scale_ - 1).mean(),
    ),
    "pca": Job(
        None,
        "decomposition.PCA",
        "decomposition.PCA",
        {"n_components": 10, "random_state": 0},
        {"svd_solver": "full"},  # its default runs out of memory
        lambda model, X, _: 1 - (X @ model.components_.T).var(axis=0).sum() / X.var(axis=0).sum(),
    ),
    "ridge": Job(
        "numbers",
        "linear_model.Ridge",
        "linear_model.LinearRegression",  # its default penalty is L2
        {},
        _NEWTON,
        lambda model, X, y: np.mean((X @ model.coef_ + model.intercept_ - y) ** 2),
    ),
    "logistic": Job(
        "labels",
        "linear_model.LogisticRegression",
        "linear_model.LogisticRegression",
        {},
        _NEWTON,
        _log_loss,
    ),
    "kmeans": Job(
        None,
        "cluster.KMeans",
        "cluster.KMeans",
        {"n_clusters": N_CLUSTERS, "random_state": 0},
        {},
        _inertia,
    ),
}


def write_block(folder: Path, number: int) -> None:
    """Write rows from eight blobs, with noisy linear targets."""
    truth, rng = np.random.default_rng(0), np.random.default_rng([1, number])
    centres, coef = truth.normal(size=(N_CLUSTERS, N_COLUMNS)), truth.normal(size=N_COLUMNS) / 10
    X = rng.standard_normal((N_ROWS, N_COLUMNS))
    X += centres[rng.integers(N_CLUSTERS, size=N_ROWS)]
    numbers = X @ coef + rng.logistic(size=N_ROWS)
    for name, values in {"rows": X, "numbers": numbers, "labels": 1.0 * (numbers > 0)}.items():
        np.save(folder / f"{name}-{number}.npy", values)


def _load(folder: Path, name: str, block_id: tuple[int, ...]) -> Any:
    return np.load(folder / f"{name}-{block_id[0]}.npy")


def read(folder: Path, name: str | None, n_blocks: int) -> Any:
    """Return an array whose blocks are read from their files whenever they are needed."""
    if name is None:
        return None
    chunks = ((N_ROWS,) * n_blocks, (N_COLUMNS,))[: 2 if name == "rows" else 1]
    meta = np.empty((0,) * len(chunks))
    return da.map_blocks(partial(_load, folder, name), chunks=chunks, dtype=float, meta=meta)


@contextmanager
def local_cluster(folder: Path | None = None, n_workers: int = 2) -> Iterator[Client]:
    """Start workers of one thread and 1.5 GB each, on loopback."""
    with (
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            memory_limit="1.5GB",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=folder,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def _give_up(*_: Any) -> NoReturn:
    raise TimeoutError


def time_fit(folder: Path, job: Job, path: str, settings: dict[str, Any], options: Any) -> str:
    """Return the time and the flaw of one fit, after a warm-up on a few rows of four blocks."""
    module, _, name = path.rpartition(".")
    make = partial(getattr(import_module(module), name), **job.settings, **settings)
    X, y = (read(folder, part, options.blocks) for part in ("rows", job.target))
    with local_cluster(folder):
        few = np.concatenate([np.arange(20_000) + N_ROWS * number for number in range(4)])
        make().fit(*(None if v is None else v[few].rechunk({0: 20_000}).persist() for v in (X, y)))
        signal.signal(signal.SIGALRM, _give_up)
        signal.alarm(options.limit)
        start = perf_counter()
        try:
            model = make().fit(X, y)
        except Exception as error:
            return f"{type(error).__name__} after {perf_counter() - start:.0f} s"
        finally:
            signal.alarm(0)
        seconds = perf_counter() - start
    block = (None if part is None else _load(folder, part, (0,)) for part in ("rows", job.target))
    return f"{seconds:.1f} s, flaw {job.flaw(model, *block):.6g}"


def run(folder: Path, options: Any) -> None:
    """Write the blocks that are missing, and time the chosen jobs."""
    folder.mkdir(parents=True, exist_ok=True)
    missing = [n for n in range(options.blocks) if not (folder / f"labels-{n}.npy").exists()]
    if shutil.disk_usage(folder).free < (len(missing) + 3 * options.blocks) * BLOCK_BYTES:
        sys.exit(f"{folder} needs room for four times the blocks, since dask-ml spills copies.")
    if missing:
        with local_cluster(folder) as client:
            client.gather(client.map(partial(write_block, folder), missing))
    for name in options.jobs:
        job = JOBS[name]
        runs = {"briskit": (job.ours, {}), "dask_ml": (job.peer, job.peer_settings)}
        for library in options.libraries:
            path, settings = f"{library}.{runs[library][0]}", runs[library][1]
            print(f"{path}: {time_fit(folder, job, path, settings, options)}", flush=True)


def main() -> None:
    """Run from the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="*", default=list(JOBS), choices=list(JOBS))
    parser.add_argument("--libraries", nargs="+", default=LIBRARIES, choices=LIBRARIES)
    parser.add_argument("--blocks", type=int, default=100, help="of 80 MB each; at least 4")
    parser.add_argument("--limit", type=int, default=80, help="seconds after which a fit is ended")
    parser.add_argument("--folder", type=Path, help="keeps the blocks there, for another run")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        run(options.folder or Path(scratch), options)


if __name__ == "__main__":
    main()
