"""Every route gives the bits of the plain scan, and the scan gives the true neighbours.

Each combination of route, formula, reducer and float type is compiled apart, so the cases cover
each route with each formula, and only some with a radius or float32.
"""

import numpy as np
import pytest

from briskit._engines.spatial import screen
from briskit._engines.spatial.codes import find_frame
from briskit._engines.spatial.codings import FloatCoding, IntegerCoding
from briskit._engines.spatial.reducers import NearestCollector, WithinCollector
from briskit._engines.spatial.scan import scan_all
from briskit._engines.spatial.select import select_from_blocks
from briskit._engines.spatial.spaces import make_space
from briskit._engines.spatial.tree_search import Tree
from tests.spatial.reference import assert_true, awkward_tables, true_distances

N_ROWS, N_QUERIES = 330, 19
CASES = [
    ("euclidean", {}, 3, ["kd", "ball", 16, 32]),
    ("euclidean", {}, 150, ["kd", 7, 8, 16]),
    ("manhattan", {}, 5, ["kd", "ball", 32]),
    ("chebyshev", {}, 5, ["kd", 32]),
    ("minkowski", {"p": 3}, 5, ["kd", 32]),
    *(("minkowski", {"p": p}, 5, ["kd", "ball", 32]) for p in (0.5, 1.5, 60)),
    ("sqeuclidean", {}, 5, ["kd", 16]),
    ("haversine", {}, 2, ["kd"]),
    *((name, {}, 7, ["kd", 16, 32]) for name in ("cosine", "correlation", "adjusted_cosine")),
]


def collect(space, Q, route, collector):
    formula, rows, by_direction = space.metric.formula, space.rows, space.metric.by_direction
    queries = space.prepare(Q)
    if route == "scan":
        collector.collect(slice(0, len(Q)), lambda kept: scan_all(formula, rows, queries, kept))
        return None
    if route == "tiles":
        return select_from_blocks(space, queries, len(Q), collector)
    if route in ("kd", "ball"):
        searcher = Tree(formula, rows, by_direction, balls=route == "ball")
    else:
        norm, n_columns = formula.embedding(), space.n_columns
        coding = FloatCoding(norm, n_columns) if route == 32 else IntegerCoding(route, n_columns)
        searcher = screen.Screen(formula, rows, find_frame(rows, by_direction), coding)
    return searcher.search(queries, collector, 1e-5)


def nearest(space, Q, route, k):
    collector = NearestCollector(len(Q), k)
    collect(space, Q, route, collector)
    return collector.answer()


def within(space, Q, route, radii):
    collector = WithinCollector(radii, space.n_rows)
    collect(space, Q, route, collector)
    return collector.answer()


def jobs(metric, n_columns, dtype=np.float64):
    for name, table in awkward_tables(N_ROWS + N_QUERIES, n_columns).items():
        peak = np.abs(table).max()
        if metric == "haversine" and not 1e-3 < peak < 1e3:
            continue
        if (metric == "sqeuclidean" or dtype == np.float32) and not 1e-30 < peak < 1e30:
            continue
        # Some of the queries are reference rows too.
        yield name, table[:N_ROWS].astype(dtype), table[N_ROWS - 5 :].astype(dtype)


def assert_same(got, wanted, case):
    for part, wanted_part in zip(got, wanted, strict=True):
        np.testing.assert_array_equal(part, wanted_part, err_msg=str(case))


def check_nearest(metric, options, n_columns, routes, dtype=np.float64):
    for name, X, Q in jobs(metric, n_columns, dtype):
        space = make_space(X, metric, options)
        distances, indices = nearest(space, Q, "scan", N_ROWS)
        true = true_distances(Q, X, metric, **options)
        assert_true(distances, np.take_along_axis(true, indices, 1), metric)
        assert (np.sort(indices) == np.arange(N_ROWS)).all()
        assert (np.lexsort((indices, distances)) == np.arange(N_ROWS)).all()
        for route in ["scan", "tiles", *routes]:
            for k in (1, 6, 17, 70, N_ROWS):
                wanted = distances[:, :k], indices[:, :k]
                assert_same(nearest(space, Q, route, k), wanted, (name, route, k))


@pytest.mark.parametrize(("metric", "options", "n_columns", "routes"), CASES, ids=str)
def test_k_nearest(metric, options, n_columns, routes):
    check_nearest(metric, options, n_columns, routes)


@pytest.mark.parametrize(("n_columns", "routes"), [(3, ["kd"]), (40, [16])])
def test_float32_rows(n_columns, routes):
    check_nearest("euclidean", {}, n_columns, routes, np.float32)


def test_rows_encoded_a_segment_at_a_time(monkeypatch):
    monkeypatch.setattr(screen, "_SEGMENT_BYTES", 2000)
    check_nearest("euclidean", {}, 3, [16])


@pytest.mark.parametrize(
    ("metric", "options", "n_columns", "routes"),
    [("euclidean", {}, 3, ["kd", 16]), ("cosine", {}, 7, ["kd"]), ("manhattan", {}, 5, [32])],
    ids=str,
)
def test_radius_includes_the_rows_on_it(metric, options, n_columns, routes):
    for name, X, Q in jobs(metric, n_columns):
        space = make_space(X, metric, options)
        distances, indices = nearest(space, Q, "scan", N_ROWS)
        matrix = np.take_along_axis(distances, indices.argsort(), 1)
        radii = distances[np.arange(len(Q)), np.arange(len(Q)) * 7]
        radii[-2:] = 0, np.inf
        is_in = matrix <= radii[:, None]
        wanted = matrix[is_in], is_in.nonzero()[1], np.r_[0, is_in.sum(axis=1).cumsum()]
        for route in ["scan", *routes]:
            assert_same(within(space, Q, route, radii), wanted, (name, route))


@pytest.mark.parametrize(
    ("route", "n_columns", "most_work"),
    [("kd", 2, 15), ("ball", 2, 20), (7, 64, 25), (8, 64, 15), (16, 64, 7), (32, 8, 7)],
)
def test_routes_skip_nearly_all_the_rows(route, n_columns, most_work):
    table = np.random.default_rng(0).normal(size=(41_000, n_columns)) + 1e6
    space, Q = make_space(table[1000:], "euclidean", {}), table[:1000]
    collector = NearestCollector(len(Q), 5)
    assert collect(space, Q, route, collector) < most_work * len(Q)
    assert_same(
        [part[:20] for part in collector.answer()], nearest(space, Q[:20], "scan", 5), route
    )
