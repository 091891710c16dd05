"""Derives cases from an OpDef and the shipped cases, for `ascsim test --generate`."""
