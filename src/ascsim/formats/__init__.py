"""Element types, rounding, saturation and conversion."""
