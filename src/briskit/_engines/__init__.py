"""Algorithms: checked arrays and settings in, a named result out."""
