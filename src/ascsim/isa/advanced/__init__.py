"""The high-level API: library functions that the vendor composes of instructions."""
