"""What ``scoring=`` means, and the scoring of one fitted candidate."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache, partial
from numbers import Real
from traceback import format_exc
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.metrics import check_scoring, get_scorer, get_scorer_names, make_scorer
from sklearn.utils.metadata_routing import get_routing_for_object

from briskit import metrics
from briskit._contract.params import InvalidParameterError
from briskit.model_selection._class_scores import CLASS_SCORES, score_classes
from briskit.model_selection._fitting import Fitted
from briskit.model_selection._folds import Fold, Sample

SOLE = "score"
"""The name of a score that the user did not name."""

_NATIVE_METRICS: dict[str, tuple[Callable[..., Any], int]] = {
    "accuracy": (metrics.accuracy_score, 1),
    "r2": (metrics.r2_score, 1),
    "neg_mean_squared_error": (metrics.mean_squared_error, -1),
    "neg_root_mean_squared_error": (metrics.root_mean_squared_error, -1),
    "neg_mean_absolute_error": (metrics.mean_absolute_error, -1),
}
_METRIC_SCORER = type(make_scorer(metrics.r2_score))
_RESPONSES = ("predict", "predict_proba", "predict_log_proba", "decision_function")


class Scorer(NamedTuple):
    """One way to score."""

    public: Any
    """The scorer as users and metadata routing see it."""
    call: Callable[..., Any]
    """The same, with less overhead."""
    only_predicts: bool
    """It asks only for predictions, so a pipeline's last step can stand in for the pipeline."""
    is_native: bool


class Scores(NamedTuple):
    """What the scorers made of one candidate on some rows."""

    values: dict[str, Any]
    """By name. A scorer that failed has no entry."""
    are_named: bool
    errors: list[str]


class Scoring:
    """The scorers that a ``scoring`` argument stands for."""

    def __init__(self, estimator: Any, scoring: Any) -> None:
        self._estimator = estimator
        self.is_multiple = isinstance(scoring, (list, tuple, set, dict))
        choices = _name_choices(scoring) if self.is_multiple else {SOLE: scoring}
        self.scorers = {name: _resolve(estimator, choice) for name, choice in choices.items()}
        self._uses_own_score = {name for name, choice in choices.items() if choice is None}
        self.is_native = all(scorer.is_native for scorer in self.scorers.values())

    @property
    def public(self) -> Any:
        """The scorer, or a dict of several."""
        scorers = {name: scorer.public for name, scorer in self.scorers.items()}
        return scorers if self.is_multiple else scorers[SOLE]

    def takes_weights(self, name: str) -> bool:
        """Return whether the named scorer has a ``sample_weight`` parameter."""
        scorer = self.scorers[name].public
        if isinstance(scorer, _METRIC_SCORER):
            return "sample_weight" in get_routing_for_object(scorer).score.requests
        function = self._estimator.score if name in self._uses_own_score else scorer
        return "sample_weight" in inspect.signature(function).parameters

    def score(self, fitted: Fitted, fold: Fold, *, on_train: bool, strict: bool) -> Scores:
        """Apply every scorer. One that fails is noted, or with ``strict`` raises."""
        rows, source = (fold.train, fitted.train) if on_train else (fold.test, fitted.test)
        predictor = fitted.predictor
        if len(self.scorers) > 1:
            predictor, source = _Remembering(predictor), cache(source)
        values, errors = {}, []
        for name, scorer in self.scorers.items():
            params = fold.data.score_params[name].cut(rows)
            try:
                if scorer.only_predicts and not (params and self._pipeline_routes(name)):
                    values[name] = _apply(scorer, predictor, source(), params, fitted.is_step)
                else:
                    sample = fold.cut(rows, fitted.recipe.steps[0].is_pairwise)
                    values[name] = _apply(scorer, fitted.whole(), sample, params, False)
            except Exception:
                if strict:
                    raise
                errors.append(format_exc())
        returned_dict = not self.is_multiple and isinstance(values.get(SOLE), dict)
        named = values[SOLE] if returned_dict else values
        numbers = {name: _as_number(value, name) for name, value in named.items()}
        return Scores(numbers, self.is_multiple or returned_dict, errors)

    def _pipeline_routes(self, name: str) -> bool:
        """Return whether a pipeline, and not the search, decides which step gets the metadata."""
        return name in self._uses_own_score and get_config()["enable_metadata_routing"]


class _Remembering:
    """An estimator that computes each kind of prediction once. It serves one set of rows."""

    def __init__(self, estimator: Any) -> None:
        self._estimator = estimator
        self._responses: dict[str, Any] = {}

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._estimator, name)
        if name not in _RESPONSES:
            return attribute

        def respond(X: Any) -> Any:
            if name not in self._responses:
                self._responses[name] = attribute(X)
            return self._responses[name]

        respond.__name__ = name  # scorers tell the methods apart by it
        return respond


def _name_choices(scoring: Any) -> Mapping[str, Any]:
    names = list(scoring)
    if not (
        names and all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    ):
        raise InvalidParameterError(
            f"scoring={scoring!r} must be a non-empty list of distinct scoring names, or a dict "
            "that maps names of your choice to scorers."
        )
    return scoring if isinstance(scoring, dict) else {name: name for name in names}


def _resolve(estimator: Any, choice: Any) -> Scorer:
    if choice is None:
        return Scorer(check_scoring(estimator), _own_score, True, True)
    if isinstance(choice, str):
        if choice in _NATIVE_METRICS:
            metric, sign = _NATIVE_METRICS[choice]
            public = make_scorer(metric, greater_is_better=sign > 0)
            return Scorer(public, partial(_score_predictions, metric, sign), True, True)
        if choice in CLASS_SCORES:
            public = get_scorer(choice)
            return Scorer(public, partial(score_classes, CLASS_SCORES[choice], public), True, True)
        if choice not in get_scorer_names():
            raise InvalidParameterError(
                f"scoring={choice!r} is not known: metrics.get_scorer_names() lists the names."
            )
    elif not callable(choice) or str(getattr(choice, "__module__", "")).startswith(
        "briskit.metrics"
    ):
        raise InvalidParameterError(
            f"scoring={choice!r} is not a scorer, which is called as scorer(estimator, X, y). "
            "metrics.make_scorer makes one from a metric."
        )
    scorer = check_scoring(estimator, choice)
    return Scorer(scorer, scorer, type(scorer) is _METRIC_SCORER, False)


def _own_score(estimator: Any, *sample: Any, **params: Any) -> Any:
    return estimator.score(*sample, **params)


def _score_predictions(
    metric: Callable[..., Any], sign: int, estimator: Any, X: Any, y: Any, **params: Any
) -> Any:
    return sign * metric(y, estimator.predict(X), **params)


def _apply(
    scorer: Scorer, estimator: Any, sample: Sample, params: dict[str, Any], is_step: bool
) -> Any:
    if sample.y is None and not is_step:  # a pipeline hands its last step a y of None
        return scorer.call(estimator, sample.X, **params)
    return scorer.call(estimator, *sample, **params)


def _as_number(value: Any, name: str) -> Any:
    if type(value) is float:
        return value
    number = value.item() if hasattr(value, "item") and np.size(value) == 1 else value
    if not isinstance(number, Real):
        raise ValueError(f"A scorer must return a number, but {name!r} came out as {value!r}.")
    return number
