"""Descriptions of the instructions, for `ascsim explain` and the reference pages."""
