"""Synchronization instructions."""
