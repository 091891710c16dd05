"""Registers, checked memory accesses and synchronization."""
