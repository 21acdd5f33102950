"""Factor analysis by maximum likelihood, and rotations of its loadings."""
