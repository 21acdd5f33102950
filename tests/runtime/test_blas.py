from concurrent.futures import ThreadPoolExecutor

import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_info, threadpool_limits

from briskit._runtime.blas import serial_blas


def limits():
    return {p["num_threads"] for p in threadpool_info() if p.get("threading_layer") == "pthreads"}


def test_blocks_that_overlap_across_threads_restore_the_limit_once():
    with threadpool_limits(2), ThreadPoolExecutor(1) as other:
        before = limits()
        with serial_blas:
            assert limits() <= {1}
            other.submit(serial_blas.__enter__).result()
        assert limits() <= {1}
        other.submit(serial_blas.__exit__).result()
        assert limits() == before
