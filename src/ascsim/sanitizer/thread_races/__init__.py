"""Races between the SIMT threads of a block."""
