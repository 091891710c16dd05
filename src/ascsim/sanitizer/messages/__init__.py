"""Converts the raw arguments of an upcall to a fault record."""
