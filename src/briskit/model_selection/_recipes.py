"""Candidates as chains of steps, where a step that candidates have in common is one object."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from briskit._contract.estimator import Estimator
from briskit._contract.sharing import shares_work

Params = Mapping[str, Any]
Layout = list[tuple[str, Any]]
"""A pipeline's named steps: each a Step, a nested Layout, or the marker of a skipped step."""
Keywords = tuple[tuple[str, str], ...]
"""The keywords of a step's fit, each with the name under which the search is given its value."""

_SCALARS = (type(None), bool, int, float, str, bytes)
_ALONG_PATHS = ("C", "alpha", "epsilon", "l1_ratio", "penalty", "tol", "max_iter")
_PIPELINE_DEFAULTS = {"memory": None, "transform_input": None, "verbose": False}


def configure(estimator: Any, params: Params) -> Any:
    """Return an unfitted copy of the estimator, with copies of ``params`` set on it."""
    copy = clone(estimator)
    return copy.set_params(**clone(dict(params), safe=False)) if params else copy


class Step:
    """An estimator with its settings, from which unfitted instances are made."""

    def __init__(self, estimator: Any, params: Params, path: str) -> None:
        self._estimator, self._params = estimator, params
        self.path = path
        """What the names of its fit parameters start with, such as "outer__inner__"."""
        sample = configure(estimator, params)  # an unknown name raises here, before any fit
        self.cls: Any = type(sample)
        self.shares_work = shares_work(self.cls)
        self.transforms = hasattr(sample, "transform")
        self.is_native = _is_native(sample)
        self._arguments = _constant_arguments(sample)

    def build(self) -> Any:
        """Return a new, unfitted instance."""
        if self._arguments is None:
            return configure(self._estimator, self._params)
        return self.cls(**self._arguments)  # a twentieth of the price

    @cached_property
    def is_pairwise(self) -> bool:
        """Whether the columns of X stand for rows too, as in a precomputed kernel."""
        with suppress(AttributeError):  # a pipeline takes steps that have no tags
            return get_tags(self.build()).input_tags.pairwise
        return False


class Recipe(NamedTuple):
    """One candidate: a pipeline's active steps with the nesting undone, or a single estimator."""

    position: int
    estimator: Any
    params: Params
    steps: tuple[Step, ...]
    layout: Layout | None
    keywords: tuple[Keywords, ...]
    """For each step."""

    @property
    def shares_splits(self) -> bool:
        """Whether it can be fitted on a split without a copy of its rows."""
        step = self.steps[0]
        return not self.layout and step.shares_work and hasattr(step.cls, "__briskit_fit_split__")

    def build(self) -> Any:
        """Return the whole candidate, unfitted."""
        return configure(self.estimator, self.params) if self.layout else self.steps[0].build()

    def assemble(self, fitted_steps: Sequence[Any]) -> Any:
        """Return the whole candidate, made of the given fitted steps."""
        return _assemble(self.layout, iter(fitted_steps)) if self.layout else fitted_steps[0]


def read_candidates(
    estimator: Any, candidates: Sequence[Params], fit_param_names: Collection[str]
) -> list[Recipe]:
    """Return a recipe for each candidate, leaving whole any pipeline that is not a plain chain."""
    known: dict[Hashable, Step] = {}
    recipes = []
    for position, params in enumerate(candidates):
        layout = _lay_out(estimator, params, "", known)
        steps = tuple(_active_steps(layout or []))
        keywords = _route(steps, fit_param_names) if layout and _is_chain(layout, steps) else None
        if keywords is None:
            layout, steps = None, (Step(estimator, params, ""),)
            keywords = (tuple((name, name) for name in fit_param_names),)
        recipes.append(Recipe(position, estimator, params, steps, layout, keywords))
    return recipes


def branch(recipes: Sequence[Recipe], depth: int) -> list[list[Recipe]]:
    """Group the recipes whose steps at ``depth`` are fitted together. Earlier steps must agree."""
    groups: dict[Hashable, list[Recipe]] = {}
    for recipe in recipes:
        step, is_last = recipe.steps[depth], len(recipe.steps) == depth + 1
        key: Hashable = recipe.position if is_last else step
        if step.shares_work:
            key = step.cls, recipe.keywords[depth], is_last, depth == 0 and step.is_pairwise
        groups.setdefault(key, []).append(recipe)
    return list(groups.values())


def paths(recipes: Sequence[Recipe]) -> list[list[Recipe]]:
    """Group the recipes whose last steps may start from one another's solutions."""
    groups: dict[Hashable, list[Recipe]] = {}
    for recipe in recipes:
        last = recipe.steps[-1]
        along = {last.path + name for name in _ALONG_PATHS}
        others = {name: value for name, value in recipe.params.items() if name not in along}
        key = _identify_all(others) if last.shares_work else recipe.position
        groups.setdefault(key, []).append(recipe)
    return list(groups.values())


def _lay_out(
    pipeline: Any, params: Params, path: str, known: dict[Hashable, Step]
) -> Layout | None:
    """Return the steps that ``set_params`` would leave, or None unless this is a plain Pipeline."""
    steps = _plain_steps(pipeline, params)
    if steps is None:
        return None
    inner: dict[str, dict[str, Any]] = {name: {} for name in steps}
    for key, value in params.items():
        name, nested, rest = key.partition("__")
        if name in steps and nested:
            inner[name][rest] = value
        elif name in steps:
            steps[name] = value
        elif key != "steps":
            return None
    layout: Layout = []
    for name, step in steps.items():
        if hasattr(step, "get_params") and hasattr(step, "fit") and not isinstance(step, type):
            own = step, inner[name], f"{path}{name}__", known
            layout.append((name, _lay_out(*own) or _find_step(*own)))
        elif (step is None or (isinstance(step, str) and step == "passthrough")) and not inner[
            name
        ]:
            layout.append((name, step))
        else:
            return None
    return layout


def _plain_steps(pipeline: Any, params: Params) -> dict[str, Any] | None:
    """Return the steps of a valid Pipeline that does no more than run them. A subclass may."""
    if type(pipeline) is not Pipeline:
        return None
    options = dict(vars(pipeline))
    pairs = params.get("steps", options.pop("steps"))
    if options == _PIPELINE_DEFAULTS and isinstance(pairs, list):
        with suppress(TypeError, ValueError):
            steps = dict(pairs)
            names_are_free = not any("__" in name or name in vars(pipeline) for name in steps)
            return steps if names_are_free and len(steps) == len(pairs) else None
    return None


def _find_step(estimator: Any, params: Params, path: str, known: dict[Hashable, Step]) -> Step:
    arguments = vars(estimator) if _holds_only_constants(estimator) else None
    key: Any = (
        path,
        id(estimator) if arguments is None else (type(estimator), _identify_all(arguments)),
        _identify_all(params),
    )
    if key not in known:
        known[key] = Step(estimator, params, path)
    return known[key]


def _active_steps(layout: Layout) -> Iterator[Step]:
    for _, node in layout:
        if isinstance(node, Step):
            yield node
        elif isinstance(node, list):
            yield from _active_steps(node)


def _is_chain(layout: Layout, steps: Sequence[Step]) -> bool:
    """Return whether transformers lead to a last step that is not skipped."""
    last: Any = layout
    while isinstance(last, list):
        last = last[-1][1]
    return isinstance(last, Step) and all(step.transforms for step in steps[:-1])


def _route(steps: Sequence[Step], names: Collection[str]) -> tuple[Keywords, ...] | None:
    """Return each step's keywords, or None if only the pipeline can say what to do with them."""
    if not names:
        return ((),) * len(steps)
    keywords: list[Keywords | None]
    if get_config()["enable_metadata_routing"]:
        keywords = [_requested(step, "fit_transform", names) for step in steps[:-1]]
        keywords.append(_requested(steps[-1], "fit", names))
    else:
        keywords = [_addressed(step, names) for step in steps]
    routed = tuple(pairs for pairs in keywords if pairs is not None)
    used = {name for pairs in routed for _, name in pairs}
    return routed if len(routed) == len(steps) and len(used) == len(names) else None


def _addressed(step: Step, names: Collection[str]) -> Keywords:
    mine = [name for name in names if name.startswith(step.path)]
    return tuple((name.removeprefix(step.path), name) for name in mine)


def _requested(step: Step, method: str, names: Collection[str]) -> Keywords | None:
    estimator = step.build()
    if hasattr(estimator, method):
        mapping = MethodMapping().add(caller="fit", callee=method)
        router = MetadataRouter(owner="Pipeline").add(step=estimator, method_mapping=mapping)
        with suppress(ValueError):  # a request is unset or in conflict
            routed = router.route_params(caller="fit", params={name: name for name in names})
            return tuple(routed["step"][method].items())
    return None


def _assemble(node: Any, fitted_steps: Iterator[Any]) -> Any:
    if isinstance(node, list):
        return Pipeline([(name, _assemble(inner, fitted_steps)) for name, inner in node])
    return next(fitted_steps) if isinstance(node, Step) else node


def _identify_all(values: Params) -> Hashable:
    return frozenset((name, _identify(value)) for name, value in values.items())


def _identify(value: Any) -> Hashable:
    """Return a key that two values share only if they are interchangeable: not 1, 1.0 and True."""
    if type(value) in _SCALARS:
        return repr(value)
    if isinstance(value, np.generic) and _is_constant(value):
        return value.dtype, value.tobytes()
    if type(value) is tuple:
        return tuple(map(_identify, value))
    return id(value)


def _is_constant(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_constant, value))
    return type(value) in _SCALARS or isinstance(
        value, (np.number, np.bool_, np.str_, type, FunctionType)
    )


def _holds_only_constants(estimator: Any) -> bool:
    """Return whether the estimator clones in the usual way and has nothing that could change."""
    cloner = getattr(type(estimator), "__sklearn_clone__", None)
    return cloner is BaseEstimator.__sklearn_clone__ and all(
        map(_is_constant, vars(estimator).values())
    )


def _constant_arguments(estimator: Any) -> Params | None:
    """Return arguments from which the constructor alone makes a clone, if there are such."""
    if _holds_only_constants(estimator):
        arguments = estimator.get_params(deep=False)
        if arguments.keys() == vars(estimator).keys():
            return arguments
    return None


def _is_native(value: Any) -> bool:
    """Return whether only briskit's code will run, which is safe on threads and frees the GIL."""
    if isinstance(value, Estimator) and type(value).__module__.startswith("briskit."):
        return all(map(_is_native, value.get_params(deep=False).values()))
    if isinstance(value, (list, tuple)):
        return all(map(_is_native, value))
    return not (callable(value) or hasattr(value, "fit"))
