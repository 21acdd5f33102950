"""One real cluster serves every test that asks for it. The others run Dask's tasks inline."""

import dask
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="package")
def started_client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        # Or Dask would set OMP_NUM_THREADS=1 in this process, for all later tests.
        dask.config.set({"distributed.nanny.pre-spawn-environ": {}}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            env={"OMP_NUM_THREADS": "2"},  # so that only briskit holds a task to its share
            **settings,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def inline():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def client(inline, started_client):
    started_client.wait_for_workers(2, timeout=120)
    with started_client.as_current(), dask.config.set(scheduler="dask.distributed"):
        yield started_client
