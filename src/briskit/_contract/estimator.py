"""The base of every briskit estimator: checked parameters and saved state."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache, wraps
from itertools import takewhile
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from briskit._contract.inputs import COMPRESSED, check_structure
from briskit._contract.lazy_inputs import FITS, RoutesToDask, is_lazy
from briskit._contract.params import Rule, check_parameters

_VERSION_KEY = "_briskit_format"
_SPARSE_KEY = "_briskit_sparse"
_SPARSE_CLASSES = {cls.__name__: cls for cls in COMPRESSED}


class Estimator(BaseEstimator, metaclass=RoutesToDask):
    """A scikit-learn estimator that checks its parameters and saves a versioned state.

    The saved state is the instance's attributes, less those named in ``_derived`` and any Dask
    array. They must be plain values, flat arrays or sparse matrices, never an engine's objects. A
    fit that raises or is interrupted leaves the attributes as they were before it.
    """

    _rules: ClassVar[Mapping[str, Rule]] = {}
    _derived: ClassVar[tuple[str, ...]] = ()
    _format_version: ClassVar[int] = 1

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if not cls.__module__.startswith("briskit."):
            return
        for name in FITS:
            if inspect.isfunction(method := vars(cls).get(name)):
                setattr(cls, name, all_or_nothing(method))
        # Saved files record the public name, so that private modules can move.
        if not cls.__name__.startswith("_"):
            parts = cls.__module__.split(".")
            cls.__module__ = ".".join(takewhile(lambda part: not part.startswith("_"), parts))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the estimator's parameters.

        Parameters
        ----------
        deep : bool, default=True
            Include the parameters of nested estimators, as ``outer__inner``.

        Returns
        -------
        dict
            Each parameter's value, by name.
        """
        # A search calls this for every candidate, and the inherited one reads the signature anew.
        cls: type = type(self)
        params = {name: getattr(self, name) for name in _parameter_names(cls)}
        if deep and any(hasattr(value, "get_params") for value in params.values()):
            return super().get_params(deep=True)
        return params

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") and not name.startswith("__") for name in vars(self))

    def __getstate__(self) -> dict[str, Any]:
        state = {
            name: _flatten(value)
            for name, value in vars(self).items()
            if name not in self._derived and not (name.endswith("_") and is_lazy(value))
        }
        return {**state, _VERSION_KEY: self._format_version}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop(_VERSION_KEY, None)
        if version != self._format_version:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {version}, and this release of "
                f"briskit reads format {self._format_version}. Upgrade briskit to open it."
            )
        self.__dict__.update({name: _unflatten(value) for name, value in state.items()})
        if self.__sklearn_is_fitted__():
            self._restore()

    def _restore(self) -> None:
        """Check the arrays of a loaded, fitted state, and rebuild what is in ``_derived``."""

    def _check_parameters(self) -> None:
        values = {name: getattr(self, name) for name in self._rules}
        check_parameters(type(self).__name__, self._rules, values)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _check_loaded(self, is_sound: bool, what: str) -> None:
        if not is_sound:
            raise ValueError(f"This saved {type(self).__name__} is damaged: {what}. Fit it again.")


def _flatten(value: Any) -> Any:
    """Turn a sparse matrix into its arrays, so that no file depends on SciPy's private layout."""
    if type(value) not in COMPRESSED:
        return value
    return {
        _SPARSE_KEY: (type(value).__name__, value.shape, value.data, value.indices, value.indptr)
    }


def _unflatten(value: Any) -> Any:
    if not (isinstance(value, dict) and _SPARSE_KEY in value):
        return value
    kind, shape, *arrays = value[_SPARSE_KEY]
    matrix = _SPARSE_CLASSES[kind](tuple(arrays), shape)
    check_structure(matrix, "in this saved model")
    return matrix


def all_or_nothing(fit: Callable[..., Any]) -> Callable[..., Any]:
    """Undo a failed fit, whose new column count would let a kernel read past the old arrays."""

    @wraps(fit)
    def fit_or_undo(self: Estimator, *arguments: Any, **options: Any) -> Any:
        before = self.__dict__.copy()
        try:
            return fit(self, *arguments, **options)
        except BaseException:
            self.__dict__ = before
            raise

    return fit_or_undo


@cache
def _parameter_names(cls: type) -> list[str]:
    parameters = inspect.signature(cls).parameters.values()
    return sorted(p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))
