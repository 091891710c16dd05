"""Generates C++ headers from the instruction definitions."""
