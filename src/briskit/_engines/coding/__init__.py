"""Sparse codes of many signals over one dictionary, and the learning of that dictionary."""
