"""Topic models, sparse codes and non-negative factors of documents, patches and faces."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from scipy import ndimage, sparse

from benchmarks.workloads import INTELEX, Workload, real_data

_workload = partial(Workload, without=(INTELEX,))  # it has none of these estimators
Maker = Callable[[], Any]


def _documents(n_documents: int, n_words: int, length: int = 150) -> Maker:
    """Return a maker of counts from 30 topics, with Zipf's law and lengths that vary widely."""

    def make() -> Any:
        rng = np.random.default_rng(0)
        lengths = 1 + rng.lognormal(np.log(length) - 0.4, 0.9, n_documents).astype(int)
        shares = rng.multinomial(lengths, rng.dirichlet(np.full(30, 0.05), n_documents))
        rows, words = [], []
        for counts in shares.T:
            odds = rng.lognormal(0, 2, n_words) / np.arange(20, n_words + 20)
            rows.append(np.arange(n_documents, dtype=np.int32).repeat(counts))
            words.append(rng.choice(n_words, counts.sum(), p=odds / odds.sum()).astype(np.int32))
        places = np.concatenate(rows), np.concatenate(words)
        return sparse.csr_array((np.ones(lengths.sum()), places), (n_documents, n_words))

    return make


def _weighted(documents: Maker) -> Maker:
    """Return a maker of tf-idf rows of unit length."""

    def make() -> Any:
        X = documents()
        X.data *= 1 + np.log(X.shape[0] / np.bincount(X.indices)[X.indices])
        X.data /= np.sqrt((X * X).sum(axis=1)).repeat(np.diff(X.indptr))
        return X

    return make


def _pictures(count: int, side: int, dtype: Any = np.float64) -> Maker:
    """Return a maker of pictures in [0, 1] that share one outline, with detail at every scale."""

    def make() -> np.ndarray:
        rng = np.random.default_rng(0)
        widths = 2.0 ** np.arange(-1, np.log2(side) - 1)
        noise = partial(rng.normal, size=(count + 1, side, side))
        X = sum(w**1.3 * ndimage.gaussian_filter(noise(), (0, w, w), mode="wrap") for w in widths)
        X = (X[1:] + X[0]).reshape(count, -1)
        return (1 / (1 + np.exp(-X / X.std()))).astype(dtype)

    return make


def _patches(count: int, side: int = 8) -> Maker:
    def make() -> np.ndarray:
        X = _pictures(count, side)()
        X -= X.mean(axis=1, keepdims=True)
        return X / X.std()

    return make


def _beats_word_frequencies(X: Any, mixtures: np.ndarray, topics: np.ndarray) -> bool:
    X = sparse.coo_array(X[:500])
    topics, frequencies = topics / topics.sum(axis=1, keepdims=True), topics.sum(axis=0)
    modelled = np.vecdot(mixtures[X.row], topics.T[X.col])
    return X.data @ np.log(modelled * frequencies.sum() / frequencies[X.col]) > 0


def _topics(name: str, data: Maker, k: int, **settings: Any) -> Workload:
    return _workload(
        f"LDA fit, {name}, k={k}",
        data,
        lambda lib, X: lib.decomposition.LatentDirichletAllocation(
            k, random_state=0, n_jobs=-1, **settings
        ).fit(X),
        lambda X, model: _beats_word_frequencies(X, model.transform(X[:500]), model.components_),
    )


def _mixtures(name: str, data: Maker, k: int, n_queries: int) -> Workload:
    def setup(lib: ModuleType, X: Any) -> tuple[Any, Any]:
        model = lib.decomposition.LatentDirichletAllocation(k, max_iter=3, random_state=0)
        return model.fit(X[:500]).set_params(n_jobs=-1 if n_queries > 1 else None), X[:n_queries]

    return _workload(
        f"LDA transform, {name}, k={k}",
        data,
        lambda lib, fitted: (fitted[0].transform(fitted[1]), fitted[0].components_),
        lambda X, answer: _beats_word_frequencies(X[:n_queries], *answer),
        setup,
    )


def _codes(method: str, n_signals: int, side: int, n_atoms: int, **settings: Any) -> Workload:
    def data() -> tuple[np.ndarray, np.ndarray]:
        X, atoms = np.split(_patches(n_signals + n_atoms, side)(), [n_signals])
        return X, atoms / np.linalg.norm(atoms, axis=1, keepdims=True)

    def check(given: tuple[np.ndarray, np.ndarray], codes: np.ndarray) -> bool:
        X, atoms = given
        if method == "threshold":
            return np.allclose(codes, X @ atoms.T - (X @ atoms.T).clip(-1, 1))
        pulls = abs((X - codes @ atoms) @ atoms.T)
        if method == "lars":  # the active atoms' products with the residual are level
            return (
                np.median(pulls.max(axis=1) - pulls.min(axis=1, where=codes != 0, initial=9e9))
                < 1e-6
            )
        return np.median(abs(pulls[codes != 0] - (method != "omp"))) < 1e-6

    return _workload(
        f"SparseCoder {method}, {n_signals} x {side * side}, {n_atoms} atoms",
        data,
        lambda lib, given: lib.decomposition.SparseCoder(
            given[1],
            transform_algorithm=method,
            n_jobs=-1 if n_signals > 1 and method != "lasso_cd" else None,
            **settings,
        ).transform(given[0]),
        check,
    )


def _dictionary(name: str, data: Maker, k: int, **settings: Any) -> Workload:
    def run(lib: ModuleType, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        model = lib.decomposition.DictionaryLearning(k, random_state=0, n_jobs=-1, **settings)
        return model.fit_transform(X), model.components_

    def check(X: np.ndarray, answer: tuple[np.ndarray, np.ndarray]) -> bool:
        codes, atoms = answer
        return ((X - codes @ atoms) ** 2).sum() + 2 * abs(codes).sum() < 0.7 * (X**2).sum()

    return _workload(f"DictionaryLearning, {name}, {k} atoms", data, run, check)


def _parts(n_rows: int, n_columns: int, count: int) -> Maker:
    def make() -> np.ndarray:
        rng = np.random.default_rng(0)
        W, H = rng.gamma(0.5, size=(n_rows, count)), rng.gamma(0.5, size=(count, n_columns))
        return W @ H + rng.random((n_rows, n_columns))

    return make


def _beats_rank_one(X: Any, factors: tuple[np.ndarray, np.ndarray]) -> bool:
    def excess(W: np.ndarray, H: np.ndarray) -> float:
        W, H = W.astype(float), H.astype(float)
        return np.vdot(W.T @ W, H @ H.T) - 2 * np.vdot(X @ H.T, W)

    margins = X.sum(axis=1)[:, None], X.sum(axis=0)[None] / X.sum()
    return min(factors[0].min(), factors[1].min()) >= 0 and excess(*factors) < excess(*margins)


def _factors(name: str, data: Maker, k: int, **settings: Any) -> Workload:
    def run(lib: ModuleType, X: Any) -> tuple[np.ndarray, np.ndarray]:
        model = lib.decomposition.NMF(k, random_state=0, **settings)
        return model.fit_transform(X), model.components_

    return _workload(f"NMF {name}, k={k}", data, run, _beats_rank_one)


def _weights(name: str, data: Maker, k: int, n_queries: int) -> Workload:
    def setup(lib: ModuleType, X: Any) -> tuple[Any, Any]:
        model = lib.decomposition.NMF(k, init="nndsvd", max_iter=20, random_state=0).fit(X[:2000])
        return model.set_params(max_iter=200), X[:n_queries]

    return _workload(
        f"NMF transform, {name}, k={k}",
        data,
        lambda lib, fitted: (fitted[0].transform(fitted[1]), fitted[0].components_),
        lambda X, factors: (
            factors[0].min() >= 0 and np.vdot(X[:n_queries] @ factors[1].T, factors[0]) > 0
        ),
        setup,
    )


_KL = {"solver": "mu", "beta_loss": "kullback-leibler"}
_NEWS, _FEW_NEWS = _documents(20_000, 100_000), _documents(4000, 100_000)
_ABSTRACTS = _documents(2000, 5000, 100)
_FACES = _pictures(400, 64)

WORKLOADS = [
    _topics("sparse 20k x 100k, 1 pass", _NEWS, 20, max_iter=1),
    _topics("sparse 4000 x 100k, online pass", _FEW_NEWS, 20, max_iter=1, learning_method="online"),
    _topics("sparse 2000 x 5000", _ABSTRACTS, 10),
    _topics("sparse 2000 x 5000", _ABSTRACTS, 100),
    _topics("sparse 2000 x 5000, online", _ABSTRACTS, 10, learning_method="online"),
    _topics("long documents 300 x 10k", _documents(300, 10_000, 5000), 30),
    _topics("dense 150 x 30", lambda: _documents(150, 30, 40)().toarray(), 3),
    _mixtures("sparse 20k x 100k", _NEWS, 20, 20_000),
    _mixtures("one document", _ABSTRACTS, 20, 1),
    _codes("omp", 20_000, 8, 256),
    _codes("omp", 400, 64, 300, transform_n_nonzero_coefs=50),
    _codes("omp", 1, 8, 100),
    _codes("lars", 5000, 8, 256),
    _codes("lasso_lars", 2000, 8, 256),
    _codes("lasso_cd", 2000, 8, 256),
    _codes("lasso_cd", 300, 16, 1000),
    _codes("threshold", 50_000, 8, 256),
    _dictionary("2000 x 64, 5 updates", _patches(2000), 100, max_iter=5),
    _dictionary("2000 x 64 by cd, 5 updates", _patches(2000), 100, max_iter=5, fit_algorithm="cd"),
    _dictionary("400 x 4096, 10 updates", _FACES, 15, max_iter=10),
    _dictionary("150 x 16, 30 updates", _patches(150, 4), 8, max_iter=30),
    _factors("sparse 20k x 100k", _weighted(_NEWS), 20),
    _factors("sparse 2000 x 5000", _weighted(_ABSTRACTS), 10),
    _factors("400 x 4096", _FACES, 16),
    _factors("400 x 4096 float32", _pictures(400, 64, np.float32), 50),
    _factors("100k x 64", _parts(100_000, 64, 10), 10),
    _factors("pendigits", lambda: real_data("pendigits")[0], 8),
    _factors("150 x 4", _parts(150, 4, 2), 2),
    _factors("mu, 400 x 4096", _FACES, 16, solver="mu"),
    _factors("KL, sparse 2000 x 5000", _ABSTRACTS, 20, **_KL),
    _factors("KL, 1000 x 500", _parts(1000, 500, 10), 10, **_KL),
    _factors("IS, 1000 x 500", _parts(1000, 500, 10), 10, solver="mu", beta_loss=0),
    _weights("sparse 20k x 100k", _weighted(_NEWS), 20, 20_000),
    _weights("100k x 64", _parts(100_000, 64, 10), 10, 100_000),
    _weights("one row", _parts(500, 64, 10), 10, 1),
]
