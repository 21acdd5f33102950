"""The bytes that one pass moves, counted on the loopback interface, beside the manual's formula.

Nothing else on the machine should be using that interface.
"""

import pickle
from functools import partial
from time import perf_counter
from typing import Any

import dask.array as da
import numpy as np
import psutil
from joblib import parallel_config

from benchmarks.out_of_core import local_cluster
from briskit.cluster import KMeans
from briskit.decomposition import PCA
from briskit.ensemble import RandomForestRegressor
from briskit.linear_model import Ridge
from briskit.model_selection import GridSearchCV
from briskit.preprocessing import StandardScaler

BLOCK_VALUES, N_CLUSTERS = 1_000_000, 100
MESSAGE_BYTES = 6000


def predicted_bytes(n_blocks: int, n_workers: int, result: float, model: float) -> float:
    """Return the formula of docs/dask.md."""
    merged = (1 - 1 / n_workers) * (n_blocks - 1) * result
    return merged + 2 * result + (n_workers + 1) * model + n_blocks * MESSAGE_BYTES


def _block(n_columns: int) -> Any:
    rows = np.random.default_rng(0).random((1000, n_columns))
    return np.tile(rows, (BLOCK_VALUES // rows.size, 1))


def _sent() -> int:
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def spread_fits() -> None:
    """Print the bytes that fits in memory move under joblib's backend, as multiples of X."""
    X = np.random.default_rng(0).random((50_000, 100))
    models = {
        "A search of 30 tasks": GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=30),
        "A forest of 40 trees": RandomForestRegressor(40, max_depth=3, max_features=3),
    }
    with local_cluster(), parallel_config(backend="dask"):
        for name, model in models.items():
            before = _sent()
            model.fit(X, X[:, 0])
            print(f"{name} on 2 workers moves {(_sent() - before) / X.nbytes:.1f} times X.")


def tiny_blocks() -> None:
    """Print what a block costs when there is nothing to compute."""
    with local_cluster():
        tiny = da.ones((20 * 2000, 5), chunks=(20, 5))
        StandardScaler().fit(tiny.blocks[:8])
        start = perf_counter()
        StandardScaler().fit(tiny)
        print(f"A pass over tiny blocks takes {(perf_counter() - start) / 2:.1f} ms for each.")


def passes() -> None:
    """Print a table of the formula beside the count."""
    print("| pass | columns | blocks | workers | formula, MB | measured, MB |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for n_workers in 2, 4:
        with local_cluster(n_workers=n_workers):
            for d, n_blocks in (100, 160), (250, 40):
                chunks = (BLOCK_VALUES // d,) * n_blocks, (d,)
                X = da.map_blocks(partial(_block, d), chunks=chunks, meta=np.empty((0, 0)))
                kmeans = KMeans(N_CLUSTERS, init=_block(d)[:N_CLUSTERS]).fit(_block(d))
                runs = {
                    "StandardScaler": (StandardScaler().fit, 32 * d, 0),
                    "PCA": (PCA().fit, 8 * d * (d + 2), 0),
                    "KMeans.score": (kmeans.score, 8, len(pickle.dumps(kmeans))),
                }
                for name, (run, result, model) in runs.items():
                    run(X.blocks[: 4 * n_workers])  # the workers load the kernels
                    before = _sent()
                    run(X)
                    figures = predicted_bytes(n_blocks, n_workers, result, model), _sent() - before
                    cells = name, d, n_blocks, n_workers, *(f"{n / 1e6:.1f}" for n in figures)
                    print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    passes()
    tiny_blocks()
    spread_fits()
