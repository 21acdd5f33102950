"""Noticing Dask's collections without importing Dask, so that none is ever gathered unasked."""

import inspect
import sys
from abc import ABCMeta
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any, NoReturn

import numpy as np

FITS = ("fit", "partial_fit", "fit_transform", "fit_predict")
_ANSWERS = (
    "predict",
    "predict_proba",
    "predict_log_proba",
    "predict_joint_log_proba",
    "decision_function",
    "score_samples",
    "transform",
    "inverse_transform",
    "apply",
    "decision_path",
    "kneighbors",
    "kneighbors_graph",
    "radius_neighbors",
    "radius_neighbors_graph",
    "score",
)
CURE = "If the data fits in memory, call .compute() on it first."


class RemoteRows:
    """An estimator's ``_rows``, if its training rows have stayed in Dask."""

    def __reduce__(self) -> NoReturn:
        raise TypeError("The training rows are in Dask. Fit the model where it is needed")

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(f"The model's training rows are in Dask, and will not be gathered. {CURE}")


def is_lazy(value: Any) -> bool:
    """Return whether a value is a Dask collection."""
    return (
        type(value) is not np.ndarray
        and hasattr(type(value), "__dask_graph__")
        and getattr(value, "chunks", ()) is not None  # as in an xarray that is in memory
    )


def any_lazy(*values: Any) -> bool:
    """Return whether any of the values is a Dask collection."""
    return "dask" in sys.modules and any(map(is_lazy, values))


def refuse_lazy(caller: str, *values: Any) -> None:
    """Raise TypeError if any of the values is a Dask collection."""
    if any_lazy(*values):
        raise TypeError(f"{caller} cannot work out of core, and will not gather Dask input. {CURE}")


def on_dask(module: str) -> Any:
    """Return a module of ``briskit._dask``. It stands on the estimators, so it is loaded on use."""
    return import_module(f"briskit._dask.{module}")


class RoutesToDask(ABCMeta):
    """Makes the methods of briskit's estimators hand Dask input to ``briskit._dask``.

    Only a metaclass acts after ``set_output`` has wrapped a method, and that wrapper would gather.
    """

    def __init__(cls, *definition: Any, **options: Any) -> None:
        super().__init__(*definition, **options)
        if cls.__module__.partition(".")[0] != "briskit":
            return
        for name in (*FITS, *_ANSWERS):
            method = vars(cls).get(name) or _borrowed(cls, name)
            if inspect.isfunction(method):
                setattr(cls, name, _routed(cls, name, method))
            elif hasattr(method, "fn"):  # available_if
                method.fn = _routed(cls, name, method.fn)


def _borrowed(cls: type, name: str) -> Any:
    """Return the method that a public class has from one of scikit-learn's mixins, if any."""
    giver = next((base for base in cls.__mro__ if name in vars(base)), cls)
    is_borrowed = giver.__module__.startswith("sklearn.") and not cls.__name__.startswith("_")
    return vars(giver)[name] if is_borrowed else None


def _routed(owner: type, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    is_answer = name not in FITS

    @wraps(method)
    def here_or_on_dask(self: Any, *arguments: Any, **options: Any) -> Any:
        if "dask" in sys.modules and (
            any(map(is_lazy, (*arguments, *options.values())))
            or (is_answer and isinstance(self.__dict__.get("_rows"), RemoteRows))
        ):
            return on_dask("calls").call(owner, name, method, self, arguments, options)
        return method(self, *arguments, **options)

    return here_or_on_dask
