"""DBSCAN, without storing neighbourhoods.

A *core* row has enough weight within reach. Cores within reach of each other form a cluster, which
is numbered by its first core, and another row goes to the lowest cluster with a core within reach.
"""
