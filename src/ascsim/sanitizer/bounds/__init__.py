"""The buffer table and pointer provenance."""
