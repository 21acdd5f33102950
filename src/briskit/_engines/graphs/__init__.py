"""Graphs over the rows: their affinities, their leading eigenvectors, and labels spread along them.

Vectors over the nodes are the rows of a matrix. An edge from a node to itself counts for nothing.
"""
