import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
import sklearn  # noqa: F401  (loads the OpenMP runtime that threadpoolctl limits)
from threadpoolctl import threadpool_limits

from briskit._runtime.threads import blocks, limit_threads, run_tasks, thread_count

CORES = thread_count()
needs_two_cores = pytest.mark.skipif(CORES < 2, reason="needs two cores")
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def threads_used(seconds=1.0):
    def task(_):
        time.sleep(0.002)
        return threading.get_ident()

    return set(run_tasks(task, range(20), seconds=seconds))


def on_two_threads(task):
    """Run the task once on the caller's thread and once on a helper, at the same time."""
    meeting = threading.Barrier(2, timeout=30)
    caller = threading.get_ident()

    def meet_and_run(_):
        meeting.wait()
        return task(threading.get_ident() == caller)

    return run_tasks(meet_and_run, range(2), seconds=1)


@pytest.mark.parametrize(("length", "size"), [(0, 3), (1, 3), (9, 3), (10, 3), (4, 0)])
def test_blocks_cover_the_range_once(length, size):
    pieces = [range(length)[block] for block in blocks(length, size)]
    assert [i for piece in pieces for i in piece] == list(range(length))
    assert all(1 <= len(piece) <= max(1, size) for piece in pieces)


@pytest.mark.parametrize("seconds", [0, 1])
@pytest.mark.parametrize("count", [0, 1, 1000])
def test_results_come_in_order(count, seconds):
    assert run_tasks(str, range(count), seconds=seconds) == list(map(str, range(count)))


def test_small_job_runs_inline():
    assert threads_used(seconds=1e-5) == {threading.get_ident()}


@needs_two_cores
def test_large_job_uses_helpers_which_share_out_the_threads():
    assert on_two_threads(lambda is_caller: thread_count()) == [CORES // 2] * 2
    assert thread_count() == CORES


def test_nested_jobs_finish():
    def leaves(depth):
        return sum(run_tasks(leaves, [depth - 1] * 4, seconds=1)) if depth else 1

    assert leaves(4) == 256


def test_concurrent_callers_get_their_own_results():
    def job(offset):
        return run_tasks(lambda item: time.sleep(1e-4) or offset + item, range(30), seconds=1)

    with ThreadPoolExecutor(6) as callers:
        assert list(callers.map(job, range(24))) == [list(range(i, i + 30)) for i in range(24)]


@needs_two_cores
@pytest.mark.parametrize("caller_fails", [True, False])
def test_error_reaches_the_caller_and_stops_the_other_threads_inner_job(caller_fails):
    steps = []

    def task(is_caller):
        if is_caller == caller_fails:
            raise KeyError("the cause")
        run_tasks(lambda step: steps.append(time.sleep(0.01)), range(3000), seconds=30)

    with pytest.raises(KeyError, match="the cause"):
        on_two_threads(task)
    done = len(steps)
    assert on_two_threads(lambda is_caller: 1) == [1, 1]
    assert len(steps) == done < 3000


def test_n_jobs_counts_as_joblib_does_and_never_exceeds_the_cores():
    assert [thread_count(n) for n in (None, -1, 1, 10_000, -10_000)] == [CORES, CORES, 1, CORES, 1]
    assert thread_count(-2) == max(1, min(CORES, joblib.cpu_count() - 1))


@pytest.mark.parametrize("limit", [limit_threads, threadpool_limits])
def test_limit_holds_inside_its_block_only(limit):
    with limit(1):
        assert threads_used() == {threading.get_ident()}
        with limit_threads(-1):
            assert thread_count() == 1
    assert thread_count() == CORES


@pytest.mark.parametrize(("value", "count"), [("1", 1), ("1,4", 1), ("", CORES), ("all", CORES)])
def test_omp_num_threads_is_obeyed(monkeypatch, value, count):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert thread_count() == count


@needs_posix
@needs_two_cores
def test_forked_child_has_helpers_and_compiles_though_the_parent_was_compiling(run_script):
    code = """
        import os, signal, threading, time
        from numba.core.compiler_lock import global_compiler_lock
        from briskit._runtime.compiler import kernel
        from briskit._runtime.threads import run_tasks

        def job():
            meeting = threading.Barrier(2, timeout=30)
            return sorted(run_tasks(lambda _: meeting.wait(), range(2), seconds=1))

        def compile_slowly():
            with global_compiler_lock:
                compiling.set()
                time.sleep(0.2)

        job()
        compiling = threading.Event()
        threading.Thread(target=compile_slowly).start()
        compiling.wait()
        if os.fork() == 0:
            signal.alarm(60)
            print("child", job(), kernel(lambda x: x + 1)(1))
        else:
            print("parent", os.wait()[1], job(), kernel(lambda x: x + 2)(1))
    """
    assert run_script(code).splitlines() == ["child [0, 1] 2", "parent 0 [0, 1] 3"]


def test_job_started_during_shutdown_runs(run_script):
    code = """
        import atexit
        from briskit._runtime.threads import run_tasks

        atexit.register(lambda: print(run_tasks(abs, [-1, -2, -3], seconds=1)))
    """
    assert run_script(code) == "[1, 2, 3]"


@needs_posix
@pytest.mark.parametrize("n_jobs", [1, -1])
def test_ctrl_c_stops_nested_jobs_within_a_seconds_work(run_script, n_jobs):
    code = f"""
        import os, signal, time
        from briskit._runtime.threads import limit_threads, run_tasks

        signal.signal(signal.SIGINT, signal.default_int_handler)
        steps = []

        def step(position):
            steps.append(position)
            if position == (0, 5):
                os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.01)

        def inner_job(job):
            run_tasks(step, [(job, i) for i in range(3000)], seconds=30)

        try:
            with limit_threads({n_jobs}):
                run_tasks(inner_job, range(2), seconds=60)
        except KeyboardInterrupt:
            time.sleep(1.5)  # a thread that was left running would go on counting
            print(len(steps) - steps.index((0, 5)), run_tasks(abs, [-1, -2], seconds=1))
    """
    later_steps, next_job = run_script(code).split(maxsplit=1)
    assert int(later_steps) < 100
    assert next_job == "[1, 2]"
