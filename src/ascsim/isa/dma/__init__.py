"""Copies and scalar accesses between UB and global memory."""
