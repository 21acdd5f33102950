"""What every estimator shares: checks on parameters and input, saved state, shared search."""
