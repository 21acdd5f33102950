"""Splits and metadata routing, for the models that cross-validate."""

from numbers import Integral
from typing import Any

from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from briskit._engines.linear.regression import Regression
from briskit._runtime.arrays import Array
from briskit.model_selection._folds import as_positions
from briskit.model_selection._metadata import is_routing_enabled


def splitter_for(cv: Any, regression: Regression) -> Any:
    """Return the splitter. Plain folds are cut from the rows that have any weight."""
    splitter, picks = check_cv(cv), regression.picks
    if picks is None or not (cv is None or isinstance(cv, Integral)):
        return splitter
    return check_cv([(picks[train], picks[test]) for train, test in splitter.split(picks)])


def list_splits(cv: Any, whole: Regression, routed: dict[str, Any]) -> list[tuple[Array, Array]]:
    """Return the checked positions of each split's training and test rows."""
    params, n_rows = routed.get("splitter", {}).get("split", {}), whole.X.shape[0]
    y = whole.every_y[:, 0] if whole.every_y.shape[1] == 1 else whole.every_y
    splits = splitter_for(cv, whole).split(whole.X, y, **params)
    checked = [(as_positions(a, n_rows), as_positions(b, n_rows)) for a, b in splits]
    if not checked:
        raise ValueError(f"cv={cv!r} gave no splits. A generator serves one fit only.")
    return checked


def splitter_router(model: Any) -> MetadataRouter:
    """Return a router that serves the model itself and its splitter."""
    to_splitter = MethodMapping().add(caller="fit", callee="split")
    router = MetadataRouter(owner=model).add_self_request(model)
    splitter = model.cv if hasattr(model.cv, "split") else check_cv()
    return router.add(splitter=splitter, method_mapping=to_splitter)


def route(model: Any, sample_weight: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of a fit by recipient and method, or nothing if routing is off."""
    if not is_routing_enabled():
        if params:
            raise ValueError(
                f"{type(model).__name__}.fit takes {sorted(params)} only after "
                "set_config(enable_metadata_routing=True)."
            )
        return {}
    if sample_weight is None and not params:
        return {}
    return dict(process_routing(model, "fit", sample_weight=sample_weight, **params))
