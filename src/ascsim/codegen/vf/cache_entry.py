"""The files of a compiled VF in the cache, which compiler.py writes and loader.py reads."""

LIBRARY_NAME, PROPERTIES_NAME = "vf.so", "properties.json"
