"""scikit-learn's own tests, run against the patched library."""
