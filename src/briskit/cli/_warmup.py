"""Compile every kernel ahead of its first use, by calling the public API on small inputs."""

import inspect
import pkgutil
import warnings
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.utils import get_tags

from briskit import _engines
from briskit._engines.finite import all_finite
from briskit._reexport import own_exports
from briskit._runtime.cache import cache_folders, unsaved_kernels
from briskit._runtime.progress import progress_bar
from briskit.neighbors import KNeighborsClassifier

_Settings = dict[str, Any]

# A value for each parameter that has no default, by its name.
_REQUIRED = {
    "estimator": KNeighborsClassifier(),
    "param_grid": {"n_neighbors": [1, 3], "weights": ["uniform", "distance"], "p": [1, 2, 3]},
    "param_distributions": {"n_neighbors": range(1, 20)},
    "param_name": "n_neighbors",
    "param_range": [1, 3],
    "n_neighbors": 5,
    "radius": 1.0,
    "dictionary": np.eye(20),
}
_METHODS = (
    *("predict", "predict_proba", "decision_function", "score", "transform"),
    *("kneighbors", "radius_neighbors"),
)
_DENSE_FORMS = (np.ascontiguousarray, np.asfortranarray)
_SPARSE_FORMS = (sparse.csr_array, sparse.csc_array)


def warm_up() -> list[Path]:
    """Compile what is not yet in the cache, and return the folders that hold it."""
    steps = [*_engine_steps(), *_public_steps()]
    _run(partial(all_finite, np.zeros(1)))  # fails at once if nothing can be stored
    # Numba compiles on one thread, so the steps go to processes, which share the cache on disk.
    finished = Parallel(-1, batch_size=1, return_as="generator_unordered")(
        map(delayed(_run), steps)
    )
    with progress_bar(len(steps), "compiling", show=True) as advance:
        for _ in finished:
            advance(1)
    return [folder for folder in cache_folders() if folder.is_dir()]


def _run(step: Callable[[], object]) -> None:
    with warnings.catch_warnings(action="ignore"):  # they would be about the made-up data
        step()
    if unsaved_kernels:
        raise OSError(
            f"Cannot write to {' or '.join(str(f.parent) for f in cache_folders())}. "
            "Set BRISKIT_CACHE_DIR to a folder that you can write to."
        )


def _public_steps() -> Iterator[Callable[[], None]]:
    """Yield a use of each export, as its package's ``_warmup`` module declares.

    That module may hold three collections of name patterns: ``VARIANTS``, with the settings that
    reach other kernels; ``SPARSE_FUNCTIONS``, since functions have no tags; ``WITHOUT_KERNELS``.
    """
    for public_name, export in own_exports().items():
        if _matches(public_name, "WITHOUT_KERNELS"):
            continue
        use = partial(_use_function, takes_sparse=bool(_matches(public_name, "SPARSE_FUNCTIONS")))
        variants = _declared(public_name, "VARIANTS")
        others: list[_Settings] = [
            settings for key in _matches(public_name, "VARIANTS") for settings in variants[key]
        ]
        for settings in [{}, *others]:
            yield partial(_use_estimator if hasattr(export, "fit") else use, export, settings)


def _declared(public_name: str, collection: str) -> Any:
    module = f"briskit.{public_name.partition('.')[0]}._warmup"
    return getattr(import_module(module), collection, ()) if find_spec(module) else ()


def _matches(public_name: str, collection: str) -> list[str]:
    name = public_name.partition(".")[2]
    return [key for key in _declared(public_name, collection) if fnmatchcase(name, key)]


def _engine_steps() -> list[Callable[[], None]]:
    """Return the engines' ``warm_up*`` functions, for the routes that only large inputs reach."""
    engines = pkgutil.iter_modules(_engines.__path__, f"{_engines.__name__}.")
    modules = [f"{engine.name}.warmup" for engine in engines if engine.ispkg]
    scopes = [vars(import_module(module)) for module in modules if find_spec(module)]
    return [scope[name] for scope in scopes for name in scope if name.startswith("warm_up")]


def _use_estimator(cls: type, settings: _Settings) -> None:
    estimator = _call(cls, _REQUIRED, **settings)
    if not get_tags(estimator).input_tags.two_d_array:
        return
    forms = _DENSE_FORMS + (_SPARSE_FORMS if get_tags(estimator).input_tags.sparse else ())
    for inputs in _inputs(forms):
        _call(estimator.fit, inputs)
        for method in _METHODS:
            if hasattr(estimator, method):
                _call(getattr(estimator, method), inputs)
        if hasattr(estimator, "inverse_transform"):
            estimator.inverse_transform(estimator.transform(inputs["X"]))


def _use_function(function: Callable[..., Any], settings: _Settings, takes_sparse: bool) -> None:
    forms = _DENSE_FORMS if "X" in inspect.signature(function).parameters else _DENSE_FORMS[:1]
    for inputs in _inputs(forms + (_SPARSE_FORMS if takes_sparse else ())):
        _call(function, _REQUIRED | inputs, **settings)


def _inputs(forms: tuple[Callable[..., Any], ...]) -> Iterator[_Settings]:
    """Yield small arguments of each type that kernels are compiled for."""
    rng = np.random.default_rng(0)
    labels = np.arange(60) % 3
    for form, dtype, weights in product(forms, (np.float64, np.float32), (None, labels + 1.0)):
        X = rng.random((60, 20)) * (rng.random((60, 20)) < 0.5)
        yield {
            "X": form(X.astype(dtype)),
            "sample_weight": weights,
            **dict.fromkeys(("y", "y_true", "y_pred", "labels"), labels.astype(dtype)),
        }


def _call(function: Callable[..., Any], offered: _Settings, **settings: Any) -> Any:
    """Call a function with those of the offered arguments that it names."""
    named = inspect.signature(function).parameters
    return function(**{name: offered[name] for name in named if name in offered} | settings)
