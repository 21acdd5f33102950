"""Linear models: losses, penalties and solvers over one way of reading rows.

``rows`` reads dense or sparse rows in blocks, and ``design`` spreads products with them over
threads. ``gram`` gathers mergeable centred moments. ``minimiser`` is the entry for every smooth
loss in ``losses``: ``newton`` serves an L2 penalty and ``proximal`` an L1 penalty.
``regression`` holds a least-squares problem, which ``least_squares``, ``elastic_net``,
``least_angle`` and ``evidence`` solve. ``stochastic`` takes any loss, a row at a time.
"""
