"""Distances and neighbour queries.

A *space* holds the reference rows, prepared for one metric. A *route* visits pairs of query and
row, and offers those that may matter to a *reducer*, which keeps the k nearest or all within a
radius. Routes differ only in what they skip, and skip only what a proven bound rules out:

========  ==========================================================================
scan      every pair, with no set-up: small jobs
screen    every pair in 7 to 32 bits, then the few survivors in float64
tree      the leaves of a kd or ball tree that are near enough: few true dimensions
blocks    whole rows of distances, a few at a time: sparse rows and foreign metrics
========  ==========================================================================

``index.NeighborIndex`` is the way in, and ``planner`` picks the route.
"""
