"""Runs an operator's own host code: its definition, shape and dtype inference, and tiling."""
