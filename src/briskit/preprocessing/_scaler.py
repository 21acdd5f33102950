"""What the scalers share: applying, undoing and saving a map of each column."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import OneToOneFeatureMixin

from briskit._engines.rescale import UNBOUNDED, rescale, rescale_entries
from briskit._runtime.arrays import Array
from briskit.preprocessing._transformer import (
    _Transformer,
    as_narrow_as,
    may_overwrite,
    refuse_values,
    with_entries,
)

EPSILON = np.finfo(np.float64).eps


class _Scaler(OneToOneFeatureMixin, _Transformer):
    """A transformer that shifts and scales each column.

    Scripts assign to attributes such as ``scale_``, for example to undo one column's scaling. So
    the map that a fit prepares is used only while the attributes behind it are unchanged.
    """

    _derived = ("_prepared",)
    _learned: ClassVar[tuple[str, ...]]
    _prepared: tuple[object, Array] | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return "scale_" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _build_map(self) -> Array:
        """Return the engine's table for the present attributes."""
        raise NotImplementedError

    def _fingerprint(self) -> object:
        """Return a value that changes whenever the map should."""
        raise NotImplementedError

    def _forget(self) -> None:
        for name in (*self._learned, *self._derived):
            self.__dict__.pop(name, None)

    def _prepare(self) -> None:
        self._prepared = self._fingerprint(), self._build_map()

    def _restore(self) -> None:
        for name in self._learned:
            value = np.asarray(getattr(self, name, None))
            if value.shape or value.item() is not None:
                width = getattr(self, "n_features_in_", value.size)
                is_sound = value.dtype.kind in "fiu" and value.shape[-1:] in ((), (1,), (width,))
                self._check_loaded(is_sound, f"{name} does not hold a number for each column")

    def _apply(
        self,
        values: Any,
        X: Any,
        copy: bool,
        inverse: bool = False,
        bounds: tuple[float, float] = UNBOUNDED,
    ) -> Any:
        """Map the checked ``values`` of the input X."""
        prepared = self._prepared
        table = (
            prepared[1] if prepared and prepared[0] == self._fingerprint() else self._build_map()
        )
        if table.shape[1] != values.shape[1] and table.shape[1] != 1:
            raise ValueError(
                f"X has {values.shape[1]} features, but {type(self).__name__} is expecting "
                f"{table.shape[1]} features as input."
            )
        in_place = not copy and may_overwrite(values, X, allow_nan=True)
        if type(values) is np.ndarray:
            result, is_finite = rescale(values, table, inverse, bounds, in_place)
            result = as_narrow_as(X, result)
        else:
            data = values.data if in_place else np.empty(len(values.data), values.dtype)
            is_finite = rescale_entries(values, table, inverse, data)
            result = with_entries(values, data, X)
        if not is_finite:
            refuse_values(X, allow_nan=True)
        return result


def contents(value: Any) -> object:
    """Return something that compares equal while an attribute's value is unchanged."""
    return np.asarray(value).tobytes()
