"""Checked accesses to each memory space."""
