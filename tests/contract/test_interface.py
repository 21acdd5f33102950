"""Each export can stand in for its scikit-learn namesake, and is documented."""

import doctest
import inspect
import re

import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from briskit._contract.estimator import Estimator
from tests.contract.subjects import ESTIMATORS, EXPORTS, NEEDS, SUBJECTS, Needs, for_each, namesake

# Array-API dispatch and the experimental callbacks are out of scope, and unused_param is a loop
# variable that scikit-learn's SVM classes leak.
OUT_OF_SCOPE = {"set_callbacks", "unused_param"}
for_each_export = pytest.mark.parametrize("name", EXPORTS)
for_each_with_namesake = for_each(lambda subject: namesake(subject.name))


def parameters(function):
    listed = inspect.signature(function).parameters.values()
    return [(p.name, p.kind.name, repr(p.default)) for p in listed]


def public_names(value):
    return {n for n in dir(value) if not n.startswith("_") and hasattr(value, n)} - OUT_OF_SCOPE


def assert_takes_the_same(ours, theirs, changed_defaults=()):
    """Ours may add parameters, but only optional ones that are given by keyword."""
    got = parameters(ours)
    wanted = [
        (name, kind, repr(changed_defaults[name]) if name in changed_defaults else default)
        for name, kind, default in parameters(theirs)
    ]
    names = {name for name, _, _ in wanted}
    extra = [
        p for p in got if p[0] not in names and p[1] == "KEYWORD_ONLY" and "_empty" not in p[2]
    ]
    assert [p for p in got if p not in extra] == wanted, ours.__qualname__


def test_estimators_are_found():
    assert {"StandardScaler", "KNeighborsClassifier", *NEEDS} <= set(map(repr, ESTIMATORS))


@pytest.mark.parametrize("name", [name for name in EXPORTS if namesake(name)])
def test_signature_and_defaults_are_the_namesakes(name):
    needs = NEEDS.get(name.partition(".")[2], Needs())
    assert_takes_the_same(EXPORTS[name], namesake(name), needs.changed_defaults)


@for_each_with_namesake
def test_methods_and_fitted_attributes_are_the_namesakes(subject):
    X, y = subject.data()
    frame = pd.DataFrame(X, columns=list("abcde"))
    ours, theirs = subject.new().fit(frame, y), subject.new(namesake(subject.name)).fit(frame, y)
    assert public_names(theirs) - public_names(ours) == set()
    for name in public_names(theirs):
        if inspect.ismethod(getattr(theirs, name)):
            assert_takes_the_same(getattr(ours, name), getattr(theirs, name))
        elif name.endswith("_"):
            shapes = [getattr(getattr(e, name), "shape", ()) for e in (ours, theirs)]
            assert shapes[0] == shapes[1], name


@for_each()
def test_only_plumbing_is_inherited_from_scikit_learn(subject):
    assert issubclass(subject.cls, Estimator)
    modules = {ancestor.__module__ for ancestor in subject.cls.__mro__}
    assert [m for m in modules if re.match(r"sklearn\.(?!base$|utils\.)", m)] == []


@parametrize_with_checks(
    [subject.new() for subject in SUBJECTS],
    expected_failed_checks=lambda e: NEEDS.get(type(e).__name__, Needs()).expected_failed_checks,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@for_each()
def test_each_parameter_has_a_rule_that_names_it(subject):
    for name in subject.new().get_params(deep=False):
        with pytest.raises(ValueError, match=rf"\b{name}=<object"):
            subject.new().set_params(**{name: object()}).fit(*subject.data())


def assert_documents_parameters(function):
    text = inspect.getdoc(function) or ""
    section = re.search(r"^Parameters\n-+\n(.*?)(?=^[\w ]+\n-+$|\Z)", text, re.S | re.M)
    heads = re.findall(r"^(\S.*?)(?: :.*)?$", section[1], re.M) if section else []
    if "\n" not in text:  # a one-line docstring names them in its sentence
        heads = set(re.findall(r"\w+", text)) & set(inspect.signature(function).parameters)
    documented = {name.strip("\\* ") for head in heads for name in head.split(",")}
    assert text, function.__qualname__
    assert documented == set(inspect.signature(function).parameters) - {"self"}, (
        function.__qualname__
    )


def own_methods(value):
    members = inspect.getmembers(value, inspect.isfunction) if isinstance(value, type) else []
    return [f for name, f in members if name[0] != "_" and f.__module__.startswith("briskit.")]


@for_each_export
def test_docstrings_list_every_parameter(name):
    for function in (EXPORTS[name], *own_methods(EXPORTS[name])):
        assert_documents_parameters(function)


@for_each_export
def test_docstring_has_an_example_that_runs(name):
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for value in (EXPORTS[name], *own_methods(EXPORTS[name])):
        scope = {name.partition(".")[2]: EXPORTS[name]}
        runner.run(doctest.DocTestParser().get_doctest(value.__doc__ or "", scope, name, None, 0))
    assert runner.tries > 0
    assert runner.failures == 0
