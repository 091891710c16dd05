"""Flags, mutexes and barriers."""
