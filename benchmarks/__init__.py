"""Side-by-side timings of briskit and its peers. Run ``python -m benchmarks --help``."""
