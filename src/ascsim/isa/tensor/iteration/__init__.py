"""Iteration of a tensor-level call over its repeats, masks and strides."""
