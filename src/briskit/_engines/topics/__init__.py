"""Variational Bayes for latent Dirichlet allocation (Hoffman, Blei and Bach, 2010).

``documents`` infers the topics of each document, and ``model`` learns the topics from that.
"""
