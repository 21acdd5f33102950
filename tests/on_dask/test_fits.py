"""A fit on blocks is the fit in memory."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from briskit.cluster import KMeans
from briskit.decomposition import PCA
from briskit.linear_model import ElasticNet, Lasso, LinearRegression, LogisticRegression, Ridge
from briskit.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from briskit.pipeline import make_pipeline
from briskit.preprocessing import MinMaxScaler, StandardScaler
from tests.on_dask.tables import (
    HEIGHTS,
    assert_same_fit,
    cut,
    cut_sparse,
    some_weights,
    table,
    watched,
)

X, NUMBERS, LABELS = table()
WORDS = np.array(["ant", "bee", "wasp"], object)[LABELS]
COUNTS = np.floor(np.abs(X) * (1 + LABELS[:, None]))
MODELS = [
    StandardScaler(),
    MinMaxScaler(feature_range=(-1, 3)),
    LinearRegression(),
    Ridge(3.0),
    Lasso(0.1, tol=1e-12),
    ElasticNet(0.1, tol=1e-12),
    PCA(3),
    GaussianNB(),
    MultinomialNB(),
    CategoricalNB(),
    LogisticRegression(tol=1e-10),
    KMeans(4, random_state=0),
]
VARIANTS = [
    StandardScaler(with_mean=False),
    LinearRegression(fit_intercept=False),
    LinearRegression(positive=True),
    Ridge(fit_intercept=False, positive=True),
    PCA(),
    PCA(0.8, whiten=True),
    PCA("mle"),
    LogisticRegression(tol=1e-10, class_weight="balanced", fit_intercept=False),
    LogisticRegression(tol=1e-10, class_weight={"bee": 0.1}, l1_ratio=0.5, C=0.05),
    KMeans(3, init=X[:3], tol=0),
    KMeans(3, init=X[:3], max_iter=2),
    KMeans(3, init="random", n_init=2, random_state=0),
]


def data_for(model):
    rows = COUNTS if isinstance(model, (MultinomialNB, CategoricalNB)) else X
    return rows, WORDS if is_classifier(model) else NUMBERS


def assert_alike(got, wanted):
    if isinstance(wanted, LogisticRegression):
        assert_same_fit(got, wanted, 1e-6, ["n_iter_"])
    else:
        assert_same_fit(
            got, wanted, 1e-10, ["dual_gap_", "n_iter_"] if hasattr(got, "dual_gap_") else []
        )


def passes(model, rows, y=None):
    reads = []
    model.fit(watched(rows, reads, HEIGHTS if len(rows) == 600 else len(rows) // 10), y)
    return sum(reads) / len(rows)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_cluster_fits_as_one_machine_does(client, model):
    rows, y = data_for(model)
    assert_alike(clone(model).fit(cut(rows), cut(y)), clone(model).fit(rows, y))


@pytest.mark.parametrize("model", MODELS + VARIANTS, ids=lambda model: repr(model)[:40])
def test_weights_and_options(model):
    rows, y = data_for(model)
    weights = {"sample_weight": some_weights()} if has_fit_parameter(model, "sample_weight") else {}
    got = clone(model).fit(cut(rows), cut(y), **{name: cut(w) for name, w in weights.items()})
    assert_alike(got, clone(model).fit(rows, y, **weights))
    assert pickle.loads(pickle.dumps(got)).n_features_in_ == 6


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_data_frames_whose_partitions_have_unknown_sizes(model):
    rows, y = data_for(model)
    frame = pd.DataFrame(rows, columns=list("abcdef")).assign(y=y, n=np.arange(600))
    whole, lazy = (f[f.n > 160] for f in (frame, dd.from_pandas(frame, npartitions=4)))
    got = clone(model).fit(lazy[list("abcdef")], lazy.y)
    assert_alike(got, clone(model).fit(whole[list("abcdef")], whole.y))
    assert got.feature_names_in_.tolist() == list("abcdef")
    if get_tags(model).target_tags.required:
        scores = (got.score(part[list("abcdef")], part.y) for part in (lazy, whole))
        assert next(scores) == pytest.approx(next(scores))


@pytest.mark.parametrize(
    "model", [m for m in [*MODELS, VARIANTS[0]] if get_tags(m).input_tags.sparse], ids=repr
)
def test_sparse_blocks(model):
    rows, y = data_for(model)
    rows = rows * (np.random.default_rng(0).random(rows.shape) < 0.3)
    rows[:, 0] = 1e3 + np.abs(X[:, 0])
    rows[:150, 1] = 50 + np.abs(X[:150, 1])  # full in one block only
    assert_alike(clone(model).fit(cut_sparse(rows), y), clone(model).fit(rows, y))


@pytest.mark.parametrize("model", [MinMaxScaler(), PCA(2), KMeans(3, init=X[:3])], ids=type)
def test_float32_stays_float32(model):
    rows = X.astype(np.float32)
    assert_same_fit(clone(model).fit(cut(rows)), clone(model).fit(rows), 1e-6)


def unknown(values, heights):
    lazy = cut(values, heights)
    return lazy[cut(np.ones(len(values), bool), heights)]


@pytest.mark.parametrize(
    ("rows", "y"),
    [
        (da.from_array(X, (250, 4)), cut(NUMBERS)),
        (cut(X), da.from_array(NUMBERS, 77)),
        (cut(X), NUMBERS.tolist()),
        (unknown(X, HEIGHTS), NUMBERS),
        (unknown(X, (100, 500)), unknown(NUMBERS, (500, 100))),
        (cut(X), dd.from_pandas(pd.Series(NUMBERS), npartitions=3)),
        (dd.from_pandas(pd.DataFrame(X), npartitions=2), cut(NUMBERS, (1, 599))),
    ],
)
def test_inputs_may_be_cut_anyhow(rows, y):
    assert_same_fit(Ridge().fit(rows, y, 2.0), Ridge().fit(X, NUMBERS, 2.0))


def test_columns_of_parquet_files_stay_aligned(tmp_path):
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(y=NUMBERS)
    dd.from_pandas(frame, npartitions=12).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    wanted = Ridge().fit(frame[list("abcde")], NUMBERS)
    assert_same_fit(Ridge().fit(lazy[list("abcde")], lazy.y), wanted)


@pytest.mark.parametrize("dtype", ["Int64", "string", "category"])
def test_labels_from_parquet_keep_their_type_when_they_are_cut_anew(tmp_path, dtype):
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(y=LABELS).astype({"y": dtype})
    dd.from_pandas(frame, npartitions=5).to_parquet(tmp_path)
    got = GaussianNB().fit(cut(X), dd.read_parquet(tmp_path).y)
    assert_same_fit(got, GaussianNB().fit(X, frame.y))


def test_only_the_columns_in_use_are_read():
    asked = set()

    def read(_, columns=None):
        asked.add(tuple(columns))
        return pd.DataFrame(X, columns=list("abcdef"))[columns]

    lazy = dd.from_map(read, range(2), meta=dict.fromkeys("abcdef", float))
    Ridge().fit(lazy[lazy.a > 0][["a", "b"]], lazy[lazy.a > 0].c)
    assert set().union(*asked) == set("abc")


SHUFFLES = {
    "shuffle": lambda frame: frame.shuffle("key"),
    "sort": lambda frame: frame.sort_values("key"),
    "index": lambda frame: frame.set_index("key"),
    "merge": lambda frame: frame.merge(
        dd.from_pandas(pd.DataFrame({"key": range(50)}), npartitions=5), on="key"
    ),
}


def shuffled(name):
    columns = list("abcdef")
    frame = pd.DataFrame(X, columns=columns).assign(y=NUMBERS, key=np.arange(600) % 50)
    return frame, SHUFFLES[name](dd.from_pandas(frame, npartitions=5)), columns


@pytest.mark.parametrize("name", SHUFFLES)
def test_shuffled_rows_keep_their_targets(name):
    frame, lazy, columns = shuffled(name)
    model = make_pipeline(StandardScaler().set_output(transform="pandas"), PCA(), Ridge())
    wanted = clone(model).fit(frame[columns], NUMBERS)
    table_of_both = lazy[[*columns, "y"]].to_dask_array()
    for rows, y in [
        (lazy[columns], lazy.y),
        (lazy[columns].repartition(npartitions=2), lazy.y),
        (table_of_both[:, :-1], table_of_both[:, -1]),
    ]:
        np.testing.assert_allclose(model.fit(rows, y)[-1].coef_, wanted[-1].coef_)
        assert model.score(rows, y) == pytest.approx(wanted.score(frame[columns], NUMBERS))


def test_rows_that_a_cluster_shuffles_keep_their_targets(client):
    frame, lazy, columns = shuffled("merge")
    assert_same_fit(Ridge().fit(lazy[columns], lazy.y), Ridge().fit(frame[columns], NUMBERS))


def test_several_targets():
    y = np.column_stack((NUMBERS, LABELS))
    for model in LinearRegression(), Ridge([1.0, 50.0]), Lasso(0.1, tol=1e-12):
        assert_alike(clone(model).fit(cut(X), cut(y)), model.fit(X, y))


@pytest.mark.parametrize("model", MODELS[:8], ids=repr)
def test_moments_take_one_pass(model):
    assert passes(clone(model), X, data_for(model)[1]) == 1


def test_iterations_take_one_pass_each():
    rows, _, labels = table(40_000)
    model = LogisticRegression()
    assert passes(model, rows, labels == 1) == 1 + model.n_iter_[0] <= 5
    assert_same_fit(model, LogisticRegression(tol=1e-10).fit(rows, labels == 1), 1e-4, ["n_iter_"])
    model = KMeans(3, init=rows[:3])
    assert passes(model, rows) == 2 + model.n_iter_


@pytest.mark.parametrize("model", [StandardScaler(), LinearRegression(), PCA(), GaussianNB()])
def test_an_offset_costs_no_digits(model):
    rows, y = np.round(X * 64) / 64, data_for(model)[1]
    far, near = clone(model).fit(cut(rows + 2.0**40), cut(y)), clone(model).fit(rows, y)
    assert_same_fit(far, near, 1e-12, ["mean_", "theta_", "intercept_"])


def test_logistic_regression_in_any_units():
    units = 10.0 ** np.array([-6, -3, 0, 2, 5, 8])
    model = LogisticRegression(C=np.inf, tol=1e-8)
    got = clone(model).fit(cut((X + 1e5) * units), LABELS)
    np.testing.assert_allclose(got.coef_ * units, model.fit(X, LABELS).coef_, 0, 1e-6)


@pytest.mark.parametrize("degree", [6, 9])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_ill_conditioned_least_squares_finds_the_exact_answer(degree, fit_intercept):
    powers = (np.arange(600.0) // 25)[:, None] ** np.arange(1, degree + 1)  # exact, as y is
    coef = np.arange(1.0, degree + 1)
    model = LinearRegression(fit_intercept=fit_intercept)
    model.fit(cut(powers), cut(powers @ coef + 5 * fit_intercept))
    np.testing.assert_allclose([*model.coef_, model.intercept_], [*coef, 5 * fit_intercept], 1e-9)


@pytest.mark.parametrize("make_blocks", [cut, cut_sparse])
def test_collinear_columns_get_the_shortest_solution(make_blocks):
    rows = np.column_stack((X, np.eye(3)[LABELS], X[:, 0] - 2 * X[:, 1], np.full(600, 7.0)))
    got = LinearRegression().fit(make_blocks(rows), NUMBERS, some_weights())
    assert got.rank_ == 8
    assert_same_fit(got, LinearRegression().fit(rows, NUMBERS, some_weights()), 1e-9)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), Lasso(0.1, tol=1e-12), PCA(5)])
def test_more_columns_than_rows(model):
    rows, y, _ = table(12, 200)
    got = clone(model).fit(cut(rows, (5, 7)), y)
    assert_same_fit(got, model.fit(rows, y), 1e-7, ["n_iter_", "dual_gap_"])


def test_tiny_variances_are_measured_in_another_pass():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0]
    rows, model = X * 10.0 ** -np.arange(0, 12, 2) @ turn, PCA()
    assert passes(model, rows) > 1
    exact = np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False)
    np.testing.assert_allclose(model.singular_values_, exact, 1e-5)
    noise = PCA(2).fit(cut(rows)).noise_variance_
    assert noise == pytest.approx((exact[2:] ** 2).mean() / 599, 1e-9)


@pytest.mark.parametrize(("n_columns", "n_classes"), [(400, 3), (1100, 2)])
def test_logistic_regression_too_wide_to_send_a_hessian(n_columns, n_classes):
    rows, _, labels = table(n_columns=n_columns)
    model, y = LogisticRegression(C=0.001, tol=1e-8), labels % n_classes
    assert_same_fit(
        clone(model).fit(cut(rows, (250, 350)), y), model.fit(rows, y), 1e-5, ["n_iter_"]
    )


def test_logistic_regression_starts_warm_and_knows_liblinear():
    model = LogisticRegression(solver="liblinear", intercept_scaling=0.1, tol=1e-10)
    wanted = clone(model).fit(X, LABELS == 0)
    assert_alike(model.fit(cut(X), LABELS == 0), wanted)
    assert passes(model.set_params(warm_start=True), X, LABELS == 0) == 2


def test_kmeans_fills_empty_clusters_as_in_memory():
    model = KMeans(4, init=np.vstack((X[:2], X[:2] + 1e3)))
    assert_same_fit(clone(model).fit(cut(X)), model.fit(X))
    with pytest.warns(ConvergenceWarning, match="only 2 distinct rows"):
        KMeans(3, random_state=0).fit(cut(np.eye(2)[LABELS % 2]))


@pytest.mark.parametrize("seed", range(3))
def test_kmeans_seeds_a_far_cluster_that_a_plain_sample_would_miss(seed):
    rows = np.random.default_rng(seed).normal(size=(200_000, 2))
    rows[[123, 124]] += 1e4
    model = KMeans(2, random_state=seed, max_iter=1).fit(cut(rows, 50_000))
    np.testing.assert_allclose(np.sort(model.cluster_centers_[:, 0]), [0, 1e4], atol=3)


def test_kmeans_keeps_the_small_clusters_that_its_first_sample_met():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(30_000, 2))
    rows[rng.choice(len(rows), 20, replace=False)] += 1e4 * np.arange(1, 21)[:, None]
    for seed in range(3):
        model = KMeans(21, random_state=seed, max_iter=1).fit(cut(rows, 10_000))
        np.testing.assert_allclose(
            np.sort(model.cluster_centers_[:, 0]), 1e4 * np.arange(21), atol=5
        )


def test_a_pipeline_fits_and_scores_lazily(client):
    wanted = make_pipeline(StandardScaler(), PCA(4), LogisticRegression(tol=1e-10)).fit(X, WORDS)
    rows = cut(X, (250, 350))
    got = clone(wanted).fit(rows, WORDS)
    np.testing.assert_allclose(got.predict_proba(rows).compute(), wanted.predict_proba(X), 1e-6)
    assert got.score(rows, cut(WORDS)) == wanted.score(X, WORDS)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_bad_input_is_named_and_changes_nothing(model):
    (rows, y), model = data_for(model), clone(model)
    bad = pd.DataFrame(rows.copy(), columns=list("abcdef"))
    bad.loc[400, "c"] = np.inf
    with pytest.raises(ValueError, match="infinity in column 'c'"):
        model.fit(dd.from_pandas(bad, npartitions=3), y)
    with pytest.raises(ValueError, match="no rows"):
        model.fit(da.from_array(rows[:0]), y[:0])
    if has_fit_parameter(model, "sample_weight"):
        with pytest.raises(ValueError, match="very sample_weight is zero"):
            model.fit(cut(rows), y, sample_weight=np.zeros(600))
        with pytest.raises(ValueError, match="negative"):
            model.fit(cut(rows), y, sample_weight=cut(-some_weights()))
    if get_tags(model).target_tags.required:
        with pytest.raises(ValueError, match="inconsistent numbers of samples: 600 and 599"):
            model.fit(cut(rows), da.from_array(y[1:], 100))
        with pytest.raises(ValueError, match="requires y"):
            model.fit(cut(rows), None)
    assert not model.__sklearn_is_fitted__()


@pytest.mark.parametrize("model", [Ridge(), PCA(), LogisticRegression()], ids=repr)
def test_values_whose_squares_overflow_are_refused(model):
    with pytest.raises(ValueError, match="squares overflow"):
        model.fit(cut(X * 1e200), LABELS)


def test_blocks_that_belie_their_meta_never_reach_a_kernel():
    narrower = cut(X).map_blocks(lambda block: block[:, 1:], meta=X[:0])
    with pytest.raises(ValueError, match="Dask was told to expect"):
        KMeans(2, init=X[:2]).fit(narrower)
