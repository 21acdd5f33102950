"""Tables in which some columns hold categories, such as text, rather than quantities."""

from collections.abc import Iterator, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from briskit._contract.inputs import Accept, check_features, check_matrix
from briskit._contract.params import NONE, InvalidParameterError, Rule, one_of
from briskit._runtime.arrays import Array

Categories = dict[int, Array]
"""For the position of each categorical column, its sorted values."""

CATEGORICAL_FEATURES = (
    one_of("auto", "from_dtype", "all")
    | NONE
    | Rule("a list of positions, names or booleans", lambda value: np.ndim(value) == 1)
)


def learn_categories(
    estimator: Any, X: Any, setting: Any, accept: Accept, *, eager: bool = False
) -> tuple[Any, Categories]:
    """Return X as ``check_features`` does, with positions for categories and NaN for missing ones.

    "auto" takes a data frame's columns of intervals, or of text that does not read as numbers.
    "from_dtype" adds the columns that have a category type. With ``eager`` both take those and
    booleans, in any table. Times and durations become seconds.
    """
    is_automatic = isinstance(setting, str) and setting != "all"
    if (setting is None or is_automatic) and not _needs_encoding(X, eager and is_automatic):
        return check_features(estimator, X, accept, reset=True), {}
    X = _as_table(estimator, X, reset=True)
    columns = list(_columns(X))
    if is_automatic:
        by_type = eager or setting == "from_dtype"
        chosen = [n for n, column in enumerate(columns) if _is_categorical(column, by_type, eager)]
    else:
        names = getattr(estimator, "feature_names_in_", None)
        chosen = [] if setting is None else _positions(setting, len(columns), names)
    factors = {n: _factorize(columns[n]) for n in chosen}
    categories = {n: _sort(distinct) for n, (_, distinct) in factors.items()}
    return _encode(X, columns, factors, categories, accept), categories


def encode_categories(estimator: Any, X: Any, categories: Categories, accept: Accept) -> Any:
    """Return X as it was given to the fit. A category that is new becomes NaN."""
    if not (categories or _needs_encoding(X, False)):
        return check_features(estimator, X, accept, reset=False)
    X = _as_table(estimator, X, reset=False)
    columns = list(_columns(X))
    return _encode(X, columns, {n: _factorize(columns[n]) for n in categories}, categories, accept)


def count_categories(categories: Categories, n_columns: int) -> Array:
    """Return for each column 0 if it is numeric, and else at least 1."""
    counts = np.zeros(n_columns, np.int64)
    for position, values in categories.items():
        counts[position] = max(1, len(values))
    return counts


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def _needs_encoding(X: Any, eager: bool) -> bool:
    if not _is_frame(X):
        if isinstance(X, np.ndarray) and X.dtype.kind in "Mm":
            return True
        return eager and not sparse.issparse(X) and np.asarray(X).dtype.kind in "OUSTb"
    return eager or not all(
        kind.is_numeric() if hasattr(kind, "is_numeric") else kind.kind in "fiub"
        for kind in set(X.dtypes)
    )


def _as_table(estimator: Any, X: Any, *, reset: bool) -> Any:
    """Return a data frame or a 2-D array, once its columns are recorded or compared."""
    if sparse.issparse(X):
        X = check_matrix(X, Accept(sparse=("csr",), nan=True)).toarray()
    elif not _is_frame(X):
        table = np.asarray(X)
        X = np.asarray(X, object) if table.dtype.kind in "UST" else table  # numbers stay numbers
    if len(X.shape) != 2 or 0 in X.shape or getattr(X, "dtype", np.dtype(float)).kind == "c":
        check_matrix(np.zeros(X.shape, getattr(X, "dtype", float)), Accept())  # for its message
    return validate_data(estimator, X, "no_validation", reset=reset, skip_check_array=True)


def _columns(X: Any) -> Iterator[Any]:
    if hasattr(X, "iloc"):
        return (column.array for _, column in X.items())
    return iter(X.get_columns() if _is_frame(X) else X.T)


def _is_categorical(column: Any, by_type: bool, booleans: bool) -> bool:
    import pandas as pd

    type_name = str(column.dtype).lower()
    if by_type and type_name.startswith(("categor", "enum")):
        return True
    if type_name.startswith("bool"):
        return booleans
    if getattr(column.dtype, "kind", None) not in ("O", None):
        return False
    distinct = _factorize(column)[1]
    if any(isinstance(value, pd.Interval) for value in distinct):
        return True
    try:
        np.array([value for value in distinct if isinstance(value, (str, bytes))], np.float64)
    except ValueError:
        return True
    return booleans and any(isinstance(value, (bool, np.bool_)) for value in distinct)


def _positions(setting: Any, n_columns: int, names: Array | None) -> list[int]:
    if isinstance(setting, str):
        return list(range(n_columns))
    entries = list(setting)
    if entries and all(isinstance(entry, (bool, np.bool_)) for entry in entries):
        if len(entries) == n_columns:
            return np.flatnonzero(entries).tolist()
        raise InvalidParameterError(
            f"categorical_features has {len(entries)} booleans; give one for each of the "
            f"{n_columns} columns of X."
        )
    known = {} if names is None else {name: n for n, name in enumerate(names)}
    positions = [known.get(entry) if isinstance(entry, str) else entry for entry in entries]
    for entry, position in zip(entries, positions, strict=True):
        if not (isinstance(position, Integral) and -n_columns <= int(position) < n_columns):
            raise InvalidParameterError(
                f"categorical_features holds {entry!r}, which is neither the name nor the position "
                f"of one of the {n_columns} columns of X."
            )
    return sorted({int(position) % n_columns for position in positions})  # type: ignore[arg-type]


def _factorize(column: Any) -> tuple[Array, list[Any]]:
    """Return each row's position among the distinct values, or -1 if it is missing; and those."""
    import pandas as pd  # slow to import, and most fits have no categories

    if not isinstance(column, pd.api.extensions.ExtensionArray):
        column = np.asarray(column)
        column = column.astype(column.dtype.newbyteorder("="), copy=False)
    try:
        codes, distinct = pd.factorize(column)
    except TypeError as error:
        raise TypeError(f"Each category argument must be a string or a number ({error}).") from None
    return codes, distinct.tolist()


def _sort(values: list[Any]) -> Array:
    import pandas as pd

    def place(value: Any) -> tuple[int, Any]:
        if isinstance(value, Real):
            return 0, value
        return (1, value) if isinstance(value, pd.Interval) else (2, str(value))

    return np.fromiter(sorted(values, key=place), object, len(values))


def _encode(
    X: Any,
    columns: list[Any],
    factors: Mapping[int, tuple[Array, list[Any]]],
    categories: Categories,
    accept: Accept,
) -> Array:
    import pandas as pd

    encoded = np.empty(X.shape, order="F")
    for n, column in enumerate(columns):
        label = repr(list(X.columns)[n]) if _is_frame(X) else str(n)
        if n in factors:
            encoded[:, n] = _look_up(*factors[n], categories[n], label)
            continue
        try:
            encoded[:, n] = _quantities(column)
        except TypeError as cause:
            raise TypeError(
                f"Column {label} of X holds neither numbers nor text ({cause}). Convert it, with "
                "pandas.to_datetime if it holds dates, or name it in categorical_features."
            ) from None
        except ValueError as cause:
            raise ValueError(
                f"Column {label} of X holds text ({cause}). Name it in categorical_features when "
                "fitting, or drop it."
            ) from None
    if np.isinf(encoded).any():
        check_matrix(pd.DataFrame(encoded, columns=getattr(X, "columns", None)), accept)
    return encoded


def _quantities(column: Any) -> Any:
    """Return a column's numbers, with times in seconds whatever unit they are stored in."""
    import pandas as pd

    kind = getattr(column.dtype, "kind", None)
    if kind == "O":
        return np.where(pd.isna(column), np.nan, np.asarray(column, object))
    if kind not in ("M", "m", None):
        return column
    values = np.asarray(column.tz_convert(None) if getattr(column, "tz", None) else column)
    if values.dtype.kind == "M":
        values = values - np.datetime64(0, "s")
    return values / np.timedelta64(1, "s") if values.dtype.kind == "m" else values


def _look_up(codes: Array, distinct: list[Any], known: Array, label: str) -> Array:
    positions = {value: float(position) for position, value in enumerate(known.tolist())}
    new = [value for value in distinct if value not in positions]
    if len(known) and isinstance(known[-1], Real) and any(isinstance(v, str) for v in new):
        raise ValueError(f"Column {label} of X holds text, where the fit had numbers. Convert it.")
    positions |= {np.inf: np.inf, -np.inf: np.inf}  # to be refused, as in any other column
    return np.array([*(positions.get(value, np.nan) for value in distinct), np.nan]).take(codes)
