"""Launches, the scheduler and fibers."""
