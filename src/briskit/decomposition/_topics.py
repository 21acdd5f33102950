"""Latent Dirichlet allocation."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from briskit._contract.params import N_JOBS, NONE, VERBOSE, Rule, instance_of, integer, one_of, real
from briskit._contract.randomness import RANDOM_STATE
from briskit._engines.topics.documents import Batch, Inference, cut_batches, infer
from briskit._engines.topics.model import Topics, odds_of_means
from briskit._runtime.arrays import Array
from briskit._runtime.memory import require_memory
from briskit._runtime.progress import progress_bar, write_line
from briskit._runtime.threads import limit_threads
from briskit.decomposition._non_negative import _NonNegativeModel

_LARGEST_COUNT = 1e100
_BIT_GENERATORS = {cls.__name__: cls for cls in np.random.BitGenerator.__subclasses__()}


class LatentDirichletAllocation(_NonNegativeModel):
    """Describe documents as mixtures of topics, and topics as distributions over words.

    The fit is by variational Bayes, in float64. Every word counts, however rare it is.

    Parameters
    ----------
    n_components : int, default=10
        The number of topics.
    doc_topic_prior : float, default=None
        The Dirichlet prior on a document's topics, in [0, 1]. None is ``1 / n_components``.
    topic_word_prior : float, default=None
        The same, on a topic's words.
    learning_method : {"batch", "online"}, default="batch"
        Whether ``fit`` updates the topics after each pass, or after each ``batch_size`` documents.
    learning_decay : float, default=0.7
        Online step t has the rate ``(learning_offset + t) ** -learning_decay``.
    learning_offset : float, default=10.0
        At least 1. More makes the early online steps shorter.
    max_iter : int, default=10
        The most passes that ``fit`` makes over the documents.
    batch_size : int, default=128
        The documents in an online step.
    evaluate_every : int, default=-1
        If positive, ``fit`` measures the perplexity after every so many passes.
    total_samples : float, default=1e6
        The size of the whole corpus, for ``partial_fit``.
    perp_tol : float, default=0.1
        ``fit`` stops once two measures of perplexity differ by less.
    mean_change_tol : float, default=1e-3
        A document's updates stop once its topics' weights change by less, on average.
    max_doc_update_iter : int, default=100
        The most updates of one document.
    n_jobs : int, default=None
        The most threads. None is all that are allowed. The result does not depend on it.
    verbose : int, default=0
        Show a progress bar, and any measures of perplexity.
    random_state : int, RandomState or None, default=None
        The seed of the first topics, and of each document's first weights.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The prior plus the times that each word goes to each topic. Divide a row by its sum for
        probabilities.
    exp_dirichlet_component_ : ndarray of shape (n_components, n_features)
        The exponential of each word's expected log probability in each topic.
    bound_ : float
        The perplexity of the documents given to ``fit``.
    n_iter_ : int
        The passes of ``fit``, not counting one after which ``perp_tol`` stopped it.
    n_batch_iter_ : int
        The number of the next update of the topics, from 1.
    doc_topic_prior_, topic_word_prior_ : float
        The priors in use.
    random_state_ : RandomState
        The generator, from which ``partial_fit`` goes on drawing.
    n_features_in_ : int
        The number of words.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names, if they were all strings.

    Examples
    --------
    >>> from briskit.decomposition import LatentDirichletAllocation
    >>> counts = [[9, 8, 0, 0], [7, 9, 0, 0], [0, 0, 9, 8]]
    >>> LatentDirichletAllocation(2, random_state=0).fit_transform(counts).max(axis=1).round(2)
    array([0.97, 0.97, 0.97])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "n_components": integer(1),
        "doc_topic_prior": real(0, 1) | NONE,
        "topic_word_prior": real(0, 1) | NONE,
        "learning_method": one_of("batch", "online"),
        "learning_decay": real(0, 1),
        "learning_offset": real(1, ends="[)"),
        "max_iter": integer(0),
        "batch_size": integer(1),
        "evaluate_every": instance_of(Integral, "an integer"),
        "total_samples": real(0, ends="()"),
        "perp_tol": real(0, ends="[)"),
        "mean_change_tol": real(0, ends="[)"),
        "max_doc_update_iter": integer(0),
        "n_jobs": N_JOBS,
        "verbose": VERBOSE,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        n_components: int = 10,
        *,
        doc_topic_prior: float | None = None,
        topic_word_prior: float | None = None,
        learning_method: str = "batch",
        learning_decay: float = 0.7,
        learning_offset: float = 10.0,
        max_iter: int = 10,
        batch_size: int = 128,
        evaluate_every: int = -1,
        total_samples: float = 1e6,
        perp_tol: float = 0.1,
        mean_change_tol: float = 1e-3,
        max_doc_update_iter: int = 100,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.doc_topic_prior = doc_topic_prior
        self.topic_word_prior = topic_word_prior
        self.learning_method = learning_method
        self.learning_decay = learning_decay
        self.learning_offset = learning_offset
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.evaluate_every = evaluate_every
        self.total_samples = total_samples
        self.perp_tol = perp_tol
        self.mean_change_tol = mean_change_tol
        self.max_doc_update_iter = max_doc_update_iter
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the topics of X, which has a row of word counts for each document, ignoring y."""
        self._check_parameters()
        X = self._read_counts(X, reset=True)
        topics, [whole], n_documents = self._start(X), cut_batches(X, X.shape[0]), X.shape[0]
        is_online = self.learning_method == "online"
        batches = cut_batches(X, self.batch_size) if is_online else [whole]
        measures: dict[int, float] = {}
        with (
            limit_threads(self.n_jobs),
            progress_bar(self.max_iter, "passes", show=self.verbose > 0) as advance,
        ):
            for n_passes in range(1, self.max_iter + 1):
                self._learn(topics, batches, n_documents, is_online=is_online)
                advance(1)
                if self.evaluate_every > 0 and n_passes % self.evaluate_every == 0:
                    latest = measures[self.n_batch_iter_] = self._perplexity(topics, whole)
                    if self.verbose:
                        write_line(f"pass {n_passes} of {self.max_iter}: perplexity {latest:.4f}")
                    if len(measures) > 1 and abs([*measures.values()][-2] - latest) < self.perp_tol:
                        break
                self.n_iter_ = n_passes
            self.bound_ = measures.get(self.n_batch_iter_) or self._perplexity(topics, whole)
            self._keep(topics, X.dtype)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Take an online step for each ``batch_size`` rows of X, ignoring y."""
        self._check_parameters()
        is_first = not hasattr(self, "components_")
        X = self._read_counts(X, reset=is_first)
        topics = self._start(X) if is_first else self._topics()
        with limit_threads(self.n_jobs):
            self._learn(topics, cut_batches(X, self.batch_size), self.total_samples, is_online=True)
            self._keep(topics, X.dtype if is_first else self.components_.dtype)
        return self

    def transform(self, X: Any, *, normalize: bool = True) -> Array:
        """Return the weights of the topics in each row of X, which sum to 1 with ``normalize``."""
        batch, means = self._documents(X), self.exp_dirichlet_component_
        if means.shape != self.components_.shape:
            raise ValueError("exp_dirichlet_component_ does not have the shape of components_.")
        with limit_threads(self.n_jobs):
            odds = odds_of_means(means.T[batch.words])
            odds = self._topics().word_odds(batch.words)[0] if odds is None else odds
            start = np.ones((batch.n_documents, len(means)))
            weights = infer(batch, odds, start, self._inference()).weights[:, : len(means)]
        if normalize:
            weights[~weights.any(axis=1)] = 1  # an empty document, under a prior of 0
            weights /= weights.sum(axis=1, keepdims=True)
        return np.ascontiguousarray(weights, self.components_.dtype)

    def fit_transform(self, X: Any, y: Any = None, *, normalize: bool = True) -> Array:
        """Fit to X, ignoring y, and return what ``transform`` does for X and ``normalize``."""
        return self.fit(X).transform(X, normalize=normalize)

    def score(self, X: Any, y: Any = None) -> float:
        """Return a lower bound on the log likelihood of X, ignoring y."""
        batch = self._documents(X)
        with limit_threads(self.n_jobs):
            return self._topics().bound(batch, self._inference())

    def perplexity(self, X: Any, sub_sampling: bool = False) -> float:
        """Return the exponential of minus the score for each word.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            A row of word counts for each document.
        sub_sampling : bool, default=False
            Let X stand for ``total_samples`` documents.

        Returns
        -------
        float
            Lower is better. It is infinite if X has no words.
        """
        batch = self._documents(X)
        repeats = self.total_samples / batch.n_documents if sub_sampling else 1.0
        with limit_threads(self.n_jobs):
            return self._perplexity(self._topics(), batch, repeats)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "random_state_" in state:
            state["random_state_"] = self.random_state_.get_state(legacy=False)
        return state

    def _read_counts(self, X: Any, *, reset: bool) -> Any:
        X = self._read(X, reset=reset)
        X = X if sparse.issparse(X) else sparse.csr_array(X)
        if float(X.data.max(initial=0)) > _LARGEST_COUNT:
            raise ValueError(f"X has a count above {_LARGEST_COUNT:g}. Scale it down.")
        return X

    def _documents(self, X: Any) -> Batch:
        self._check_fitted()
        X = self._read_counts(X, reset=False)
        return cut_batches(X, X.shape[0])[0]

    def _inference(self) -> Inference:
        return Inference(
            float(self.doc_topic_prior_), int(self.max_doc_update_iter), float(self.mean_change_tol)
        )

    def _topics(self) -> Topics:
        return Topics(self.components_, float(self.topic_word_prior_))

    def _start(self, X: Any) -> Topics:
        k = int(self.n_components)
        require_memory(32 * k * sum(X.shape), f"A fit of {k} topics", "Lower n_components.")
        self.random_state_ = check_random_state(self.random_state)
        self.n_batch_iter_, self.n_iter_ = 1, 0
        self.doc_topic_prior_, self.topic_word_prior_ = (
            1 / k if prior is None else prior
            for prior in (self.doc_topic_prior, self.topic_word_prior)
        )
        self.components_ = self._draw_weights(k, X.shape[1])
        return self._topics()

    def _draw_weights(self, *shape: int) -> Array:
        """Return numbers near 1, in scikit-learn's order: a seed finds the same topics in both."""
        return self.random_state_.gamma(100.0, 0.01, shape)

    def _learn(
        self, topics: Topics, batches: list[Batch], n_documents: float, *, is_online: bool
    ) -> None:
        for batch in batches:
            rate = float(self.learning_offset + self.n_batch_iter_) ** -float(self.learning_decay)
            start = self._draw_weights(batch.n_documents, len(self.components_))
            topics.learn(
                batch, start, self._inference(), rate if is_online else 1.0, float(n_documents)
            )
            self.n_batch_iter_ += 1

    def _perplexity(self, topics: Topics, batch: Batch, repeats: float = 1.0) -> float:
        n_words = repeats * batch.lines.values.sum()
        if n_words == 0:
            return np.inf
        with np.errstate(over="ignore"):
            return float(np.exp(-topics.bound(batch, self._inference(), repeats) / n_words))

    def _keep(self, topics: Topics, dtype: Any) -> None:
        self.components_ = topics.components().astype(dtype, copy=False)
        self.exp_dirichlet_component_ = topics.geometric_means().astype(dtype, copy=False)

    def _restore(self) -> None:
        shape = self.components_.shape
        is_whole = shape == self.exp_dirichlet_component_.shape and shape[1:] == (
            self.n_features_in_,
        )
        self._check_loaded(is_whole, "its topics do not fit its words")
        if (saved := vars(self).get("random_state_")) is not None:
            kind, position = (
                _BIT_GENERATORS.get(saved["bit_generator"]),
                saved["state"].get("pos", 0),
            )
            self._check_loaded(
                kind is not None and 0 <= position <= 624, "its generator is unknown"
            )
            self.random_state_ = np.random.RandomState(_BIT_GENERATORS[saved["bit_generator"]](0))
            self.random_state_.set_state(saved)
