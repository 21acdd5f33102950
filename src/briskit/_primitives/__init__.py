"""Building blocks of kernels: vectors, elementary functions, distances and ranked lists."""
