"""Code that the high-level functions share."""
