"""Naive Bayes: statistics of each class, and the scores that follow from them.

Each model fills a table of joint log probabilities for a block of rows, with one line for each
class, and ``posterior`` turns the table into the answer while it is still in the cache.
"""
