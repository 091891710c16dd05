"""The chip as data: memory spaces, pipes, core kinds, access classes and core counts."""
