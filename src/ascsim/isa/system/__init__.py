"""System registers, caches and debugging output."""
