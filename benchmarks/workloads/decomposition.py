"""PCA, truncated SVD, factor analysis and ICA, on tall, wide and sparse tables."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, svds
from sklearn import datasets

from benchmarks.workloads import INTELEX, Workload, real_data
from benchmarks.workloads._supervised import words

Source = Callable[[], Any]


def _table(n_rows: int, n_columns: int, dtype: Any = np.float64) -> Source:
    """Return a source of positive rows whose variances fall by a power law, as images' do."""

    def make() -> np.ndarray:
        rng, rank = np.random.default_rng(0), min(n_columns, 200)
        axes = rng.normal(size=(rank, n_columns)) / np.arange(1, rank + 1)[:, None] ** 0.6
        X = rng.normal(size=(n_rows, rank)) @ axes
        X += rng.random(X.shape) + 4
        return X.astype(dtype, copy=False)

    return make


def _factors(n_rows: int, n_columns: int, n_factors: int) -> Source:
    def make() -> np.ndarray:
        rng = np.random.default_rng(0)
        common = rng.normal(size=(n_rows, n_factors)) @ rng.normal(size=(n_factors, n_columns))
        return common + rng.normal(size=common.shape) * rng.uniform(0.5, 3, n_columns)

    return make


def _mixture(n_rows: int, n_columns: int, n_sources: int, dtype: Any = np.float64) -> Source:
    def make() -> np.ndarray:
        rng = np.random.default_rng(0)
        X = rng.laplace(size=(n_rows, n_sources)) @ rng.normal(size=(n_sources, n_columns))
        return (X + 0.01 * rng.normal(size=X.shape)).astype(dtype)

    return make


def _documents(n_rows: int, n_columns: int) -> Source:
    return lambda: words(n_rows, n_columns, 20, unit=True)()[0]


def _real(name: str) -> Source:
    load = getattr(datasets, f"load_{name}", None)
    return lambda: load().data if load else real_data(name)[0]


def _captures(X: Any, components: np.ndarray, centre: bool, share: float) -> bool:
    """Return whether orthonormal components hold that share of the most that so many can."""
    X, components, count = X.astype(float), components.astype(float), len(components)
    mean = np.asarray(X.mean(axis=0)).ravel() * centre
    if sparse.issparse(X):
        centred = LinearOperator(
            X.shape, lambda v: X @ v - mean @ v, lambda u: X.T @ u.ravel() - mean * u.sum()
        )
        best = (svds(centred, count, tol=1e-3, return_singular_vectors=False) ** 2).sum()
    else:
        tall = max(X - mean, (X - mean).T, key=len)
        best = np.linalg.eigvalsh(tall.T @ tall)[-count:].sum()
    held = ((X @ components.T - mean @ components.T) ** 2).sum()
    return np.allclose(components @ components.T, np.eye(count), atol=1e-3) and held >= share * best


def _pca(title: str, data: Source, count: Any, **settings: Any) -> Workload:
    return Workload(
        ", ".join([f"PCA({count}) fit", title, *settings.values()]),
        data,
        lambda lib, X: lib.decomposition.PCA(count, random_state=0, **settings).fit(X).components_,
        lambda X, components: _captures(X, components, True, 0.998),
    )


def _transform(title: str, data: Source, count: int, n_rows: int | None = None) -> Workload:
    return Workload(
        f"PCA({count}) transform, {title}",
        data,
        lambda lib, fitted: (fitted[0], fitted[0].transform(fitted[1])),
        lambda X, answer: np.allclose(
            answer[1], (X[:n_rows] - answer[0].mean_) @ answer[0].components_.T, atol=1e-3
        ),
        lambda lib, X: (lib.decomposition.PCA(count).fit(X), X[:n_rows]),
    )


def _truncated(title: str, data: Source, count: int, **settings: Any) -> Workload:
    def run(lib: Any, X: Any) -> np.ndarray:
        model = lib.decomposition.TruncatedSVD(count, random_state=0, **settings)
        model.fit_transform(X)
        return model.components_

    return Workload(
        ", ".join([f"TruncatedSVD({count})", title, *settings.values()]),
        data,
        run,
        lambda X, components: _captures(X, components, False, 0.99),
        without=(INTELEX,),
    )


def _is_stationary(X: np.ndarray, model: Any) -> bool:
    """Return whether each column's variance is the model's, as at a maximum of the likelihood."""
    implied = (model.components_**2).sum(axis=0) + model.noise_variance_
    return np.allclose(implied, X.var(axis=0), rtol=0.02, atol=1e-9)


def _factor_analysis(title: str, data: Source, count: int) -> Workload:
    return Workload(
        f"FactorAnalysis({count}), {title}",
        data,
        lambda lib, X: lib.decomposition.FactorAnalysis(count).fit(X),
        _is_stationary,
        without=(INTELEX,),
    )


def _are_unmixed(X: np.ndarray, sources: np.ndarray) -> bool:
    """Judge by kurtosis: a Laplace source has 6, and an even mixture of two has 4.5."""
    sources = sources.astype(float)
    is_white = linalg.norm(np.cov(sources.T) - np.eye(sources.shape[1]), 2) < 0.01
    return is_white and np.median((sources**4).mean(axis=0)) > 5.3


def _ica(title: str, data: Source, count: int, **settings: Any) -> Workload:
    return Workload(
        ", ".join([f"FastICA({count})", title, *settings.values()]),
        data,
        lambda lib, X: lib.decomposition.FastICA(count, random_state=0, **settings).fit_transform(
            X
        ),
        _are_unmixed,
        without=(INTELEX,),
    )


_FACES, _NEWS = _table(400, 4096), _documents(20_000, 100_000)

WORKLOADS = [
    _pca("iris", _real("iris"), 2),
    _pca("digits", _real("digits"), 0.95),
    _pca("1M x 10", _table(1_000_000, 10), 3),
    _pca("100k x 100", _table(100_000, 100), 10),
    _pca("20k x 784", _table(20_000, 784), 50),
    _pca("20k x 784 float32", _table(20_000, 784, np.float32), 50),
    _pca("5000 x 2000", _table(5000, 2000), 20),
    _pca("3000 x 600", _table(3000, 600), None),
    _pca("400 x 4096", _FACES, None),
    _pca("400 x 4096", _FACES, 50),
    _pca("400 x 4096 float32", _table(400, 4096, np.float32), 150),
    _pca("sparse 20k x 100k", _NEWS, 20),
    _transform("1M x 10", _table(1_000_000, 10), 3),
    _transform("20k x 784", _table(20_000, 784), 50),
    _transform("one row", _table(1000, 30), 5, 1),
    _truncated("sparse 20k x 100k", _NEWS, 2),
    _truncated("sparse 20k x 100k", _NEWS, 100),
    _truncated("sparse 20k x 100k", _NEWS, 50, algorithm="arpack"),
    _truncated("sparse 100k x 5000", _documents(100_000, 5000), 30),
    _truncated("50k x 200", _table(50_000, 200), 20),
    _factor_analysis("iris", _real("iris"), 2),
    _factor_analysis("digits", _real("digits"), 10),
    _factor_analysis("50k x 50", _factors(50_000, 50, 5), 5),
    _factor_analysis("5000 x 500", _factors(5000, 500, 20), 20),
    _factor_analysis("400 x 4096", _factors(400, 4096, 10), 10),
    _ica("2000 x 3", _mixture(2000, 3, 3), 3),
    _ica("200k x 20", _mixture(200_000, 20, 20), 20),
    _ica("100k x 10", _mixture(100_000, 10, 10), 10, algorithm="deflation"),
    _ica("50k x 64 float32", _mixture(50_000, 64, 64, np.float32), 64, fun="exp"),
    _ica("4096 x 400", _mixture(4096, 400, 10), 10),
]
