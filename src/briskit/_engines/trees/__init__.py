"""Decision trees: one grower and one predictor, behind CART, bagging and random forests.

Splits are exact, yet most rows are never sorted:

- ``ranking`` replaces each value by its rank in its column, once for all trees.
- ``summary`` describes a node, and ``keys`` reads its rows' ranks in one column, with the help
  of ``entries`` if that is sparse.
- ``screen`` counts the rows into a few buckets of ranks and, since gain is convex, bounds the gain
  of every split inside each bucket.
- ``sweep`` rates exactly the splits of the few buckets whose bound beats the best gain so far, and
  all those of a column that has few. In a tiny node it compares every pair of rows.
- ``search`` runs these over a node's columns, ``grow`` over nodes, and ``builder`` over threads.

A node's random numbers come from its path. So threads change no bits, and a tree that is cut at
some depth is the tree that would have been grown to that depth.
"""
