"""Repeatable on any number of threads, safe to share, and tidy."""

import os
import pickle
import random
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn import get_config
from threadpoolctl import threadpool_info, threadpool_limits

from briskit._runtime import threads
from tests.contract.subjects import answers, assert_same, for_each

needs_two_cores = pytest.mark.skipif(threads.thread_count() < 2, reason="needs two cores")


def large_job(subject, estimator):
    X, y = subject.data(subject.needs.large_rows, 30)
    return answers(estimator.fit(X, y), X[:2000] + 0.25)


@needs_two_cores
@for_each()
def test_one_thread_and_two_give_the_same_bits(subject):
    with threadpool_limits(1):
        alone = large_job(subject, subject.new())
    with threadpool_limits(2):
        assert_same(large_job(subject, subject.new()), alone)


@needs_two_cores
@for_each(lambda subject: "n_jobs" in subject.new().get_params(deep=False))
def test_one_job_uses_no_other_thread(subject, monkeypatch):
    monkeypatch.setattr(threads, "_pool", lambda: pytest.fail("n_jobs=1 asked for a helper"))
    large_job(subject, subject.new().set_params(n_jobs=1))


@for_each()
def test_one_fitted_estimator_serves_concurrent_callers(subject):
    X, y = subject.data(600)
    batches = [subject.data(size, seed=size)[0] for size in (1, 7, 300, 2000)] * 4
    reference, shared = subject.new().fit(X, y), subject.new().fit(X, y)
    with ThreadPoolExecutor(8) as callers:
        results = list(callers.map(lambda batch: answers(shared, batch), batches))
    for batch, result in zip(batches, results, strict=True):
        assert_same(result, answers(reference, batch))


@for_each()
def test_refit_forgets_the_earlier_fit(subject):
    X, y = subject.data()
    estimator = subject.new().fit(*subject.data(90, 8, seed=1))
    answers(estimator, subject.data(9, 8)[0])
    assert_same(answers(estimator.fit(X, y), X), answers(subject.new().fit(X, y), X))


def global_state():
    return {
        "random": pickle.dumps((random.getstate(), np.random.get_state())),  # noqa: NPY002
        "floating point": np.geterr(),
        "configuration": get_config(),
        "environment": dict(os.environ),
        "warnings": list(warnings.filters),
        "threads": {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()},
    }


@for_each()
def test_global_state_is_left_alone_and_nothing_is_printed(subject, capfd):
    X, y = subject.data()
    answers(subject.new().fit(X, y), X)  # libraries load on first use
    warnings.simplefilter("error")
    before = global_state()
    large_job(subject, subject.new())
    assert global_state() == before
    assert capfd.readouterr() == ("", "")
