"""Which of the keyword arguments go to the estimator, to the splitter and to each scorer."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from briskit._contract.notices import warn
from briskit.model_selection._scoring import SOLE, Scoring


class Routes(NamedTuple):
    """Keyword arguments, by where they go."""

    fit: Mapping[str, Any]
    split: Mapping[str, Any]
    score: Mapping[str, Mapping[str, Any]]
    """By the name of the scorer. One that gets nothing may be missing."""


def is_routing_enabled() -> bool:
    """Return whether scikit-learn's metadata routing is on."""
    return get_config()["enable_metadata_routing"]


def make_router(owner: Any, estimator: Any, cv: Any, scoring: Scoring) -> MetadataRouter:
    """Return the router of anything that splits, fits and scores."""
    scorer = check_scoring(estimator, scoring.public) if scoring.is_multiple else scoring.public
    to_scorer = MethodMapping().add(caller="fit", callee="score")
    return (
        MetadataRouter(owner=owner)
        .add(estimator=estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit"))
        .add(scorer=scorer, method_mapping=to_scorer.add(caller="score", callee="score"))
        .add(splitter=cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
    )


def route_by_request(
    router: Any, scoring: Scoring, method: str, params: Mapping[str, Any]
) -> Routes:
    """Send each argument to those that have requested it."""
    if not params:
        return Routes({}, {}, {})
    routed = process_routing(router, method, **params)
    score = {SOLE: routed["scorer"]["score"]}
    if scoring.is_multiple:
        each = process_routing(check_scoring(scoring=scoring.public), "score", **score[SOLE])
        score = {name: each[name]["score"] for name in scoring.scorers}
    return Routes(routed["estimator"].get("fit", {}), routed["splitter"].get("split", {}), score)


def route_search_arguments(scoring: Scoring, params: Mapping[str, Any]) -> Routes:
    """Send groups to the splitter, all else to the estimator, and weights to the scorers too."""
    fit = dict(params)
    split = {"groups": fit.pop("groups", None)}
    score = {}
    for name in scoring.scorers if fit.get("sample_weight") is not None else ():
        if scoring.takes_weights(name):
            score[name] = {"sample_weight": fit["sample_weight"]}
        else:
            warn(
                f"The scorer {name}={scoring.scorers[name].public!r} has no sample_weight "
                "parameter, so candidates are fitted with the weights but compared without them."
            )
    return Routes(fit, split, score)
