"""Summaries of VFs: the checks and shadow updates of a whole execution, as range operations.

A summary is recorded from an execution on the per-instruction path that had no finding. It applies to a later execution
with the same key inputs if its preconditions hold.
"""
