"""Core instances, the UB mapping, upcalls and fault records."""
