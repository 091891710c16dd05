"""Findings, their documentation, the profile and the trace page."""
