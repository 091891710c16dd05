"""Data race detection between the pipes of one core, with vector clocks."""
