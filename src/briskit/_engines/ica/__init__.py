"""Independent component analysis by fixed-point iteration on whitened rows."""
