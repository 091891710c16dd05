"""Launches, cores, global memory and the host API."""
