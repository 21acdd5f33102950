"""Hierarchies of clusters. Every method returns ``dendrogram.Merges``.

=========  =====================================================================
matrix     any linkage, by chains of nearest neighbours on all the distances
ward       Ward's linkage from centroids, in linear memory
spanning   single linkage from a minimum spanning tree, in linear memory
connected  any linkage, merging only along the edges of a graph
divisive   top down, around each cluster's two farthest members
=========  =====================================================================
"""
