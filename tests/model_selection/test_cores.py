"""Where the fits run, how they stop, and what they show."""

import _thread
import os
import threading
import time
from collections import Counter

import joblib
import pytest
from joblib.parallel import ThreadingBackend
from numpy.testing import assert_array_equal
from sklearn import config_context, get_config
from sklearn.model_selection import LeaveOneOut, ShuffleSplit
from sklearn.pipeline import make_pipeline

from briskit._contract.estimator import Estimator
from briskit._runtime.threads import check_cancelled, thread_count
from briskit.model_selection import GridSearchCV, cross_val_score, cross_validate
from tests.model_selection.helpers import (
    CV,
    Power,
    SharedShrunk,
    Shrunk,
    plain_loop,
    regression_data,
    split_scores,
)

X, y = regression_data()
ONE_SPLIT = ShuffleSplit(1, random_state=0)
needs_two_cores = pytest.mark.skipif(thread_count() < 2, reason="needs two cores")


class Foreign(Estimator):
    """Notes where it was fitted. It sleeps, as a kernel would leave the GIL."""

    def __init__(self, naps=1, note=None):
        self.naps = naps
        self.note = note

    def fit(self, X, y):
        for _ in range(self.naps):
            check_cancelled()
            time.sleep(0.02)
        self.place_ = os.getpid(), threading.get_ident()
        self.threads_, self.config_ = thread_count(), get_config()
        return self

    def score(self, X, y):
        return self.place_[1] % 2**50


class Native(Foreign):
    __module__ = "briskit.pretend"


def fits(estimator, **options):
    return cross_validate(estimator, X, y, cv=7, return_estimator=True, **options)["estimator"]


def places(estimator, **options):
    return {fitted.place_ for fitted in fits(estimator, **options)}


def here():
    return os.getpid(), threading.get_ident()


@needs_two_cores
@pytest.mark.parametrize("n_jobs", [None, -1, 2])
def test_our_estimators_run_on_threads_with_the_callers_settings(n_jobs):
    with config_context(working_memory=7):
        fitted = fits(Native(), n_jobs=n_jobs)
    assert len({each.place_ for each in fitted}) > 1
    assert {each.place_[0] for each in fitted} == {os.getpid()}
    assert {each.config_["working_memory"] for each in fitted} == {7}


@pytest.mark.parametrize("estimator", [Native(), Foreign()], ids=repr)
def test_one_job_is_one_thread(estimator):
    assert {(each.place_, each.threads_) for each in fits(estimator, n_jobs=1)} == {(here(), 1)}
    assert GridSearchCV(estimator, {}, n_jobs=1, cv=2).fit(X, y).best_estimator_.threads_ == 1


def test_other_peoples_code_runs_one_at_a_time_unless_asked():
    assert places(Foreign()) == {here()}
    assert places(Native(note=Shrunk())) == {here()}
    assert places(Native(note=print)) == {here()}
    assert places(Native(), scoring=lambda *_: 0) == {here()}


def test_other_estimators_run_in_joblibs_processes():
    assert os.getpid() not in {pid for pid, _ in places(Foreign(), n_jobs=2)}
    with joblib.parallel_config(n_jobs=2):
        assert os.getpid() not in {pid for pid, _ in places(Foreign())}


@pytest.mark.parametrize("estimator", [Native(), Foreign()], ids=repr)
def test_an_active_backend_is_obeyed(estimator):
    class Counting(ThreadingBackend):
        def submit(self, *args, **kwargs):
            counts["tasks"] += 1
            return super().submit(*args, **kwargs)

    counts = Counter()
    with joblib.parallel_config(Counting(), n_jobs=2):
        assert here() not in places(estimator)
    assert counts["tasks"] == 7


@needs_two_cores
@pytest.mark.parametrize("estimator", [Native(), make_pipeline(Power(), Foreign())], ids=repr)
def test_a_single_split_still_spreads(estimator):
    grid = {"note" if isinstance(estimator, Native) else "foreign__note": range(8)}
    with joblib.parallel_config("threading"):
        found = GridSearchCV(estimator, grid, cv=ONE_SPLIT, n_jobs=2, refit=False).fit(X, y)
    assert len(set(found.cv_results_["mean_test_score"])) == 2


@pytest.mark.parametrize("backend", ["loky", "threading"])
@pytest.mark.parametrize("pre_dispatch", [1, "all"])
def test_workers_give_the_plain_loops_scores(backend, pre_dispatch):
    pipeline = make_pipeline(Power(copy=False), SharedShrunk())
    grid = {"power__power": [1, 2, 3], "sharedshrunk__alpha": [0.1, 1, 10, 100]}
    with joblib.parallel_config(backend):
        options = {"n_jobs": 2, "pre_dispatch": pre_dispatch, "refit": False}
        found = GridSearchCV(pipeline, grid, cv=CV, **options).fit(X, y)
    assert_array_equal(split_scores(found), plain_loop(pipeline, grid, X, y))


def test_splits_are_drawn_as_they_are_needed(calls):
    class Watched(LeaveOneOut):
        def split(self, X, y, groups):
            for number, split in enumerate(super().split(X)):
                assert calls["fit"] == number
                yield split

    assert len(cross_val_score(Shrunk(), X, y, cv=Watched(), scoring="neg_max_error")) == len(y)


@pytest.mark.parametrize("model", [Native(), Foreign()], ids=repr)
def test_ctrl_c_stops_every_thread(model):
    started, finished = [], []

    class Interrupting(type(model)):
        __module__ = type(model).__module__

        def fit(self, X, y):
            started.append(self)
            if len(started) > 2:
                self.naps = 500
                if threading.current_thread() is threading.main_thread():
                    _thread.interrupt_main()
            finished.append(super().fit(X, y))
            return self

    with pytest.raises(KeyboardInterrupt):
        GridSearchCV(make_pipeline(Interrupting()), {"interrupting__note": range(40)}).fit(X, y)
    assert len(finished) <= 2
    assert len(started) <= 2 + thread_count()


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_progress(capsys, n_jobs):
    search = GridSearchCV(SharedShrunk(), {"alpha": [1, 2]}, cv=3, n_jobs=n_jobs)
    with joblib.parallel_config("threading"):
        search.fit(X, y)
        assert capsys.readouterr() == ("", "")
        search.set_params(verbose=1).fit(X, y)
        out, err = capsys.readouterr()
        assert (out, "6/6" in err) == ("", True)
        search.set_params(verbose=2).fit(X, y)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 6
    assert any(line.startswith("split 3/3: alpha=2, test score 0.") for line in lines)
