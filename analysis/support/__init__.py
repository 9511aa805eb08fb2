"""What every layer may use: the cache, worker processes, progress bars and text tables."""
