"""Clusters in a table, with their number chosen by the silhouette."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from briskit._runtime.arrays import Array
from briskit._runtime.progress import progress_bar
from briskit.cluster import KMeans
from briskit.decomposition import PCA
from briskit.metrics import silhouette_samples
from briskit.tables._cells import TableError
from briskit.tables._encoder import TableEncoder
from briskit.tables._table import Table, understand

_MOST_SILHOUETTE_ROWS = 20_000
_MOST_COMPONENTS = 10
_N_STARTS = 5


@dataclass(frozen=True)
class Clustering:
    """What :func:`cluster` found.

    Attributes
    ----------
    table : Table
        How the frame was read: its ``columns`` and ``notes``.
    labels : Series
        Each row's cluster, from 0 for the largest, with the frame's index.
    scores : DataFrame
        The ``inertia`` and the mean ``silhouette`` for each number of clusters.
    judged_rows : ndarray
        The positions of the rows that the silhouettes are of: all, or 20,000 drawn at random.
    points : ndarray
        Those rows, encoded.
    pca : PCA
        Fitted to all the encoded rows.
    """

    table: Table
    labels: pd.Series
    scores: pd.DataFrame
    judged_rows: Array
    points: Array
    pca: PCA

    @property
    def n_clusters(self) -> int:
        """The number of clusters with the highest silhouette."""
        return int(self.scores["silhouette"].idxmax())

    @property
    def elbow(self) -> int:
        """The number of clusters whose inertia lies farthest below the curve's chord."""
        inertia = self.scores["inertia"]
        return int(
            (np.linspace(inertia.iloc[0], inertia.iloc[-1], len(inertia)) - inertia).idxmax()
        )


def cluster(
    frame: pd.DataFrame,
    *,
    max_clusters: int = 10,
    drop: Collection[Hashable] = (),
    keep: Collection[Hashable] = (),
    decimal: str | None = None,
    seed: int = 0,
    verbose: bool = False,
) -> Clustering:
    """Cluster the rows by k-means on standardised columns, with the k of the best silhouette.

    Parameters
    ----------
    frame : DataFrame
        One example a row, with numbers, text, dates and blanks.
    max_clusters : int, default=10
        The most clusters to try.
    drop, keep, decimal, seed, verbose
        As in :func:`compare`.

    Returns
    -------
    Clustering
        The labels, and the evidence for their number.

    Examples
    --------
    >>> import pandas as pd
    >>> cluster(pd.DataFrame({"size": [1, 2, 1, 20, 21, 22, 21]})).labels.tolist()
    [1, 1, 1, 0, 0, 0, 0]
    """
    if max_clusters < 2 or len(frame) < 3:
        raise TableError("Clustering needs at least 3 rows, and --max-clusters of at least 2.")
    table = understand(frame, None, drop=drop, keep=keep, decimal=decimal)
    X = TableEncoder(table.categorical, "standard").fit_transform(table.values)
    judged = np.sort(np.random.default_rng(seed).permutation(len(X))[:_MOST_SILHOUETTE_ROWS])
    n_distinct = pd.util.hash_pandas_object(pd.DataFrame(X[judged]), index=False).nunique()
    if n_distinct < 2:
        raise TableError("The rows are all alike, so there is nothing to cluster.")
    counts = range(2, min(max_clusters, n_distinct, len(X) - 1) + 1)
    scores = {1: (X.var(axis=0).sum() * len(X), np.nan)}
    best, labels = -np.inf, np.zeros(len(X), int)
    with progress_bar(len(counts), "clustering", show=verbose) as advance:
        for k in counts:
            model = KMeans(k, n_init=_N_STARTS, random_state=seed).fit(X)
            own = model.labels_[judged]
            score = silhouette_samples(X[judged], own).mean() if np.ptp(own) else -1.0
            scores[k] = model.inertia_, score
            best, labels = (score, model.labels_) if score > best else (best, labels)
            advance(1)
    by_size = np.argsort(-np.bincount(labels), kind="stable").argsort()
    return Clustering(
        table,
        pd.Series(by_size[labels], getattr(frame, "index", None), name="cluster"),
        pd.DataFrame.from_dict(scores, "index", columns=["inertia", "silhouette"]),
        judged,
        X[judged],
        PCA(min(_MOST_COMPONENTS, *X.shape), random_state=seed).fit(X),
    )
