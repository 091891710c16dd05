"""The cache, atomic file output and the symbolizer."""
