"""Affinity propagation: the median similarity, the messages, and the exemplars they elect."""
