"""Read-only views of Birch's tree, with the attributes of scikit-learn's nodes and subclusters."""

import math
from dataclasses import dataclass, field

import numpy as np

from briskit._engines.birch.tree import NONE, FeatureTree, entries_of, means_of, node_width
from briskit._runtime.arrays import Array


@dataclass(frozen=True)
class BirchNode:
    """A node of the tree. Number -1 is the empty one that comes before the first leaf."""

    _tree: FeatureTree = field(repr=False, compare=False)
    number: int

    @property
    def is_leaf(self) -> bool:
        """Whether its subclusters have no children."""
        return self.number == NONE or bool(self._tree.children[self.number * self._width] == NONE)

    @property
    def subclusters_(self) -> list["BirchSubcluster"]:
        """Its subclusters."""
        return [BirchSubcluster(self._tree, entry) for entry in self._entries.tolist()]

    @property
    def centroids_(self) -> Array:
        """Their centres."""
        return means_of(self._tree, self._entries)

    @property
    def squared_norm_(self) -> Array:
        """The squared lengths of those centres."""
        return np.square(self.centroids_).sum(axis=1)

    @property
    def next_leaf_(self) -> "BirchNode | None":
        """The leaf after this one, if there is one."""
        number = 0 if self.number == NONE else int(self._tree.next_leaves[self.number])
        return None if number == NONE else BirchNode(self._tree, number)

    @property
    def prev_leaf_(self) -> "BirchNode | None":
        """The leaf before this one, if there is one."""
        if self.number == NONE or not self.is_leaf:
            return None
        earlier = np.flatnonzero(self._tree.next_leaves == self.number).tolist()
        return BirchNode(self._tree, earlier[0] if earlier else NONE)

    @property
    def _width(self) -> int:
        return node_width(self._tree)

    @property
    def _entries(self) -> Array:
        return entries_of(self._tree, np.arange(max(self.number, 0), self.number + 1))


@dataclass(frozen=True)
class BirchSubcluster:
    """The summary of some rows."""

    _tree: FeatureTree = field(repr=False, compare=False)
    number: int

    @property
    def child_(self) -> BirchNode | None:
        """The node that divides these rows further, if there is one."""
        number = int(self._tree.children[self.number])
        return None if number == NONE else BirchNode(self._tree, number)

    @property
    def n_samples_(self) -> int:
        """The number of rows."""
        return int(self._tree.counts[self.number])

    @property
    def centroid_(self) -> Array:
        """Their mean."""
        return means_of(self._tree, np.array([self.number]))[0]

    @property
    def radius(self) -> float:
        """The root of their mean squared distance from it."""
        return math.sqrt(self._tree.scatters[self.number] / self.n_samples_)

    @property
    def sq_norm_(self) -> float:
        """The squared length of the mean."""
        return float(np.square(self.centroid_).sum())

    @property
    def linear_sum_(self) -> Array:
        """The sum of the rows."""
        return self.n_samples_ * self.centroid_

    @property
    def squared_sum_(self) -> float:
        """The sum of their squared lengths."""
        return self.n_samples_ * (self.sq_norm_ + self.radius**2)
