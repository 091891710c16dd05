"""Operators as they ship: `load_operator`, and the cases, golden functions and reports of `ascsim test`."""
