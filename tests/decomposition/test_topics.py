import pickle

import numpy as np
import pytest
from scipy import sparse, special
from sklearn import decomposition as theirs

from briskit.decomposition import LatentDirichletAllocation


def corpus(n_documents=60, n_words=50, n_topics=3, length=40):
    rng = np.random.default_rng(0)
    topics = rng.dirichlet(np.full(n_words, 0.1), n_topics)
    mixtures = rng.dirichlet(np.full(n_topics, 0.2), n_documents)
    lengths = rng.integers(0, 2 * length, n_documents)
    return rng.multinomial(lengths, mixtures @ topics).astype(float), topics


def expected_logs(weights):
    return special.digamma(weights) - special.digamma(weights.sum(axis=-1, keepdims=True))


def naive_weights(model, counts, n_updates):
    of_words, weights = expected_logs(model.components_.astype(float)), np.ones(model.n_components)
    for _ in range(n_updates):
        shares = special.softmax(expected_logs(weights)[:, None] + of_words, axis=0)
        weights = model.doc_topic_prior_ + shares @ counts
    return weights


@pytest.mark.parametrize(
    "settings",
    [
        {"n_components": 1},
        {"n_components": 9, "doc_topic_prior": 0.5, "topic_word_prior": 0.9},
        {"learning_method": "online", "batch_size": 16},
        {"learning_method": "online", "batch_size": 2, "learning_decay": 0.1, "max_iter": 1},
        {"learning_method": "online", "batch_size": 25, "learning_decay": 0},
        {"evaluate_every": 2, "perp_tol": 1, "max_iter": 30},
        {"max_iter": 0},
        {"max_doc_update_iter": 0},
    ],
    ids=str,
)
def test_a_seed_gives_scikit_learns_model(settings):
    X = corpus()[0]
    settings = {"n_components": 3, "max_iter": 3, "random_state": 0, **settings}
    got = LatentDirichletAllocation(**settings).fit(X)
    wanted = theirs.LatentDirichletAllocation(**settings).fit(X)
    assert (got.n_iter_, got.n_batch_iter_) == (wanted.n_iter_, wanted.n_batch_iter_)
    for answer in (
        lambda model: model.components_,
        lambda model: model.exp_dirichlet_component_,
        lambda model: model.transform(X, normalize=False),
        lambda model: [model.bound_, model.score(X[:9]), model.perplexity(X[:9], True)],
    ):
        np.testing.assert_allclose(answer(got), answer(wanted), rtol=1e-5)


def test_partial_fit_takes_scikit_learns_steps():
    X, settings = corpus()[0], {"n_components": 3, "batch_size": 7, "random_state": 0}
    got, wanted = (
        cls(max_iter=1, total_samples=500, **settings).fit(X[:9]).partial_fit(X).partial_fit(X[:1])
        for cls in (LatentDirichletAllocation, theirs.LatentDirichletAllocation)
    )
    assert got.n_batch_iter_ == wanted.n_batch_iter_
    np.testing.assert_allclose(got.components_, wanted.components_, rtol=1e-5)


def test_partial_fit_goes_on_after_saving():
    X = corpus()[0]
    settings = {"batch_size": 20, "total_samples": 60, "random_state": 0}
    first = LatentDirichletAllocation(**settings).partial_fit(X[:40])
    resumed = pickle.loads(pickle.dumps(first)).partial_fit(X[40:])
    whole = LatentDirichletAllocation(learning_method="online", max_iter=1, **settings).fit(X)
    np.testing.assert_allclose(resumed.components_, whole.components_, rtol=1e-9)


@pytest.mark.parametrize("method", ["batch", "online"])
def test_planted_topics_are_found(method):
    X, topics = corpus(1500, 200, 4, 60)
    model = LatentDirichletAllocation(4, learning_method=method, max_iter=25, random_state=0)
    found = model.fit(sparse.csr_array(X)).components_
    found = found / found.sum(axis=1, keepdims=True)
    assert abs(topics[:, None] - found).sum(axis=2).min(axis=1).max() < 0.1


@pytest.mark.parametrize("scale", [1, 1e-6, 1e12])
def test_every_word_is_counted_however_many_topics_there_are(scale):
    X = np.c_[corpus()[0], np.eye(60)] * scale
    model = LatentDirichletAllocation(100, max_iter=3, random_state=0).fit(X)
    counted = (model.components_ - model.topic_word_prior_).sum(axis=0)
    np.testing.assert_allclose(counted, X.sum(axis=0), rtol=1e-8)


@pytest.mark.parametrize(("prior", "dtype"), [(0.3, "f8"), (1e-4, "f8"), (5e-3, "f4")])
def test_transform_is_the_update_in_logarithms_even_for_unseen_words(prior, dtype):
    X = np.c_[corpus()[0], np.zeros(60)].astype(dtype)
    settings = {"mean_change_tol": 0, "max_doc_update_iter": 7, "random_state": 0}
    model = LatentDirichletAllocation(11, topic_word_prior=prior, **settings).fit(X)
    X[:, -1] = 5
    wanted = [naive_weights(model, counts, 7) for counts in X[:10]]
    got = model.transform(X[:10], normalize=False)
    np.testing.assert_allclose(got, wanted, rtol=1e-9 if dtype == "f8" else 1e-5)


def test_a_faded_topic_takes_a_word_that_no_other_has():
    model = LatentDirichletAllocation(2, doc_topic_prior=1e-3, max_iter=0).fit([[1, 1]])
    model.exp_dirichlet_component_ = np.array([[1, 1e-120], [1e-120, 1]])
    weights = model.set_params(mean_change_tol=0).transform([[1000, 0.012]], normalize=False)
    np.testing.assert_allclose(weights, [[1000.001, 0.013]])


def test_priors_of_zero_and_empty_documents_give_distributions():
    X = np.r_[corpus()[0], np.zeros((1, 50))]
    for counts, prior in (X, 0), (X, None), (0 * X, None):
        model = LatentDirichletAllocation(doc_topic_prior=prior, topic_word_prior=prior)
        mixtures = model.set_params(random_state=0).fit_transform(counts)
        np.testing.assert_allclose(mixtures.sum(axis=1), 1)
        np.testing.assert_allclose(mixtures[-1], 0.1)


def test_bad_counts_are_refused():
    model = LatentDirichletAllocation(2).fit([[1, 2, 3]])
    with pytest.raises(ValueError, match="column 1"):
        model.transform(sparse.csr_array([[1, -2, 3]]))
    with pytest.raises(ValueError, match="features"):
        model.perplexity([[1, 2]])
    with pytest.raises(ValueError, match="Scale it down"):
        model.fit([[1e200, 1]])
