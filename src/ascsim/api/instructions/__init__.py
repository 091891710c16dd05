"""`Core`, and instructions as Python functions."""
