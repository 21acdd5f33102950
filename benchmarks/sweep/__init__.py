"""Every shared estimator and function, timed on inputs and options that are drawn at random."""
