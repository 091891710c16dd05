"""The register instructions that access UB."""
