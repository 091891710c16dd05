"""Tokens of preprocessed source."""
