"""The tensor-level vector API: instructions that operate from UB to UB, in repeats of 256 bytes."""
