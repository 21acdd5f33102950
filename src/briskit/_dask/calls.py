"""What each call that involves Dask comes to."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from briskit._contract.estimator import Estimator, all_or_nothing
from briskit._contract.lazy_inputs import CURE, FITS, RemoteRows, any_lazy, is_lazy, refuse_lazy
from briskit._contract.scoring import accuracy
from briskit._dask import bayes, kmeans, least_squares, logistic, neighbors, pca, scalers
from briskit._dask.answers import Question, answer_lazily
from briskit._dask.blocks import Blocks
from briskit.cluster import KMeans
from briskit.decomposition import PCA, SparseCoder
from briskit.linear_model import ElasticNet, LinearRegression, LogisticRegression, Ridge
from briskit.model_selection import GridSearchCV, RandomizedSearchCV
from briskit.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from briskit.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from briskit.preprocessing import MinMaxScaler, Normalizer, PolynomialFeatures, StandardScaler

_FITS: Mapping[type, Callable[[Any, Blocks], None]] = {
    StandardScaler: scalers.fit_standard,
    MinMaxScaler: scalers.fit_min_max,
    **dict.fromkeys((Normalizer, PolynomialFeatures, SparseCoder), scalers.fit_columns),
    **dict.fromkeys((LinearRegression, Ridge, ElasticNet), least_squares.fit),
    LogisticRegression: logistic.fit,
    PCA: pca.fit,
    **dict.fromkeys((GaussianNB, MultinomialNB, CategoricalNB), bayes.fit),
    KMeans: kmeans.fit,
    **dict.fromkeys((NearestNeighbors, KNeighborsClassifier, KNeighborsRegressor), neighbors.fit),
}


def call(
    owner: type,
    name: str,
    method: Callable[..., Any],
    model: Any,
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    """Do what ``method(model, *arguments, **options)`` would for rows in memory, or refuse."""
    named = _by_name(method, (model, *arguments), options)
    if name in FITS:
        return all_or_nothing(_fit)(model, name, named)
    if name == "score":
        return _score(model, method, named)
    X = named.pop("X", None)
    refuse_lazy(f"{type(model).__name__}.{name}, in any argument but X,", *named.values())
    question = Question(type(model).__mro__.index(owner), name, named)
    if isinstance(vars(model).get("_rows"), RemoteRows):
        return neighbors.answer(model, question, X)
    return answer_lazily(model, question, X)


def _by_name(
    method: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]
) -> dict[str, Any]:
    """Return the arguments after ``self``, with the rows under the name X."""
    signature = inspect.signature(method)
    bound = signature.bind(*arguments, **options)
    _, rows, *_ = signature.parameters
    named: dict[str, Any] = {}
    for name, value in list(bound.arguments.items())[1:]:
        is_bundle = signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
        named |= value if is_bundle else {"X" if name == rows else name: value}
    return named


def _fit(model: Any, name: str, named: dict[str, Any]) -> Any:
    caller, X = type(model).__name__, named["X"]
    fit = next((_FITS[cls] for cls in type(model).__mro__ if cls in _FITS), None)
    if fit is None or name == "partial_fit":
        refuse_lazy(f"{caller}.{name}", *named.values())
    assert fit is not None
    if not is_lazy(X):
        raise TypeError(f"{caller}.{name} got X in memory, but y or sample_weight in Dask. {CURE}")
    if name == "fit_transform":  # which may take any keyword
        inspect.signature(model.fit).bind(X, **{k: v for k, v in named.items() if k != "X"})
    model._check_parameters()
    y = named.get("y") if model.__sklearn_tags__().target_tags.required else None
    fit(model, Blocks(X, y, named.get("sample_weight")))
    if isinstance(model, KMeans):
        model.__dict__.pop("labels_", None)  # or an earlier fit's would travel with the model
        model.labels_ = KMeans.predict(model, X)
    if name == "fit_transform":
        return model.transform(X)
    return model.labels_ if name == "fit_predict" else model


def _score(model: Any, method: Callable[..., Any], named: dict[str, Any]) -> float:
    if isinstance(model, KMeans) and any_lazy(named["X"]):
        return kmeans.score(model, Blocks(named["X"], None, named.get("sample_weight")))
    if isinstance(model, (GridSearchCV, RandomizedSearchCV)):
        winner = model._winner("score")
        steps = winner if isinstance(winner, Pipeline) else [winner]
        if model.scoring is not None or not all(isinstance(step, Estimator) for step in steps):
            raise TypeError(
                "This search's scorer would gather Dask input. Give its predictions to a metric "
                f"of briskit's instead. {CURE}"
            )
    elif is_classifier(model):
        return accuracy(named["y"], model.predict(named["X"]), named.get("sample_weight"))
    return method(model, **named)
