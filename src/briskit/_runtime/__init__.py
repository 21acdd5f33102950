"""What every kernel stands on: the compiler, its cache, threads, progress and memory."""
