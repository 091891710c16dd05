"""Operator repositories: their layout, build settings, staged includes and host tiling."""
