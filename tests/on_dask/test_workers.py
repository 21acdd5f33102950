"""Spreading work over a real cluster, and losing a worker."""

import os
from functools import partial

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.base import clone
from sklearn.naive_bayes import BernoulliNB
from threadpoolctl import threadpool_info

from briskit._contract.cluster import spread
from briskit._runtime.threads import thread_count
from briskit.ensemble import (
    BaggingClassifier,
    BaggingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from briskit.linear_model import Lasso, LogisticRegression, Ridge
from briskit.model_selection import GridSearchCV, cross_val_score
from briskit.pipeline import make_pipeline
from briskit.preprocessing import StandardScaler
from briskit.svm import SVR
from tests.on_dask.tables import assert_same_fit, cut, some_weights, table

X, NUMBERS, LABELS = table()


@pytest.fixture
def on_cluster(client):
    return partial(parallel_config, backend="dask", client=client)


def tasks_done(client):
    return np.array(list(client.run(lambda dask_worker: dask_worker.state.executed_count).values()))


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (RandomForestClassifier(40, class_weight="balanced_subsample", oob_score=True), LABELS),
        (RandomForestRegressor(7, bootstrap=False, max_features=2), NUMBERS),
        (BaggingClassifier(max_features=0.5), LABELS),
        (BaggingRegressor(Ridge(), max_samples=0.5), NUMBERS),
        (BaggingClassifier(BernoulliNB()), LABELS),
    ],
    ids=["forest", "whole forest", "bagged trees", "bagged ridge", "bagged stranger"],
)
def test_ensembles_spread_and_are_those_of_one_machine(client, on_cluster, model, y):
    wanted = clone(model).set_params(random_state=0).fit(X, y, some_weights())
    before = tasks_done(client)
    with on_cluster():
        got = clone(wanted).fit(X, y, some_weights())
    assert (tasks_done(client) - before).sum() >= 2
    method = "predict_proba" if hasattr(got, "classes_") else "predict"
    np.testing.assert_array_equal(getattr(got, method)(X), getattr(wanted, method)(X))


@pytest.mark.parametrize(
    ("model", "grid", "y"),
    [
        (Lasso(), {"alpha": [0.01, 0.1, 1]}, NUMBERS),
        (
            make_pipeline(StandardScaler(), LogisticRegression()),
            {"logisticregression__C": [0.01, 0.1, 1, 10]},
            LABELS,
        ),
        (RandomForestClassifier(random_state=0), {"n_estimators": [3, 9]}, LABELS),
    ],
    ids=["lasso", "pipeline", "forest"],
)
def test_searches_keep_shared_work_together(client, on_cluster, model, grid, y):
    search = GridSearchCV(model, grid, cv=4, refit=False, error_score="raise")
    wanted, before = clone(search).fit(X, y).cv_results_, tasks_done(client)
    with on_cluster():
        got = search.fit(X, y).cv_results_
    assert (tasks_done(client) - before).sum() == 4  # one for each split
    np.testing.assert_array_equal(got["mean_test_score"], wanted["mean_test_score"])


@pytest.mark.parametrize(
    ("model", "grid", "n_paths"),
    [
        (Lasso(), {"alpha": [0.01, 0.1, 1], "positive": [False, True]}, 2),
        (make_pipeline(StandardScaler(), Lasso()), {"lasso__alpha": [0.01, 0.1, 1]}, 1),
        (SVR(), {"C": [0.1, 1], "epsilon": [0.1, 0.2], "gamma": [0.1, 0.2, 0.3]}, 3),
    ],
    ids=["lasso", "pipeline", "svr"],
)
def test_spare_workers_take_whole_paths(client, on_cluster, model, grid, n_paths):
    split = np.arange(0, 600, 2), np.arange(1, 600, 2)
    search = GridSearchCV(model, grid, cv=[split], refit=False, error_score="raise")
    wanted, before = clone(search).fit(X, NUMBERS).cv_results_, tasks_done(client)
    with on_cluster():
        got = search.fit(X, NUMBERS).cv_results_
    assert (tasks_done(client) - before).sum() == min(n_paths, 2)
    np.testing.assert_array_equal(got["mean_test_score"], wanted["mean_test_score"])


def test_the_data_goes_to_each_worker_once(client, on_cluster):
    packings = []

    class Counted(np.ndarray):
        def __reduce_ex__(self, protocol):
            packings.append(len(self))
            return np.asarray(self).__reduce_ex__(protocol)

    def parcels_passed_on():
        logs = client.run(lambda dask_worker: list(dask_worker.transfer_outgoing_log)).values()
        sent = [str(key) for log in logs for entry in log for key in entry["keys"]]
        return sum(key.startswith("Parcel") for key in sent)

    rows, y, _ = table(20_000, 20)
    before = parcels_passed_on()
    client.amm.stop()  # its clock could drop a copy in the moment before the first task
    with on_cluster():
        scores = cross_val_score(Ridge(), rows.view(Counted), y, cv=12)
    assert packings == [20_000]
    assert parcels_passed_on() - before == 1  # from the worker that got it to the other
    np.testing.assert_allclose(scores, cross_val_score(Ridge(), rows, y, cv=12), 1e-13)


def threads_allowed(_=None):
    pools = [pool for pool in threadpool_info() if pool.get("threading_layer") == "pthreads"]
    return max(thread_count(), *(pool["num_threads"] for pool in pools))


class ThreadCounter(StandardScaler):
    def _apply(self, values, *_):
        return np.full(values.shape, threads_allowed())


def test_a_task_keeps_to_its_share_of_the_threads(on_cluster):
    with on_cluster():
        assert set(spread(threads_allowed, range(4))) == {1}
    lazy = ThreadCounter().fit(X).transform(cut(X))
    for scheduler in "dask.distributed", "threads":
        assert (lazy.compute(scheduler=scheduler) == 1).all()


def read_or_die(folder, fatal_read, block):
    """Count the reads of one block in a folder, and end this worker's process at one of them."""
    if len(block) == 212:
        count = len(os.listdir(folder)) + 1
        (folder / str(count)).touch()
        if count == fatal_read:
            os._exit(1)
    return block


def test_a_worker_killed_in_mid_fit_changes_nothing(client, tmp_path):
    model, processes = LogisticRegression(), set(client.run(os.getpid).values())
    wanted = clone(model).fit(cut(X), LABELS)
    model.fit(cut(X).map_blocks(partial(read_or_die, tmp_path, 3), meta=X[:0]), LABELS)
    assert_same_fit(model, wanted, 0)
    client.wait_for_workers(2, timeout=120)
    assert len(set(client.run(os.getpid).values()) - processes) == 1
    assert len(os.listdir(tmp_path)) > 4
