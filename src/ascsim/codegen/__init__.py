"""Generates one native routine for each specialization."""
