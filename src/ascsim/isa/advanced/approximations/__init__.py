"""The formulas by which the Ascend 950 approximates its high-level functions, with the rounding of every operation."""
