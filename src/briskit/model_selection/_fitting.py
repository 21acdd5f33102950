"""The fitting of all the candidates of one fold, with what they have in common done once.

Recipes that start alike form a tree, which is walked depth first: only the outputs on the path to
the current candidate are alive. A step may overwrite its input, so rows that several steps need are
copied for each. Whatever fails on this route is fitted again alone, so that the error which the
user sees is the plain loop's.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy, deepcopy
from functools import cache, partial
from typing import Any, NamedTuple

from briskit._contract.sharing import Split
from briskit._runtime.threads import check_cancelled
from briskit.model_selection._folds import Fold, Sample
from briskit.model_selection._recipes import Recipe, Step, branch

Source = Callable[[], Sample]


class Fitted(NamedTuple):
    """A candidate that is ready to be scored."""

    recipe: Recipe
    transformers: tuple[Any, ...]
    predictor: Any
    """The last step. It is the whole candidate unless ``is_step``."""
    is_step: bool
    test: Source
    """The test rows, as ``predictor`` takes them."""
    train: Source

    def whole(self) -> Any:
        """Return the candidate as the user described it."""
        if self.is_step:
            return self.recipe.assemble([*self.transformers, self.predictor])
        return self.predictor


class Failed(NamedTuple):
    """A candidate whose fit raised."""

    recipe: Recipe
    error: Exception


class _Node(NamedTuple):
    """Some fitted transformers, and the rows that come out of them."""

    transformers: tuple[Any, ...]
    to_fit: Source
    test: Source
    train: Source
    """For scoring. Not ``to_fit``: a target encoder's transform differs from its fit_transform."""

    def copying(self) -> "_Node":
        """Return a node that computes its rows once, and gives each caller a copy."""
        return _Node(self.transformers, *map(_copying, self[1:]))

    def through(self, transformer: Any, output: Sample) -> "_Node":
        """Return the next node. It lets go of ``output`` as soon as that is taken."""
        test, train = (partial(_transform, transformer, rows) for rows in (self.test, self.train))
        return _Node((*self.transformers, transformer), [output].pop, test, train)


def fit_recipes(recipes: Sequence[Recipe], fold: Fold) -> Iterator[Fitted | Failed]:
    """Fit every recipe on the fold's training rows, and yield each when it is ready."""
    for group in branch(recipes, 0):
        if len(group) == 1 and group[0].layout is None and not _takes_split(group, fold):
            yield _fit_alone(group[0], fold)
        else:
            yield from _fit_group(group, _root(group[0], fold), fold)


def fit_estimator(estimator: Any, X: Any, y: Any, params: dict[str, Any]) -> None:
    """Call ``fit``, leaving y out if there is none."""
    estimator.fit(*((X,) if y is None else (X, y)), **params)


def _root(recipe: Recipe, fold: Fold) -> _Node:
    is_pairwise = recipe.steps[0].is_pairwise
    train = partial(fold.cut, fold.train, is_pairwise)
    return _Node((), train, partial(fold.cut, fold.test, is_pairwise), train)


def _fit_alone(recipe: Recipe, fold: Fold) -> Fitted | Failed:
    check_cancelled()
    node = _root(recipe, fold)
    estimator, (X, y) = recipe.build(), node.to_fit()
    try:
        fit_estimator(estimator, X, y, fold.data.fit_params.cut(fold.train))
    except Exception as error:
        return Failed(recipe, error)
    return Fitted(recipe, (), estimator, False, node.test, node.train)


def _fit_group(group: list[Recipe], node: _Node, fold: Fold) -> Iterator[Fitted | Failed]:
    check_cancelled()
    waiting = {recipe.position: recipe for recipe in group}
    is_last = len(group[0].steps) == len(node.transformers) + 1
    with suppress(Exception):
        for result in (_fit_predictors if is_last else _fit_transformers)(group, node, fold):
            del waiting[result.recipe.position]
            yield result
            del result  # or it would stay alive while the next is fitted
    rest = list(waiting.values())
    if len(rest) > 1 and rest[0].steps[len(node.transformers)].shares_work:
        # Halving finds the candidate at fault, and lets the others go on sharing.
        yield from fit_recipes(rest[: len(rest) // 2], fold)
        yield from fit_recipes(rest[len(rest) // 2 :], fold)
    else:
        yield from (_fit_alone(recipe, fold) for recipe in rest)


def _fit_predictors(group: list[Recipe], node: _Node, fold: Fold) -> Iterator[Fitted | Failed]:
    steps = [recipe.steps[-1] for recipe in group]
    is_step = group[0].layout is not None
    if _takes_split(group, fold):
        fits = _fit_split(steps, fold)
    elif len(group) > 1:
        fits = _fit_together(steps, node.to_fit(), _step_params(group[0], node, fold))
    else:
        predictor = steps[0].build()
        predictor.fit(*node.to_fit(), **_step_params(group[0], node, fold))
        yield Fitted(group[0], node.transformers, predictor, is_step, node.test, node.train)
        return
    test, train = cache(node.test), cache(node.train)  # the protocol promises not to write on them
    for position, predictor in fits:
        yield Fitted(group[position], node.transformers, predictor, is_step, test, train)
        del predictor


def _fit_transformers(group: list[Recipe], node: _Node, fold: Fold) -> Iterator[Fitted | Failed]:
    users: dict[Step, list[Recipe]] = {}
    for recipe in group:
        users.setdefault(recipe.steps[len(node.transformers)], []).append(recipe)
    steps = list(users)
    params = _step_params(group[0], node, fold)
    if len(steps) == 1:
        transformer = steps[0].build()
        child = node.through(transformer, _fit_transform(transformer, node.to_fit(), params))
        yield from _descend(group, child, fold)
        return
    node = node.copying()
    for position, transformer in _fit_together(steps, node.to_fit(), params):
        child = node.through(transformer, _transform(transformer, node.to_fit))
        yield from _descend(users[steps[position]], child, fold)
        del transformer, child


def _descend(recipes: list[Recipe], node: _Node, fold: Fold) -> Iterator[Fitted | Failed]:
    groups = branch(recipes, len(node.transformers))
    if len(groups) > 1:
        node = node.copying()
    for group in groups:
        yield from _fit_group(group, node, fold)


def _step_params(recipe: Recipe, node: _Node, fold: Fold) -> dict[str, Any]:
    keywords = recipe.keywords[len(node.transformers)]
    return {keyword: fold.data.fit_params.cut_one(name, fold.train) for keyword, name in keywords}


def _fit_together(
    steps: Sequence[Step], sample: Sample, params: dict[str, Any]
) -> Iterator[tuple[int, Any]]:
    """Fit an instance of each step through the protocol, and yield it with its position."""
    candidates = [step.build() for step in steps]
    positions = steps[0].cls.__briskit_fit_candidates__(candidates, *sample, **params)
    return _hand_over(candidates, positions)


def _takes_split(group: list[Recipe], fold: Fold) -> bool:
    return bool(fold.data.trains) and all(recipe.shares_splits for recipe in group)


def _fit_split(steps: Sequence[Step], fold: Fold) -> Iterator[tuple[int, Any]]:
    data, candidates = fold.data, [step.build() for step in steps]
    split = Split(data.X, data.y, data.trains, fold.number, data.memo)
    positions = steps[0].cls.__briskit_fit_split__(candidates, split, **data.fit_params.values)
    return _hand_over(candidates, positions)


def _hand_over(candidates: list[Any], positions: Iterator[int]) -> Iterator[tuple[int, Any]]:
    for position in positions:
        check_cancelled()
        yield position, candidates[position]
        candidates[position] = None


def _fit_transform(transformer: Any, sample: Sample, params: dict[str, Any]) -> Sample:
    if hasattr(transformer, "fit_transform"):
        return Sample(transformer.fit_transform(*sample, **params), sample.y)
    return Sample(transformer.fit(*sample, **params).transform(sample.X), sample.y)


def _transform(transformer: Any, source: Source) -> Sample:
    X, y = source()
    return Sample(transformer.transform(X), y)


def _copying(source: Source) -> Source:
    original = cache(source)
    return lambda: Sample(deepcopy(original().X), copy(original().y))
